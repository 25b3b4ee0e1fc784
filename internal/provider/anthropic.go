package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

var anthropic = format{
	api:       Anthropic,
	endpoints: []string{"/v1/messages", ":rawPredict", ":streamRawPredict"},
	speaks: func(p payload) bool {
		kind := p.str("type")
		return kind == "message_start" || strings.HasPrefix(kind, "content_block_") || kind == "message" && p.Get("content").IsArray()
	},
	ends: func(p payload) bool { return p.str("type") == "message_stop" },
	usage: func(p payload) Usage {
		usage := p.Get("usage")
		if !usage.Exists() {
			usage = p.Get("message.usage")
		}
		return counts(usage, []string{"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"}, []string{"output_tokens"})
	},
	fold: foldAnthropic,
}

func foldAnthropic(d *draft, p payload) {
	index := p.Get("index").Int()
	block := func(b gjson.Result, arguments string) {
		d.say(b.Get("text").Str)
		d.think(b.Get("thinking").Str)
		if strings.HasSuffix(b.Get("type").Str, "tool_use") {
			d.call(index, b.Get("id").Str, b.Get("name").Str, arguments)
		}
	}
	switch p.str("type") {
	case "message":
		for _, b := range p.Get("content").Array() {
			block(b, b.Get("input").Raw)
		}
	case "content_block_start":
		block(p.Get("content_block"), "")
	case "content_block_delta":
		block(p.Get("delta"), "")
		d.extend(index, p.str("delta.partial_json"))
	}
	d.stop(cmp.Or(p.str("stop_reason"), p.str("delta.stop_reason")))
}
