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
func sortUnordered(body any) { callOrder{}.sort(body) }

// A callOrder numbers the ids of tool calls as a conversation mentions them. Results are
// put in that order, and not in that of the ids, which some clients make up on each run.
type callOrder map[string]int

func (order callOrder) sort(v any) {
	switch v := v.(type) {
	case map[string]any:
		if required, ok := v["required"].([]any); ok && (v["properties"] != nil || v["type"] != nil) {
			sortBy(required, jsonval.Text)
		}
		for _, name := range []string{"id", "call_id", "toolUseId"} {
			if id, ok := v[name].(string); ok && order[id] == 0 {
				order[id] = len(order) + 1
			}
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			order.sort(v[name])
		}
	case []any:
		for start := 0; start < len(v); {
			end := start + 1
			for callOf(v[start]) != "" && end < len(v) && callOf(v[end]) != "" {
				end++
			}
			slices.SortStableFunc(v[start:end], order.compare)
			for _, item := range v[start:end] {
				order.sort(item)
			}
			start = end
		}
	}
}

// compare orders two results by their calls or, if those are not in the request, by their ids.
func (order callOrder) compare(a, b any) int {
	return cmp.Or(order[callOf(a)]-order[callOf(b)], strings.Compare(callOf(a), callOf(b)))
}

// toolOutputs returns the texts and numbers in the tool results of a conversation.
func toolOutputs(v any) (texts []string) {
	if callOf(v) != "" {
		jsonval.Map(v, func(name string) string { return name }, func(scalar any) any {
			texts = append(texts, jsonval.Text(scalar))
			return nil
		})
		slices.Sort(texts)
		return texts
	}
	switch v := v.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			texts = append(texts, toolOutputs(v[name])...)
		}
	case []any:
		for _, item := range v {
			texts = append(texts, toolOutputs(item)...)
		}
	}
	return texts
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
