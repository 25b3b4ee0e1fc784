package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
)

var (
	// readByModel matches the paths of what a model reads. No advice may be to ignore it.
	readByModel = pattern(`(?i)\.(?:messages?|inputs?|input_?text|contents?|text|system|system_?instruction|instructions|prompt|tools|model|chat_history|preamble)\b`)
	// conversation matches the path of a list of messages, whose order always means something.
	conversation = pattern(`\.(?:messages|input|contents|content|parts|chat_history)$`)
	// singleValue matches one value such as an id or a counter, as opposed to prose.
	singleValue = pattern(`^[!-~]{1,128}$`)
)

// Advice says what would mend a miss, given the nearest recording and what differs from it.
// It returns "" for what looks like a real change.
func (p *Policy) Advice(recorded, live *Request, earlier *Bindings, changes []jsondiff.Change) string {
	if rules, _ := p.Learn(recorded, live, earlier); len(rules) > 0 {
		texts := make([]string, len(rules))
		for i, rule := range rules {
			texts[i] = rule.String()
		}
		advice := "replay --learn adds this to match.rules in retake.yaml: " + strings.Join(texts, ", ")
		if len(changes) == 1 && hasHiddenID(changes[0]) {
			return hiddenIDAdvice + ". If it is fresh on every run, " + advice
		}
		return advice
	}
	all := func(is func(jsondiff.Change) bool) bool {
		return !slices.ContainsFunc(changes, func(c jsondiff.Change) bool { return !is(c) })
	}
	list := reordered("$", recorded.bodyValue(), live.bodyValue())
	isOnlyOrder := list != "" && all(func(c jsondiff.Change) bool { return strings.HasPrefix(c.Path, list) })
	switch {
	case len(changes) == 0:
		return ""
	case all(hasHiddenID):
		return hiddenIDAdvice
	case isOnlyOrder && conversation().MatchString(list):
		return fmt.Sprintf("only the order of %s differs", list)
	case isOnlyOrder:
		return fmt.Sprintf("only the order of %s differs; if that means nothing, add match: {unordered: [%s]} to retake.yaml", list, quoteYAML(list))
	case all(jsondiff.Change.OnlyLineEndings):
		return "match: {mask: [crlf]} in retake.yaml would make them equal"
	case all(isIgnorableHeader):
		names := make([]string, len(changes))
		for i, c := range changes {
			names[i] = fieldOf(c)
		}
		return fmt.Sprintf("if that cannot change the reply, add match: {ignore_headers: [%s]} to retake.yaml", strings.Join(names, ", "))
	case len(changes) == 1:
		return adviseIgnoring(changes[0])
	}
	return ""
}

func isIgnorableHeader(c jsondiff.Change) bool {
	name, isHeader := headerOf(c)
	return isHeader && name != "Range" && !selectsOperation(name)
}

// adviseIgnoring suggests ignoring one single value, and never a message or a part of one.
func adviseIgnoring(c jsondiff.Change) string {
	isSingle := func(v any) bool {
		return jsonval.Kind(v) == "number" || jsonval.Kind(v) == "string" && singleValue().MatchString(jsonval.Text(v))
	}
	entry, isQuery := strings.CutPrefix(c.Path, "query.")
	switch {
	case readByModel().MatchString(c.Path) || !isSingle(c.Old) || !isSingle(c.New):
		return ""
	case strings.HasPrefix(c.Path, "$."):
		entry = quoteYAML(c.Path)
	case !isQuery:
		return ""
	}
	return fmt.Sprintf("if that value changes on every run, add match: {ignore: [%s]} to retake.yaml", entry)
}

func quoteYAML(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
