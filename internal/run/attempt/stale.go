package attempt

import (
	"cmp"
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
// match rules. Only the fields that the fixture has count. The result is nil if there was
// nothing to compare.
func (r *Runner) compare(fixture *fixtures.Fixture, w *Work) ([]jsondiff.Change, *match.Result) {
	bindings := cmp.Or(w.bindings, &r.bindings)
	input := w.Input
	was, now := fixture.Input, map[string]any{}
	for name := range was {
		if value, known := input[name]; known {
			now[name] = value
		}
	}
	if tools, _ := input["tools"].([]any); len(tools) > 0 && was["tools"] == nil && fixture.IsNative() {
		return jsondiff.Compare("input.tools", []any{}, tools), nil // an infer step has become an agent
	}
	for _, name := range []string{"messages", "params", "allow_truncated"} { // recorded only when they are set
		if value, set := input[name]; set && fixture.IsNative() {
			now[name] = value
		}
	}
	if len(now) < len(was) && !fixture.IsNative() {
		// Another tool wrote it, and only its prompt means what ours does.
		was, now = map[string]any{"prompt": was["prompt"]}, map[string]any{"prompt": now["prompt"]}
		if was["prompt"] == nil || now["prompt"] == nil {
			return nil, nil
		}
	}
	if len(was) == 0 || string(jsonval.Compact(was)) == string(jsonval.Compact(now)) {
		return nil, nil
	}

	policy := r.session.Policy()
	was, now = r.scrubbed(w, was), r.scrubbed(w, now)
	recorded, live := r.factsOf(fixture), match.Value{At: r.session.Now(), Run: r.session.Facts()}
	compare := func(a, b any) *match.Result {
		recorded.Value, live.Value = a, b
		return policy.CompareValues(recorded, live, bindings)
	}
	// A rule may also be written as for the HTTP request that the step makes.
	equal := func(name string) bool {
		if name != "url" {
			return compare(was[name], now[name]).Matches()
		}
		request := func(side match.Value, address any) *match.Request {
			return policy.Prepare(exchange.Exchange{Request: exchange.Request{URL: jsonval.Text(address)}, At: side.At, Run: side.Run})
		}
		return policy.Compare(request(recorded, was[name]), request(live, now[name]), bindings).Matches()
	}
	result := compare(was, now)
	changes := slices.Clone(result.Changes)
	for _, name := range []string{"url", "body", "args"} {
		under := func(c jsondiff.Change) bool { return strings.HasPrefix(c.Path, "$."+name) }
		if slices.ContainsFunc(changes, under) && equal(name) {
			changes = slices.DeleteFunc(changes, under)
		}
	}
	for i, c := range changes {
		if rest, ok := strings.CutPrefix(c.Path, "$"); ok {
			changes[i].Path = "input" + rest
		}
	}
	if w.Tolerates != nil {
		changes = slices.DeleteFunc(changes, w.Tolerates)
	}
	return changes, result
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

// newFixture returns the fixture for work that was done just now.
func (r *Runner) newFixture(w *Work, result Result) fixtures.Fixture {
	f := fixtures.Fixture{Input: r.scrubbed(w, w.Input), Output: result.Output, Error: result.Failure, Ms: result.Ms}
	at, text := r.session.Now().Add(-time.Duration(result.Ms)*time.Millisecond), jsonval.Compact(f.Input)
	if run := r.session.Policy().Mentioned(r.session.Facts(), at, text); run.Folders != nil || match.MayHoldPresent(text, at) {
		f.Facts = &fixtures.Facts{Started: run.Started, At: at.Truncate(time.Second), Folders: run.Folders}
	}
	return f
}
