package model

import (
	"net/http"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// anthropic is the Messages API.
type anthropic struct{}

func (anthropic) address(base string, _ Model, key string, header http.Header) string {
	header.Set("X-Api-Key", key)
	header.Set("Anthropic-Version", "2023-06-01")
	return strings.TrimSuffix(base, "/v1") + "/v1/messages" // SDKs disagree on whether the base has the version
}

func (anthropic) body(r Request, turns []any) object {
	body := object{"model": r.Model.Name, "messages": r.conversation(turns), "max_tokens": r.defaultLimit}
	put(body, "max_tokens", r.MaxTokens)
	put(body, "temperature", r.Temperature)
	if r.Schema != nil {
		if narrowed, ok := forAnthropic(r.Schema); ok && !r.schemaInPrompt {
			body["output_config"] = object{"format": object{"type": "json_schema", "schema": narrowed}}
		} else {
			r.System = r.systemWithSchema()
		}
	}
	if r.System != "" {
		body["system"] = r.System
	}
	var tools []any
	for _, tool := range r.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": withoutRootChoices(tool.Input)})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return merged(body, r.Params)
}

func (anthropic) modelTurns(reply []byte) []any {
	return []any{object{"role": "assistant", "content": raw(reply, "content")}}
}

func (anthropic) resultTurns(results []Result) []any {
	var blocks []any
	for _, r := range results {
		blocks = append(blocks, object{"type": "tool_result", "tool_use_id": r.Call.ID, "content": jsonval.Text(r.Output), "is_error": r.Failed})
	}
	return []any{object{"role": "user", "content": blocks}}
}
