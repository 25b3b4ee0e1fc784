package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// ReadParams reads a step's params. It refuses those that would replace the conversation,
// or change how the reply arrives.
func ReadParams(v any) (map[string]any, error) {
	params, isObject := v.(object)
	if !isObject && v != nil {
		return nil, fmt.Errorf("params is a mapping, such as {seed: 7}, not %s", jsonval.Kind(v))
	}
	for _, name := range []string{"model", "messages", "input", "contents", "stream"} {
		if _, given := params[name]; given {
			return nil, fmt.Errorf("params cannot set %q, which the step itself decides; remove it", name)
		}
	}
	return params, nil
}

// merged returns body with params laid over it. Objects are merged, and lists of tools
// joined, so that a param adds to what the step asks for.
func merged(body, params object) object {
	all := object{}
	maps.Copy(all, body)
	for name, value := range params {
		switch value := value.(type) {
		case object:
			own, _ := body[name].(object)
			all[name] = merged(own, value)
		case []any:
			all[name] = value
			if own, _ := body[name].([]any); name == "tools" && own != nil {
				all[name] = slices.Concat(own, value)
			}
		default:
			all[name] = value
		}
	}
	return all
}

// moved returns params with one of them at another path, unless that has a value already.
func moved(params object, name string, path ...string) object {
	value, given := params[name]
	if !given {
		return params
	}
	for _, key := range slices.Backward(path[1:]) {
		value = object{key: value}
	}
	rest := maps.Clone(params)
	delete(rest, name)
	return merged(object{path[0]: value}, rest)
}

// withToolNames returns params in which tool_choice names tools as the provider knows them.
func withToolNames(params object, names toolNames) object {
	choice, isObject := params["tool_choice"].(object)
	if !isObject {
		return params
	}
	return merged(params, object{"tool_choice": jsonval.MapText(choice, names.sent)})
}

// withoutForcedTool drops a param that forces a tool call. Kept after the call, it would
// leave the model no turn in which to answer.
func withoutForcedTool(params object) object {
	forcing := []string{"required", "any", "tool", "function", "ANY"}
	params = maps.Clone(params)
	for _, name := range []string{"tool_choice", "toolConfig", "tool_config"} {
		// The mode is the param itself, its type, or in Gemini's function calling config.
		modes := gjson.GetManyBytes(jsonval.Compact(params[name]), "@this", "type", "function*onfig.mode")
		if slices.ContainsFunc(modes, func(mode gjson.Result) bool { return slices.Contains(forcing, mode.Str) }) {
			delete(params, name)
		}
	}
	return params
}
