package attempt

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// compare returns how the work's input differs from a fixture's, after scrubbing and the
// match rules. The result is nil if there was nothing to compare.
func (r *Runner) compare(fixture *fixtures.Fixture, w *Work) ([]jsondiff.Change, *match.Result) {
	if tools, _ := w.Input["tools"].([]any); len(tools) > 0 && fixture.Input["tools"] == nil && fixture.IsNative() {
		return jsondiff.Compare("input.tools", []any{}, tools), nil // an infer step has become an agent
	}
	was, now := comparedFields(fixture, w.Input)
	if len(was) == 0 || bytes.Equal(jsonval.Compact(was), jsonval.Compact(now)) {
		return nil, nil
	}
	was, now = r.scrubbed(w, was), r.scrubbed(w, now)
	c := comparison{r.session.Policy(), r.factsOf(fixture), r.factsNow(), cmp.Or(w.bindings, &r.bindings)}
	result := c.values(was, now)
	changes := slices.Clone(result.Changes)
	for _, name := range []string{"url", "body", "args"} {
		isInField := func(change jsondiff.Change) bool { return strings.HasPrefix(change.Path, "$."+name) }
		if slices.ContainsFunc(changes, isInField) && c.matchesAsRequest(name, was[name], now[name]) {
			changes = slices.DeleteFunc(changes, isInField)
		}
	}
	for i, change := range changes {
		if rest, ok := strings.CutPrefix(change.Path, "$"); ok {
			changes[i].Path = "input" + rest
		}
	}
	if w.Tolerates != nil {
		changes = slices.DeleteFunc(changes, w.Tolerates)
	}
	return changes, result
}

func (r *Runner) isStale(f *fixtures.Fixture, w *Work) bool {
	changes, _ := r.compare(f, w)
	return len(changes) > 0
}

// comparedFields returns the parts of a fixture's input and of a live one that are compared.
// Those are the fields that the fixture has, since a hand-written one may leave any out.
func comparedFields(fixture *fixtures.Fixture, input map[string]any) (was, now map[string]any) {
	was, now = fixture.Input, map[string]any{}
	names, isNative := slices.Collect(maps.Keys(was)), fixture.IsNative()
	if isNative {
		names = append(names, "messages", "params", "allow_truncated") // recorded only when they are set
	}
	for _, name := range names {
		if value, known := input[name]; known {
			now[name] = value
		}
	}
	if isNative || len(now) == len(was) {
		return was, now
	}
	// Another tool wrote it, and only its prompt means what ours does.
	if was["prompt"] == nil || now["prompt"] == nil {
		return nil, nil
	}
	return map[string]any{"prompt": was["prompt"]}, map[string]any{"prompt": now["prompt"]}
}

// A comparison holds values of a recorded run against those of this one, under the match rules.
type comparison struct {
	policy         *match.Policy
	recorded, live match.Value // the facts of each run, with no value
	bindings       *match.Bindings
}

func (c comparison) values(was, now any) *match.Result {
	c.recorded.Value, c.live.Value = was, now
	return c.policy.CompareValues(c.recorded, c.live, c.bindings)
}

// matchesAsRequest compares one field as if it were the URL or the body of an HTTP request,
// since a rule may be written for the request that a step makes.
func (c comparison) matchesAsRequest(field string, was, now any) bool {
	if field != "url" {
		return c.values(was, now).Matches()
	}
	recorded := prepare(c.policy, exchange.Request{URL: jsonval.Text(was)}, c.recorded)
	live := prepare(c.policy, exchange.Request{URL: jsonval.Text(now)}, c.live)
	return c.policy.Compare(recorded, live, c.bindings).Matches()
}

// prepare readies a request for matching, as made in the run with those facts.
func prepare(policy *match.Policy, request exchange.Request, facts match.Value) *match.Request {
	return policy.Prepare(exchange.Exchange{Request: request, At: facts.At, Run: facts.Run})
}

// scrubbed returns an input as a fixture holds it.
func (r *Runner) scrubbed(w *Work, input map[string]any) map[string]any {
	scrubber := r.session.Scrubber()
	if w.Reach == ToPlatform {
		scrubber = scrubber.ForService()
	}
	clean, _ := scrubber.Value(input).(map[string]any)
	return clean
}

// factsOf returns what is known of the run that recorded a fixture. If the fixture does
// not say, its present is that of the folder's run.
func (r *Runner) factsOf(f *fixtures.Fixture) match.Value {
	if f.Facts != nil {
		return match.Value{At: f.Facts.At, Run: exchange.Run{Started: f.Facts.Started, Folders: f.Facts.Folders}}
	}
	return match.Value{At: r.recordedRun.Start, IsZoneLost: true}
}

// factsNow is like [Runner.factsOf] for this run.
func (r *Runner) factsNow() match.Value {
	return match.Value{At: r.session.Now(), Run: r.session.Facts()}
}

// newFixture returns the fixture for work that was done just now.
func (r *Runner) newFixture(w *Work, result Result) fixtures.Fixture {
	f := fixtures.Fixture{Input: r.scrubbed(w, w.Input), Output: result.Output, Error: result.Failure, Ms: result.Ms}
	at, text := r.session.Now().Add(-time.Duration(result.Ms)*time.Millisecond), jsonval.Compact(f.Input)
	if run := r.session.Policy().Mentioned(r.session.Facts(), at, text); run.Folders != nil || match.MayHoldPresent(text, at) {
		f.Facts = &fixtures.Facts{Started: run.Started, At: at.Truncate(time.Second), Folders: run.Folders}
	}
	return f
}
