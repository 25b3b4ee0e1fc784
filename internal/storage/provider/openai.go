package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// openAIChat is chat completions, and the text completions that came before them.
var openAIChat = format{
	api:       OpenAIChat,
	endpoints: []string{"/completions"},
	isInvoked: func(model string, p payload) bool {
		return p.has("messages") && !p.has("anthropic_version") && !strings.Contains(model, "amazon.")
	},
	promptMembers: []string{"messages", "prompt"},
	readRequest:   readChatRequest,
	tools:         []string{"tools.#.function.name", "functions.#.name"},
	isReply:       func(p payload) bool { return p.Get("choices").IsArray() },
	isLast: func(p payload) bool {
		return cmp.Or(p.str("choices.0.finish_reason"), p.str("choices.0.stop_reason")) != ""
	},
	usage: func(p payload) Usage {
		if usage := openAIUsage(p.Get("usage"), "prompt_tokens", "completion_tokens"); usage != (Usage{}) {
			return usage
		}
		return openAIUsage(p.Get("x_groq.usage"), "prompt_tokens", "completion_tokens")
	},
	readReply: readChatReply,
}

// openAIUsage reads the counts of either OpenAI API. Some servers, such as xAI's, leave
// reasoning out of the output, and count it only in the total.
func openAIUsage(usage gjson.Result, input, output string) Usage {
	u := counts(usage, []string{input}, []string{output})
	if u.Input > 0 {
		u.Output = max(u.Output, int(usage.Get("total_tokens").Int())-u.Input)
	}
	return u
}

func readChatRequest(c *conversation, p payload) {
	c.each(p.Get("messages"), chatTurn)
	for _, prompt := range p.Get("prompt").Array() {
		c.add(User, prompt, sayText)
	}
}

// chatTurn reads a message of a request.
func chatTurn(d *draft, m gjson.Result) {
	d.from(m.Get("role").Str)
	if d.role == Tool {
		d.answer(Result{ID: m.Get("tool_call_id").Str, Name: first(m, "name", "tool_name")}, m.Get("content"), chatContent)
	} else {
		chatMessage(d, m)
	}
}

// readChatReply follows the first choice only.
func readChatReply(d *draft, p payload) {
	for _, choice := range p.Get("choices").Array() {
		if choice.Get("index").Int() != 0 {
			continue
		}
		// Some servers put both in each event, with all the text so far in the message.
		message := choice.Get("message")
		if delta := choice.Get("delta"); delta.Exists() && (!message.Exists() || p.str("object") != "chat.completion" || len(d.parts) > 0) {
			message = delta
		}
		d.failure = cmp.Or(d.failure, payload{Result: choice}.failure()) // as OpenRouter reports one
		d.say(choice.Get("text").Str)
		chatMessage(d, message)
		d.stop(cmp.Or(choice.Get("finish_reason").Str, choice.Get("stop_reason").Str))
	}
}

// chatMessage reads a message or a piece of one. Ollama's and Cohere's are alike.
func chatMessage(d *draft, message gjson.Result) {
	d.think(first(message, "reasoning_content", "reasoning", "thinking", "tool_plan"))
	chatContent(d, message.Get("content"))
	d.refuse(message.Get("refusal").Str)
	d.say(message.Get("audio.transcript").Str)
	for _, call := range message.Get("tool_calls").Array() {
		chatCall(d, call.Get("index").Int(), call.Get("id").Str, call.Get("function"))
	}
	chatCall(d, 0, "", message.Get("function_call"))
}

func chatCall(d *draft, index int64, id string, function gjson.Result) {
	arguments := function.Get("arguments").String()
	if name := function.Get("name").Str; name != "" {
		d.call(index, id, name, arguments)
	} else {
		d.extend(index, arguments)
	}
}

// chatContent reads a string or a list of parts, of either OpenAI API.
func chatContent(d *draft, content gjson.Result) {
	for _, part := range content.Array() {
		switch kind := strings.TrimPrefix(part.Get("type").Str, "input_"); {
		case part.Type == gjson.String:
			d.say(part.Str)
		case kind == "thinking" || part.Get("thinking").Exists():
			for _, thought := range part.Get("thinking").Array() {
				d.think(cmp.Or(thought.Str, thought.Get("text").Str))
			}
		case kind == "refusal":
			d.refuse(first(part, "refusal", "text"))
		case kind == "" || strings.HasSuffix(kind, "text"):
			d.say(first(part, "text"))
		default:
			d.attach(strings.TrimSuffix(kind, "_url"), first(part, "filename", "file.filename", "input_audio.format"),
				first(part, "image_url.url", "image_url", "input_audio.data", "file.file_data", "file.file_id", "file_data", "file_id", "file_url", "@ugly"))
		}
		d.endBlock()
	}
}
