package provider

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// cohere is version 2 of Cohere's chat, whose messages follow OpenAI's.
var cohere = format{
	api:           Cohere,
	endpoints:     []string{"/v2/chat"},
	promptMembers: []string{"messages"},
	readRequest:   readChatRequest,
	tools:         []string{"tools.#.function.name"},
	isReply: func(p payload) bool {
		return p.str("type") == "message-start" || p.has("finish_reason") && p.has("message.role")
	},
	isLast: func(p payload) bool { return p.str("type") == "message-end" },
	usage:  func(p payload) Usage { return cohereUsage(p.inner("delta").Get("usage")) },
	readReply: func(d *draft, p payload) {
		p = p.inner("delta")
		chatMessage(d, p.Get("message"))
		d.stop(p.str("finish_reason"))
	},
}

// cohereV1 is the earlier chat, which Command R also speaks on Bedrock.
var cohereV1 = format{
	api:           CohereV1,
	endpoints:     []string{"/v1/chat"},
	isInvoked:     func(_ string, p payload) bool { return p.has("message") },
	promptMembers: []string{"preamble", "chat_history", "message", "tool_results"},
	readRequest: func(c *conversation, p payload) {
		c.add(System, p.Get("preamble"), sayText)
		c.each(p.Get("chat_history"), func(d *draft, m gjson.Result) { cohereV1Turn(d.from(m.Get("role").Str), m, "message") })
		c.add(User, p.Result, func(d *draft, m gjson.Result) { cohereV1Turn(d, m, "message") })
	},
	tools: []string{"tools.#.name"},
	isReply: func(p payload) bool {
		return p.has("event_type") && p.has("is_finished") || p.has("generation_id") && p.has("text")
	},
	isLast: func(p payload) bool { return p.Get("is_finished").Bool() },
	usage: func(p payload) Usage {
		p = p.inner("response")
		return cmp.Or(counts(p.Get("token_count"), []string{"prompt_tokens"}, []string{"response_tokens"}), cohereUsage(p.Get("meta")))
	},
	readReply: func(d *draft, p payload) {
		switch p.str("event_type") {
		case "", "text-generation", "tool-calls-generation":
			cohereV1Turn(d, p.Result, "text")
		}
		d.stop(p.str("finish_reason"))
	},
}

func cohereV1Turn(d *draft, turn gjson.Result, textName string) {
	d.say(turn.Get(textName).Str)
	for _, call := range turn.Get("tool_calls").Array() {
		d.call(0, "", call.Get("name").Str, call.Get("parameters").Raw)
	}
	for _, result := range turn.Get("tool_results").Array() {
		d.add(Part{Kind: ResultPart, Name: result.Get("call.name").Str}, 0, result.Get("outputs").Raw)
	}
}

// cohereUsage prefers the tokens that the model handled to those that were billed.
func cohereUsage(usage gjson.Result) Usage {
	input, output := []string{"input_tokens"}, []string{"output_tokens"}
	return cmp.Or(counts(usage.Get("tokens"), input, output), counts(usage.Get("billed_units"), input, output))
}
