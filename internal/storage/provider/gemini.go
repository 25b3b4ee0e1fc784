package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// gemini takes the names in a request in camel case and in snake case alike.
var gemini = format{
	api:           Gemini,
	endpoints:     []string{":generateContent", ":streamGenerateContent"},
	promptMembers: []string{"systemInstruction", "system_instruction", "contents"},
	readRequest: func(c *conversation, p payload) {
		c.add(System, p.either("systemInstruction", "system_instruction").Get("parts"), geminiParts)
		c.each(p.Get("contents"), func(d *draft, m gjson.Result) { geminiParts(d.from(m.Get("role").Str), m.Get("parts")) })
	},
	tools: []string{"tools.#.functionDeclarations.#.name|@flatten", "tools.#.function_declarations.#.name|@flatten"},
	isReply: func(p payload) bool {
		return p.has("candidates.0.content") || p.has("usageMetadata.promptTokenCount") || geminiFinish(p) != ""
	},
	isLast: func(p payload) bool { return geminiFinish(p) != "" },
	usage: func(p payload) Usage {
		return counts(p.Get("usageMetadata"), []string{"promptTokenCount", "toolUsePromptTokenCount"}, []string{"candidatesTokenCount", "thoughtsTokenCount"})
	},
	readReply: func(d *draft, p payload) {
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
		d.endBlock()
	}
}

// geminiFinish returns why the model stopped, or why the prompt was blocked.
func geminiFinish(p payload) string {
	return cmp.Or(
		enumName(p.Get("candidates.0.finishReason"), "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER"),
		enumName(p.Get("promptFeedback.blockReason"), "SAFETY", "OTHER", "BLOCKLIST", "PROHIBITED_CONTENT"),
	)
}

// enumName returns the name of a value, which some clients ask for as a number. The names
// start at 1, and go as far as the Gemini API and Vertex AI agree.
func enumName(value gjson.Result, names ...string) string {
	switch n := int(value.Int()); {
	case value.Type != gjson.Number:
		return value.Str
	case n == 0:
		return ""
	case 0 < n && n <= len(names):
		return names[n-1]
	}
	return "REASON_" + value.Raw
}
