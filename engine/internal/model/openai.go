package model

import (
	"net/http"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// openAI is the chat completions API, and the many servers that copy it.
type openAI struct{}

func (openAI) address(base string, _ Model, key string, header http.Header) string {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	return base + "/chat/completions"
}

func (openAI) body(r Request, turns []any) any {
	body := object{"model": r.Model.Name}
	put(body, "temperature", r.Temperature)
	if r.official {
		put(body, "max_completion_tokens", r.MaxTokens) // OpenAI's newer models refuse the older name
	} else {
		put(body, "max_tokens", r.MaxTokens)
	}
	switch {
	case r.Schema == nil:
	case len(r.Tools) > 0 && r.Model.Provider.Name != "openai":
		r.System = r.instructed()
	default:
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "output", "schema": r.Schema, "strict": isStrict(r.Schema)}}
	}
	if r.System != "" {
		turns = append([]any{object{"role": "system", "content": r.System}}, turns...)
	}
	body["messages"] = turns
	var tools []any
	for _, tool := range r.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.Input}})
		body["tools"] = tools
	}
	return body
}

func (openAI) userTurn(text string) any { return object{"role": "user", "content": text} }

func (openAI) modelTurn(reply []byte) any { return raw(reply, "choices.0.message") }

func (openAI) resultTurns(results []Result) (turns []any) {
	for _, r := range results {
		turns = append(turns, object{"role": "tool", "tool_call_id": r.Call.ID, "content": jsonval.Text(r.Output)})
	}
	return turns
}
