package hunt

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// An observation has no Key until it is lined up with those of the other takes.
type observation struct {
	flaky.Observation
	// names holds what may identify it across takes. The first is the most exact, such as its
	// whole opening prompt, and the last is only its scope.
	names []string
	ended time.Time
}

// observe reads what the steps and the other model calls of a command's takes did.
func observe(takes []Take, policy *match.Policy) ([]flaky.Run, error) {
	observed := make([][]observation, len(takes))
	for i, take := range takes {
		calls, err := readCalls(take.Folder, policy)
		if err != nil {
			return nil, err
		}
		steps, err := observeSteps(take.Folder, calls)
		if err != nil {
			return nil, err
		}
		observed[i] = append(steps, observeCalls(calls)...)
		slices.SortStableFunc(observed[i], func(a, b observation) int { return a.ended.Compare(b.ended) })
	}
	takesWith := countTakesByName(observed)

	// Parallel calls come in any order, so a call is known by the most exact name that every
	// take of its scope has, and only then by its place.
	runs := make([]flaky.Run, len(takes))
	for i, take := range takes {
		runs[i] = flaky.Run{Failed: take.Outcome == Failed, Inconclusive: take.Outcome == Inconclusive}
		places := map[string]int{}
		for _, o := range observed[i] {
			takesWithScope := takesWith[o.names[len(o.names)-1]]
			name := o.names[slices.IndexFunc(o.names, func(name string) bool { return takesWith[name] == takesWithScope })]
			places[name]++
			o.Key = fmt.Sprint(name, "#", places[name])
			o.IsCleared = take.clears(o.Scope)
			runs[i].Seen = append(runs[i].Seen, o.Observation)
		}
	}
	return runs, nil
}

// countTakesByName returns how many takes have an observation with each name.
func countTakesByName(byTake [][]observation) map[string]int {
	counts := map[string]int{}
	for _, observed := range byTake {
		has := map[string]bool{}
		for _, o := range observed {
			for _, name := range o.names {
				has[name] = true
			}
		}
		for name := range has {
			counts[name]++
		}
	}
	return counts
}

func digest(parts ...any) string { return fmt.Sprintf("%x", sha256.Sum256(jsonval.Compact(parts))) }

// observeCalls returns the calls that are in no step. A retry stands for the tries before it.
func observeCalls(calls []call) (observed []observation) {
	for _, c := range calls {
		if c.step() != "" {
			continue
		}
		request, _ := provider.ReadRequest(c.Request.URL, c.Request.Body) // one that cannot be read has only its place
		o := observation{names: namesOf(c.Folder, request), ended: c.At.Add(c.Response.Duration)}
		o.Observation = flaky.Observation{
			ID: fmt.Sprint("call ", c.number), Scope: c.test, Verb: request.Model, Call: c.number,
			Input: digest(c.Folder, c.Request.URL, c.Request.Body), Ms: c.Response.Duration.Milliseconds(),
		}
		said, problem := c.reply()
		o.Output = said
		if problem != "" {
			o.Error = ledger.Errorf(ledger.ModelError, "%s", problem)
		}
		if i := slices.IndexFunc(observed, func(other observation) bool { return other.Input == o.Input && other.Error != nil }); i >= 0 {
			o.Retried = true
			observed = slices.Delete(observed, i, i+1)
		}
		observed = append(observed, o)
	}
	return observed
}

// namesOf returns the names of a call. They come from how its conversation opens, since
// the rest quotes replies.
func namesOf(scope string, request provider.Request) []string {
	var system, opening string
	for _, m := range request.Messages() {
		if m.Role == provider.System {
			system = cmp.Or(system, m.Text)
		} else {
			opening = cmp.Or(opening, m.Text)
		}
	}
	words := strings.Fields(opening)
	return []string{digest(scope, system, opening), digest(scope, system, words[:min(len(words), 3)]), digest(scope, system), digest(scope)}
}

// observeSteps returns the calls of a program's steps, each of which has a fixture.
func observeSteps(take string, calls []call) (observed []observation, _ error) {
	root := os.DirFS(take)
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		dir, isJSON := strings.CutSuffix(file, ".json")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !isJSON || !exchange.IsCall(path.Base(dir)):
			return nil
		}
		text, err := fs.ReadFile(root, file)
		if err != nil {
			return err
		}
		if fixture, err := fixtures.Parse(text); err == nil && fixture.Input["step"] != nil { // else it is a tool's, or the user's own
			observed = append(observed, observeStep(dir, fixture, calls))
		}
		return nil
	})
	return observed, err
}

// observeStep returns the call of a step whose traffic is in the folder dir.
func observeStep(dir string, fixture *fixtures.Fixture, calls []call) observation {
	id := stepID(path.Base(dir))
	o := observation{names: []string{dir}}
	o.Observation = flaky.Observation{ID: id.Step, Verb: "step", Input: digest(fixture.Input), Error: fixture.Error, Ms: fixture.Ms}
	if id.Attempt > 1 {
		o.ID = id.Scope()
	}
	if top, _, isNested := strings.Cut(dir, "/"); isNested && !exchange.IsCall(top) {
		o.Scope = top
	}
	if fixture.Error == nil {
		o.Output = jsonval.Text(fixture.Output)
	}
	if fixture.Facts != nil {
		o.ended = fixture.Facts.At.Add(time.Duration(fixture.Ms) * time.Millisecond)
	}
	for _, c := range calls {
		if path.Dir(c.File) == dir {
			o.Call, o.Scope = cmp.Or(o.Call, c.number), c.test
			o.Replies = append(o.Replies, c.text())
		}
	}
	return o
}
