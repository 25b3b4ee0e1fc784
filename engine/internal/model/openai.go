package model

import (
	"net/http"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// openAI is the chat completions API, and the many servers that copy it.
type openAI struct{}

func (openAI) address(base string, m Model, key string, header http.Header) string {
	authorize(header, m, key)
	return base + "/chat/completions"
}

// authorize sets the key's header. Azure has one of its own for API keys, and takes only
// its sign-in tokens, which are JWTs, as bearer tokens.
func authorize(header http.Header, m Model, key string) {
	switch {
	case key == "":
	case m.Provider.Name == "azure" && !strings.HasPrefix(key, "eyJ"):
		header.Set("Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
}

func (openAI) body(r Request, turns []any) object {
	body := object{"model": r.Model.Name}
	put(body, "temperature", r.Temperature)
	put(body, r.limitName, r.MaxTokens)
	switch {
	case r.Schema == nil:
	case r.schemaInPrompt:
		r.System = r.systemWithSchema()
	default:
		body["response_format"] = object{"type": "json_schema", "json_schema": openAISchema(r.Schema)}
	}
	turns = r.conversation(turns)
	if r.System != "" {
		turns = append([]any{object{"role": "system", "content": r.System}}, turns...)
	}
	body["messages"] = turns
	var tools []any
	for _, tool := range r.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.Input}})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return merged(body, r.Params)
}

func (openAI) modelTurns(reply []byte) []any { return []any{raw(reply, "choices.0.message")} }

func (openAI) resultTurns(results []Result) (turns []any) {
	for _, r := range results {
		turns = append(turns, object{"role": "tool", "tool_call_id": r.Call.ID, "content": jsonval.Text(r.Output)})
	}
	return turns
}
