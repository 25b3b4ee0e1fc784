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

// A sight is an observation that has yet to be lined up with those of other takes.
type sight struct {
	flaky.Observation
	// names holds what may identify it, from the most exact to its scope alone.
	names []string
	ended time.Time
}

// observe reads what the steps and the other model calls of a command's takes did.
func observe(takes []Take, policy *match.Policy) ([]flaky.Run, error) {
	sights := make([][]sight, len(takes))
	takesWith := map[string]int{} // by name
	for i, take := range takes {
		calls, err := readCalls(take.Folder, policy)
		if err != nil {
			return nil, err
		}
		steps, err := stepSights(take.Folder, calls)
		if err != nil {
			return nil, err
		}
		sights[i] = append(steps, callSights(calls)...)
		slices.SortStableFunc(sights[i], func(a, b sight) int { return a.ended.Compare(b.ended) })
		has := map[string]bool{}
		for _, s := range sights[i] {
			for _, name := range s.names {
				has[name] = true
			}
		}
		for name := range has {
			takesWith[name]++
		}
	}

	// Parallel calls come in any order, so a call is known by the most exact name that every
	// take of its scope has, and only then by its place.
	runs := make([]flaky.Run, len(takes))
	for i, take := range takes {
		runs[i] = flaky.Run{Failed: take.Outcome == Failed, Inconclusive: take.Outcome == Inconclusive}
		places := map[string]int{}
		for _, s := range sights[i] {
			all := takesWith[s.names[len(s.names)-1]]
			name := s.names[slices.IndexFunc(s.names, func(name string) bool { return takesWith[name] == all })]
			places[name]++
			s.Key, s.IsCleared = fmt.Sprint(name, "#", places[name]), take.clears(s.Scope)
			runs[i].Seen = append(runs[i].Seen, s.Observation)
		}
	}
	return runs, nil
}

func digest(parts ...any) string { return fmt.Sprintf("%x", sha256.Sum256(jsonval.Compact(parts))) }

// callSights returns the calls that are in no step. A retry stands for the tries before it.
func callSights(calls []call) (sights []sight) {
	for _, c := range calls {
		if c.step() != "" {
			continue
		}
		request, _ := provider.ReadRequest(c.Request.URL, c.Request.Body) // one that cannot be read has only its place
		s := sight{names: namesOf(c.Folder, request), ended: c.At.Add(c.Response.Duration)}
		s.Observation = flaky.Observation{
			ID: fmt.Sprint("call ", c.number), Scope: c.test, Verb: request.Model, Call: c.number,
			Input: digest(c.Folder, c.Request.URL, c.Request.Body), Ms: c.Response.Duration.Milliseconds(),
		}
		var problem string
		if s.Output, problem = c.reply(); problem != "" {
			s.Error = ledger.Errorf(ledger.ModelError, "%s", problem)
		}
		if i := slices.IndexFunc(sights, func(other sight) bool { return other.Input == s.Input && other.Error != nil }); i >= 0 {
			s.Retried, sights = true, slices.Delete(sights, i, i+1)
		}
		sights = append(sights, s)
	}
	return sights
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

// stepSights returns the calls of a program's steps, each of which has a fixture.
func stepSights(take string, calls []call) (sights []sight, _ error) {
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
			sights = append(sights, stepSight(dir, fixture, calls))
		}
		return nil
	})
	return sights, err
}

// stepSight returns the call of a step whose traffic is in the folder dir.
func stepSight(dir string, fixture *fixtures.Fixture, calls []call) sight {
	id := stepID(path.Base(dir))
	s := sight{names: []string{dir}}
	s.Observation = flaky.Observation{ID: id.Step, Verb: "step", Input: digest(fixture.Input), Error: fixture.Error, Ms: fixture.Ms}
	if id.Attempt > 1 {
		s.ID = id.Scope()
	}
	if top, _, isNested := strings.Cut(dir, "/"); isNested && !exchange.IsCall(top) {
		s.Scope = top
	}
	if fixture.Error == nil {
		s.Output = jsonval.Text(fixture.Output)
	}
	if fixture.Facts != nil {
		s.ended = fixture.Facts.At.Add(time.Duration(fixture.Ms) * time.Millisecond)
	}
	for _, c := range calls {
		if path.Dir(c.File) == dir {
			s.Call, s.Scope = cmp.Or(s.Call, c.number), c.test
			s.Replies = append(s.Replies, c.text())
		}
	}
	return s
}
