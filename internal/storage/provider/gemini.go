package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// gemini takes the names in a request in camel case and in snake case alike.
var gemini = format{
	api:       Gemini,
	endpoints: []string{":generateContent", ":streamGenerateContent"},
	prompt:    []string{"systemInstruction", "system_instruction", "contents"},
	ask: func(t *transcript, p payload) {
		geminiParts(t.turn(System), either(p.Result, "systemInstruction", "system_instruction").Get("parts"))
		for _, content := range p.Get("contents").Array() {
			geminiParts(t.turn(content.Get("role").Str), content.Get("parts"))
		}
	},
	tools: []string{"tools.#.functionDeclarations.#.name|@flatten", "tools.#.function_declarations.#.name|@flatten"},
	speaks: func(p payload) bool {
		return p.has("candidates.0.content") || p.has("usageMetadata.promptTokenCount") || geminiFinish(p) != ""
	},
	ends: func(p payload) bool { return geminiFinish(p) != "" },
	usage: func(p payload) Usage {
		return counts(p.Get("usageMetadata"), []string{"promptTokenCount"}, []string{"candidatesTokenCount", "thoughtsTokenCount"})
	},
	fold: func(d *draft, p payload) {
		geminiParts(d, p.Get("candidates.0.content.parts"))
		d.stop(geminiFinish(p))
		if p.Get("promptFeedback.blockReason").String() != "" {
			d.declined = Filtered
		}
	},
}

func geminiParts(d *draft, parts gjson.Result) {
	for _, part := range parts.Array() {
		for name, value := range part.ForEach {
			switch strings.ToLower(strings.ReplaceAll(name.Str, "_", "")) {
			case "text":
				if part.Get("thought").Bool() {
					d.think(value.Str)
				} else {
					d.say(value.Str)
				}
			case "functioncall", "toolcall":
				d.call(0, value.Get("id").Str, first(value, "name", "toolType", "tool_type"), value.Get("args").Raw)
			case "functionresponse", "toolresponse":
				d.answer(Result{ID: value.Get("id").Str, Name: value.Get("name").Str}, value.Get("response"), geminiParts)
			case "executablecode":
				d.call(0, "", "code_execution", value.Raw)
			case "codeexecutionresult":
				d.answer(Result{Name: "code_execution"}, value.Get("output"), geminiParts)
			case "inlinedata", "filedata":
				d.attach("file", first(value, "mimeType", "mime_type"), first(value, "data", "fileUri", "file_uri"))
			}
		}
		d.endPart()
	}
}

func either(in gjson.Result, camel, snake string) gjson.Result {
	if value := in.Get(camel); value.Exists() {
		return value
	}
	return in.Get(snake)
}

// geminiFinish returns why the model stopped. Some clients ask for it as a number.
func geminiFinish(p payload) string {
	return cmp.Or(p.Get("candidates.0.finishReason").String(), p.Get("promptFeedback.blockReason").String())
}
