package testserver

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// refusal returns the message with which a real provider refuses a request, or "".
func refusal(path string, body []byte) string {
	request := gjson.ParseBytes(body)
	for _, name := range slices.Concat(request.Get("tools.#.name").Array(), request.Get("tools.#.function.name").Array()) {
		if !toolName.MatchString(name.Str) {
			return "Invalid 'tools[0].function.name': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'."
		}
	}
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return chatRefusal(request)
	case strings.HasSuffix(path, "/v1/responses") && request.Get("reasoning_effort").Exists():
		return "Unsupported parameter: 'reasoning_effort'. In the Responses API, this parameter has moved to 'reasoning.effort'."
	case strings.HasSuffix(path, "/v1/messages"):
		return anthropicRefusal(request)
	case strings.HasSuffix(path, ":generateContent") && strings.Contains(path, "%2F"):
		return "GenerateContentRequest.model: unexpected model name format"
	case strings.HasSuffix(path, ":generateContent") && request.Get("seed").Exists():
		return `Invalid JSON payload received. Unknown name "seed": Cannot find field.`
	}
	return ""
}

func chatRefusal(request gjson.Result) string {
	model, format := request.Get("model").Str, request.Get("response_format.json_schema")
	switch {
	case strings.Contains(model, "gpt-5.6") && request.Get("tools").Exists() && request.Get("reasoning_effort").Str != "none":
		return "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	case strings.Contains(model, "gpt-5") && request.Get("max_tokens").Exists():
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	case strings.Contains(model, "llama-3") && format.Exists():
		return "This model does not support response format `json_schema`."
	case format.Get("strict").Bool() && anywhere(format, func(s gjson.Result) bool { return s.Get("$ref").Exists() && len(s.Map()) > 1 }):
		return "Invalid schema for response_format 'output': $ref cannot have keywords {'description'}."
	}
	return ""
}

func anthropicRefusal(request gjson.Result) string {
	schema, limit := request.Get("output_config.format.schema"), request.Get("max_tokens").Int()
	for _, input := range request.Get("tools.#.input_schema").Array() {
		if input.Get("type").Str != "object" {
			return "tools.0.custom.input_schema.type: Field required"
		}
		if input.Get("anyOf").Exists() {
			return "tools.0.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
		}
	}
	for name, definition := range schema.Get("$defs").ForEach {
		if strings.Contains(definition.Raw, `"#/$defs/`+name.Str+`"`) {
			return "output_config.format.schema: Circular reference detected in schema definitions"
		}
	}
	switch {
	case anywhere(schema, func(s gjson.Result) bool { return s.Get("enum").Exists() && s.Get("type").IsArray() }):
		return "output_config.format.schema: Invalid schema: Enum value 'low' does not match declared type '['string', 'null']'"
	case anywhere(schema, func(s gjson.Result) bool { return s.Get("anyOf").Exists() && s.Get("type").Exists() }):
		return "output_config.format.schema: For 'anyOf', 'type' is not supported"
	case strings.Contains(request.Get("model").Str, "claude-3-5") && limit > 8192:
		return "max_tokens: " + request.Get("max_tokens").Raw + " > 8192, which is the maximum allowed number of output tokens for this model"
	case request.Get("thinking.budget_tokens").Exists() && limit <= request.Get("thinking.budget_tokens").Int():
		return "`max_tokens` must be greater than `thinking.budget_tokens`."
	}
	return ""
}

// anywhere reports whether v, or any value inside it, passes the test.
func anywhere(v gjson.Result, test func(gjson.Result) bool) bool {
	if v.Type != gjson.JSON {
		return false
	}
	for _, inner := range v.ForEach {
		if anywhere(inner, test) {
			return true
		}
	}
	return test(v)
}
