package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var openAIResponses = format{
	api:           OpenAIResponses,
	endpoints:     []string{"/responses"},
	promptMembers: []string{"instructions", "input", "previous_response_id", "conversation"},
	readRequest: func(c *conversation, p payload) {
		c.add(System, p.Get("instructions"), sayText)
		c.each(p.Get("input"), func(d *draft, item gjson.Result) { responseItem(d.from(responseRole(item)), item) })
	},
	tools: []string{"tools.#.name", `tools.#(type!="function")#.type`},
	isReply: func(p payload) bool {
		return p.str("object") == "response" || strings.HasPrefix(p.str("type"), "response.")
	},
	isLast: endsResponse,
	usage: func(p payload) Usage {
		return openAIUsage(p.inner("response").Get("usage"), "input_tokens", "output_tokens")
	},
	readReply: readResponsesReply,
}

func endsResponse(p payload) bool {
	return slices.Contains([]string{"response.completed", "response.incomplete", "response.failed"}, p.str("type"))
}

func readResponsesReply(d *draft, p payload) {
	index := p.Get("output_index").Int()
	switch p.str("type") {
	case "response.output_text.delta":
		d.say(p.str("delta"))
	case "response.refusal.delta":
		d.refuse(p.str("delta"))
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.think(p.str("delta"))
	case "response.reasoning_summary_part.added":
		d.endPart()
	case "response.output_item.added":
		d.endPart()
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
	whole := p.inner("response")
	output := whole.Get("output").Array()
	if len(output) > 0 {
		*d = draft{failure: d.failure}
	}
	d.failure = cmp.Or(d.failure, whole.failure())
	d.stop(cmp.Or(whole.str("incomplete_details.reason"), whole.str("status")))
	for _, item := range output {
		responseItem(d, item)
	}
}

// responseRole returns who an item of the input is from. Only messages say so.
func responseRole(item gjson.Result) string {
	switch role := item.Get("role").Str; {
	case role != "":
		return role
	case item.Type == gjson.String:
		return User
	case strings.HasSuffix(item.Get("type").Str, "_output"):
		return Tool
	}
	return Assistant
}

func responseItem(d *draft, item gjson.Result) {
	d.endPart()
	switch kind := item.Get("type").Str; {
	case kind == "" || kind == "message":
		d.say(item.Str)
		chatContent(d, item.Get("content"))
	case kind == "reasoning":
		for _, part := range append(item.Get("summary").Array(), item.Get("content").Array()...) {
			d.think(part.Get("text").Str)
			d.endPart()
		}
	case kind == "image_generation_call":
		d.attach("image", "", item.Get("result").Str)
	case strings.HasSuffix(kind, "_call"):
		id := first(item, "call_id", "id")
		d.call(0, id, cmp.Or(item.Get("name").Str, strings.TrimSuffix(kind, "_call")), first(item, "arguments", "input", "action", "queries", "code"))
		if output := item.Get("output"); output.Type != gjson.Null {
			d.answer(Result{ID: id}, output, chatContent)
		}
	case strings.HasSuffix(kind, "_output"):
		d.answer(Result{ID: item.Get("call_id").Str}, item.Get("output"), chatContent)
	default:
		d.attach(kind, "", item.Get("tools|@ugly").Raw)
	}
}
