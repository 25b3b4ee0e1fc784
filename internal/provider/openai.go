package provider

import (
	"cmp"
	"slices"
	"strings"
)

var openAIChat = format{
	api:       OpenAIChat,
	endpoints: []string{"/completions"},
	speaks:    func(p payload) bool { return p.Get("choices").IsArray() },
	ends: func(p payload) bool {
		return p.str("choices.0.finish_reason") != ""
	},
	usage: func(p payload) Usage {
		return counts(p.Get("usage"), []string{"prompt_tokens"}, []string{"completion_tokens"})
	},
	fold: foldChat,
}

// foldChat follows the first choice only.
func foldChat(d *draft, p payload) {
	for _, choice := range p.Get("choices").Array() {
		if choice.Get("index").Int() != 0 {
			continue
		}
		message := choice.Get("message")
		if delta := choice.Get("delta"); delta.Exists() && (!message.Exists() || p.str("object") != "chat.completion" || len(d.text) > 0) {
			message = delta
		}
		d.say(choice.Get("text").Str)
		d.say(message.Get("refusal").Str)
		d.think(cmp.Or(message.Get("reasoning_content").Str, message.Get("reasoning").Str))
		for _, part := range message.Get("content").Array() { // a string counts as one part
			d.say(cmp.Or(part.Str, part.Get("text").Str))
			d.think(part.Get("thinking.0.text").Str)
		}
		for _, call := range message.Get("tool_calls").Array() {
			index, arguments := call.Get("index").Int(), call.Get("function.arguments").String()
			if name := call.Get("function.name").Str; name != "" {
				d.call(index, call.Get("id").Str, name, arguments)
			} else {
				d.extend(index, arguments)
			}
		}
		d.stop(choice.Get("finish_reason").Str)
	}
}

var openAIResponses = format{
	api:       OpenAIResponses,
	endpoints: []string{"/responses"},
	speaks: func(p payload) bool {
		return p.str("object") == "response" || strings.HasPrefix(p.str("type"), "response.")
	},
	ends: endsResponse,
	usage: func(p payload) Usage {
		return counts(response(p).Get("usage"), []string{"input_tokens"}, []string{"output_tokens"})
	},
	fold: foldResponse,
}

func endsResponse(p payload) bool {
	return slices.Contains([]string{"response.completed", "response.incomplete", "response.failed"}, p.str("type"))
}

// response returns the response object that p is or carries.
func response(p payload) payload {
	if inner := p.Get("response"); inner.IsObject() {
		return payload{Result: inner}
	}
	return p
}

func foldResponse(d *draft, p payload) {
	switch index := p.Get("output_index").Int(); p.str("type") {
	case "response.output_text.delta", "response.refusal.delta":
		d.say(p.str("delta"))
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.think(p.str("delta"))
	case "response.output_item.added":
		if p.str("item.type") == "function_call" {
			d.call(index, p.str("item.call_id"), p.str("item.name"), p.str("item.arguments"))
		}
	case "response.function_call_arguments.delta":
		d.extend(index, p.str("delta"))
	}
	if p.str("object") != "response" && !endsResponse(p) {
		return
	}
	// The last event repeats the whole reply, and is the better source.
	whole := response(p)
	output := whole.Get("output").Array()
	if len(output) > 0 {
		*d = draft{failure: d.failure}
	}
	d.failure = cmp.Or(d.failure, whole.failure())
	d.stop(cmp.Or(whole.str("incomplete_details.reason"), whole.str("status")))
	for _, item := range output {
		switch item.Get("type").Str {
		case "message":
			for _, part := range item.Get("content").Array() {
				d.say(part.Get("text").Str + part.Get("refusal").Str)
			}
		case "reasoning":
			for _, part := range append(item.Get("summary").Array(), item.Get("content").Array()...) {
				d.think(part.Get("text").Str)
			}
		case "function_call":
			d.call(0, item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str)
		}
	}
}
