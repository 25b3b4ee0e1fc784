package model

import (
	"net/http"
	"net/url"
	"strings"
)

// gemini is the generateContent API.
type gemini struct{}

func (gemini) address(base string, m Model, key string, header http.Header) string {
	header.Set("X-Goog-Api-Key", key)
	return strings.TrimSuffix(base, "/v1beta") + "/v1beta/models/" + url.PathEscape(m.Name) + ":generateContent"
}

func (gemini) body(r Request, turns []any) any {
	config := object{}
	body := object{"contents": turns, "generationConfig": config}
	put(config, "temperature", r.Temperature)
	put(config, "maxOutputTokens", r.MaxTokens)
	switch {
	case r.Schema == nil:
	case len(r.Tools) > 0: // models before Gemini 3 refuse the two together
		r.System = r.instructed()
	default:
		config["responseMimeType"], config["responseJsonSchema"] = "application/json", r.Schema
	}
	if r.System != "" {
		body["systemInstruction"] = object{"parts": []any{object{"text": r.System}}}
	}
	var functions []any
	for _, tool := range r.Tools {
		functions = append(functions, object{"name": tool.Name, "description": tool.Description, "parametersJsonSchema": tool.Input})
		body["tools"] = []any{object{"functionDeclarations": functions}}
	}
	return body
}

func (gemini) userTurn(text string) any {
	return object{"role": "user", "parts": []any{object{"text": text}}}
}

func (gemini) modelTurn(reply []byte) any { return raw(reply, "candidates.0.content") }

func (gemini) resultTurns(results []Result) []any {
	var parts []any
	for _, r := range results {
		response := object{"name": r.Call.Name, "response": object{"output": r.Output}}
		if r.Failed {
			response["response"] = object{"error": r.Output}
		}
		if r.Call.ID != "" {
			response["id"] = r.Call.ID
		}
		parts = append(parts, object{"functionResponse": response})
	}
	return []any{object{"role": "user", "parts": parts}}
}
