package match

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
)

// sortUnordered sorts, in place, the arrays of a model request whose order means nothing:
// a schema's required names, and the results of parallel tool calls.
func sortUnordered(v any) {
	switch v := v.(type) {
	case map[string]any:
		if required, ok := v["required"].([]any); ok && (v["properties"] != nil || v["type"] != nil) {
			sortBy(required, jsonval.Text)
		}
		for _, member := range v {
			sortUnordered(member)
		}
	case []any:
		start := 0 // of the current stretch of results
		for i, item := range v {
			sortUnordered(item)
			if callOf(item) == "" {
				sortBy(v[start:i], callOf)
				start = i + 1
			}
		}
		sortBy(v[start:], callOf)
	}
}

func sortBy(list []any, key func(any) string) {
	slices.SortStableFunc(list, func(a, b any) int { return strings.Compare(key(a), key(b)) })
}

// callOf returns the id of the tool call that v is the result of, or "".
func callOf(v any) string {
	object, ok := v.(map[string]any)
	if !ok {
		return ""
	}
	text := func(object map[string]any, name string) string {
		s, _ := object[name].(string)
		return s
	}
	if strings.HasSuffix(text(object, "type"), "_output") { // OpenAI's Responses
		return text(object, "call_id")
	}
	bedrock, _ := object["toolResult"].(map[string]any)
	gemini, ok := object["functionResponse"].(map[string]any)
	if !ok {
		gemini, _ = object["function_response"].(map[string]any)
	}
	return cmp.Or(text(object, "tool_call_id"), text(object, "tool_use_id"), text(bedrock, "toolUseId"), text(gemini, "id"), text(gemini, "name"))
}

// reordered returns the path of an array that has the same items on both sides, in
// another order, or "".
func reordered(path string, was, now any) string {
	switch was := was.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(was)) {
			if found := reordered(jsondiff.Member(path, name), was[name], now[name]); found != "" {
				return found
			}
		}
	case []any:
		now, _ := now.([]any)
		if len(was) != len(now) {
			return ""
		}
		a, b := make([]string, len(was)), make([]string, len(now))
		for i := range was {
			a[i], b[i] = string(jsonval.Compact(was[i])), string(jsonval.Compact(now[i]))
		}
		if slices.Equal(a, b) {
			return ""
		}
		if slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))) {
			return path
		}
		for i := range was {
			if found := reordered(path+"["+strconv.Itoa(i)+"]", was[i], now[i]); found != "" {
				return found
			}
		}
	}
	return ""
}
