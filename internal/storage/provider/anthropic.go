package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

var anthropic = format{
	api:           Anthropic,
	endpoints:     []string{"/v1/messages", ":rawPredict", ":streamRawPredict"},
	isInvoked:     func(_ string, p payload) bool { return p.has("anthropic_version") && p.has("messages") },
	promptMembers: []string{"system", "messages"},
	readRequest: func(c *conversation, p payload) {
		c.add(System, p.Get("system"), anthropicContent)
		c.each(p.Get("messages"), func(d *draft, m gjson.Result) { anthropicContent(d.from(m.Get("role").Str), m.Get("content")) })
	},
	tools: []string{"tools.#.name"},
	isReply: func(p payload) bool {
		kind := p.str("type")
		return kind == "message_start" || strings.HasPrefix(kind, "content_block_") || kind == "message" && p.Get("content").IsArray()
	},
	isLast: func(p payload) bool { return p.str("type") == "message_stop" },
	usage: func(p payload) Usage {
		usage := p.Get("usage")
		if !usage.Exists() {
			usage = p.Get("message.usage")
		}
		return counts(usage, []string{"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"}, []string{"output_tokens"})
	},
	readReply: readAnthropicReply,
}

func readAnthropicReply(d *draft, p payload) {
	index := p.Get("index").Int()
	switch p.str("type") {
	case "message":
		anthropicContent(d, p.Get("content"))
	case "content_block_start":
		// A call starts with an empty input, which its deltas replace.
		anthropicBlock(d, index, p.Get("content_block"), "")
	case "content_block_delta":
		d.say(p.str("delta.text"))
		d.think(p.str("delta.thinking"))
		d.extend(index, p.str("delta.partial_json"))
	}
	d.stop(cmp.Or(p.str("stop_reason"), p.str("delta.stop_reason")))
}

func anthropicContent(d *draft, content gjson.Result) {
	for _, block := range content.Array() {
		anthropicBlock(d, 0, block, block.Get("input").Raw)
		d.endBlock()
	}
}

func anthropicBlock(d *draft, index int64, b gjson.Result, arguments string) {
	switch kind := b.Get("type").Str; {
	case kind == "" && b.IsObject() && !b.Get("text").Exists(): // an item of a tool's own data
	case kind == "" || kind == "text":
		d.say(cmp.Or(b.Str, b.Get("text").Str))
	case strings.HasSuffix(kind, "thinking"):
		d.think(b.Get("thinking").Str)
	case strings.HasSuffix(kind, "tool_use"):
		d.call(index, b.Get("id").Str, b.Get("name").Str, arguments)
	case strings.HasSuffix(kind, "tool_result"):
		result := Result{ID: b.Get("tool_use_id").Str, Failed: b.Get("is_error").Bool()}
		d.answer(result, b.Get("content"), anthropicContent)
	default:
		d.attach(kind, first(b, "source.media_type", "title"), first(b, "source.data", "source.url", "source.file_id", "file_id", "@ugly"))
	}
}
