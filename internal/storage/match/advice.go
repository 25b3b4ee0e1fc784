package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
)

// isMessage matches the paths of what a model reads, which no advice may be to ignore.
var isMessage = pattern(`^\$\.(?:messages|message|input|contents|system|system_?[iI]nstruction|instructions|prompt|tools|model|chat_history|preamble)\b`)

// Advice says what would mend a miss, given the nearest recording and what differs from it.
func (p *Policy) Advice(recorded, live *Request, earlier *Bindings, changes []jsondiff.Change) string {
	if rules, _ := p.Learn(recorded, live, earlier); len(rules) > 0 {
		texts := make([]string, len(rules))
		for i, rule := range rules {
			texts[i] = rule.String()
		}
		return "replay --learn adds this to match.rules in retake.yaml: " + strings.Join(texts, ", ")
	}
	all := func(is func(jsondiff.Change) bool) bool {
		return !slices.ContainsFunc(changes, func(c jsondiff.Change) bool { return !is(c) })
	}
	quote := func(path string) string { return "'" + strings.ReplaceAll(path, "'", "''") + "'" }
	switch path := reordered("$", recorded.bodyValue(), live.bodyValue()); {
	case len(changes) == 0:
		return ""
	case path != "" && all(func(c jsondiff.Change) bool { return strings.HasPrefix(c.Path, path) }):
		return fmt.Sprintf("only the order of %s differs; if that means nothing, add match: {unordered: [%s]} to retake.yaml", path, quote(path))
	case all(jsondiff.Change.OnlyLineEndings):
		return "match: {mask: [crlf]} in retake.yaml would make them equal"
	case all(func(c jsondiff.Change) bool { return strings.HasPrefix(c.Path, "headers") }):
		names := make([]string, len(changes))
		for i, c := range changes {
			names[i] = strings.Trim(strings.TrimPrefix(c.Path, "headers"), `.["]`)
		}
		return fmt.Sprintf("if that cannot change the reply, add match: {ignore_headers: [%s]} to retake.yaml", strings.Join(names, ", "))
	case len(changes) > 1 || isMessage().MatchString(changes[0].Path) || strings.Contains(jsonval.Text(changes[0].Old), " "):
		return ""
	}
	rule, isQuery := strings.CutPrefix(changes[0].Path, "query.")
	if !isQuery && !strings.HasPrefix(rule, "$.") {
		return ""
	} else if !isQuery {
		rule = quote(rule)
	}
	return fmt.Sprintf("if that value changes on every run, add match: {ignore: [%s]} to retake.yaml", rule)
}
