package model

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/retake/retake/internal/storage/provider"
)

// gemini is the generateContent API.
type gemini struct{}

func (gemini) address(base string, m Model, key string, header http.Header) string {
	header.Set("X-Goog-Api-Key", key)
	collection, name, _ := strings.Cut(m.Name, "/")
	if collection != "models" && collection != "tunedModels" { // Google lists its models with these
		collection, name = "models", m.Name
	}
	return strings.TrimSuffix(base, "/v1beta") + "/v1beta/" + collection + "/" + url.PathEscape(name) + ":generateContent"
}

func (gemini) body(r Request, turns []any) object {
	var contents []any
	for _, m := range r.Messages {
		contents = append(contents, geminiContent(m))
	}
	config := object{}
	body := object{"contents": append(contents, turns...), "generationConfig": config}
	put(config, "temperature", r.Temperature)
	put(config, "maxOutputTokens", r.MaxTokens)
	switch {
	case r.Schema == nil:
	case r.schemaInPrompt:
		r.System = r.systemWithSchema()
	default:
		config["responseMimeType"], config["responseJsonSchema"] = "application/json", r.Schema
	}
	if r.System != "" {
		body["systemInstruction"] = object{"parts": []any{object{"text": r.System}}}
	}
	var functions []any
	for _, tool := range r.Tools {
		functions = append(functions, object{"name": tool.Name, "description": tool.Description, "parametersJsonSchema": tool.Input})
	}
	if functions != nil {
		body["tools"] = []any{object{"functionDeclarations": functions}}
	}
	return merged(body, geminiParams(r.Params))
}

func geminiContent(m Message) object {
	content := object{"role": "user", "parts": m.Content}
	if m.Role == provider.Assistant {
		content["role"] = "model"
	}
	if text, isText := m.Content.(string); isText {
		content["parts"] = []any{object{"text": text}}
	}
	return content
}

// geminiParams moves the settings that other providers take at the top of a request to
// where Gemini takes them. It reads names in snake case and in camel case alike.
func geminiParams(params object) object {
	params = moved(params, "generation_config", "generationConfig")
	for name := range strings.FieldsSeq(`seed temperature top_p topP top_k topK stop_sequences stopSequences thinking_config thinkingConfig
		presence_penalty presencePenalty frequency_penalty frequencyPenalty`) {
		params = moved(params, name, "generationConfig", name)
	}
	return params
}

func (gemini) modelTurns(reply []byte) []any { return []any{raw(reply, "candidates.0.content")} }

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
