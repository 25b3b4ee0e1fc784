package attempt

import (
	"slices"
	"strings"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// differences returns how a step's input differs from the fixture's, after
// scrubbing and the match rules. Only the fields that the fixture has count.
func differences(policy *match.Policy, fixture *fixtures.Fixture, input map[string]any) []jsondiff.Change {
	was, now := fixture.Input, map[string]any{}
	for name := range was {
		if value, known := input[name]; known {
			now[name] = value
		}
	}
	if tools, _ := input["tools"].([]any); len(tools) > 0 && was["tools"] == nil && fixture.IsNative() {
		return jsondiff.Compare("input.tools", []any{}, tools) // an infer step has become an agent
	}
	if len(now) < len(was) && !fixture.IsNative() {
		// Another tool wrote it, and only its prompt means what ours does.
		was, now = map[string]any{"prompt": was["prompt"]}, map[string]any{"prompt": now["prompt"]}
		if was["prompt"] == nil || now["prompt"] == nil {
			return nil
		}
	}
	if len(was) == 0 || string(jsonval.Compact(was)) == string(jsonval.Compact(now)) {
		return nil
	}
	was, _ = policy.Scrubber().Value(was).(map[string]any)
	now, _ = policy.Scrubber().Value(now).(map[string]any)

	// A rule may also be written as for the HTTP request that the step makes.
	equal := func(name string) bool {
		if name == "url" {
			return policy.Key(exchange.Request{URL: jsonval.Text(was[name])}) == policy.Key(exchange.Request{URL: jsonval.Text(now[name])})
		}
		return len(policy.ValueDifferences(was[name], now[name])) == 0
	}
	changes := policy.ValueDifferences(was, now)
	for _, name := range []string{"url", "body", "args"} {
		under := func(c jsondiff.Change) bool { return strings.HasPrefix(c.Path, "$."+name) }
		if slices.ContainsFunc(changes, under) && equal(name) {
			changes = slices.DeleteFunc(changes, under)
		}
	}
	for i := range changes {
		changes[i].Path = "input" + strings.TrimPrefix(changes[i].Path, "$")
	}
	return changes
}
