package model

import (
	"maps"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// responses is OpenAI's Responses API.
type responses struct{}

func (responses) address(base string, m Model, key string, header http.Header) string {
	authorize(header, m, key)
	return base + "/responses"
}

func (responses) body(r Request, turns []any) object {
	// As with chat completions, the provider keeps nothing, so reasoning travels with the turns.
	body := object{"model": r.Model.Name, "input": r.conversation(turns), "store": false}
	put(body, "temperature", r.Temperature)
	put(body, "max_output_tokens", r.MaxTokens)
	switch {
	case r.Schema == nil:
	case r.schemaInPrompt:
		r.System = r.systemWithSchema()
	default:
		body["text"] = object{"format": merged(openAISchema(r.Schema), object{"type": "json_schema"})}
	}
	if r.System != "" {
		body["instructions"] = r.System
	}
	var tools []any
	for _, tool := range r.Tools {
		// Left to be strict, a tool would have all its optional arguments required.
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Input, "strict": false})
	}
	if tools != nil {
		body["tools"], body["include"] = tools, []any{"reasoning.encrypted_content"}
	}
	return merged(body, responsesParams(r.Params))
}

// responsesParams respells the params of chat completions, since the step's author does
// not choose the API.
func responsesParams(params object) object {
	params = moved(params, "reasoning_effort", "reasoning", "effort")
	params = moved(params, "verbosity", "text", "verbosity")
	params = moved(params, newLimitName, "max_output_tokens")
	params = moved(params, oldLimitName, "max_output_tokens")
	choice, _ := params["tool_choice"].(object)
	if function, named := choice["function"].(object); named {
		params = maps.Clone(params)
		params["tool_choice"] = object{"type": "function", "name": function["name"]}
	}
	return params
}

func (responses) modelTurns(reply []byte) (turns []any) {
	for _, item := range gjson.GetBytes(reply, "output").Array() {
		turns = append(turns, jsontext.Value(item.Raw))
	}
	return turns
}

func (responses) resultTurns(results []Result) (turns []any) {
	for _, r := range results {
		turns = append(turns, object{"type": "function_call_output", "call_id": r.Call.ID, "output": jsonval.Text(r.Output)})
	}
	return turns
}
