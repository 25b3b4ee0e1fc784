package provider

import (
	"strings"

	"github.com/tidwall/gjson"
)

// bedrock is the Converse API, which Amazon's own models also speak under
// /invoke. Other models there keep their makers' formats inside the frames.
var bedrock = format{
	api:           Bedrock,
	endpoints:     []string{"/converse", "/converse-stream", "/invoke", "/invoke-with-response-stream"},
	promptMembers: []string{"system", "messages"},
	readRequest: func(c *conversation, p payload) {
		c.add(System, p.Get("system"), converseContent)
		c.each(p.Get("messages"), func(d *draft, m gjson.Result) { converseContent(d.from(m.Get("role").Str), m.Get("content")) })
	},
	tools: []string{"toolConfig.tools.#.toolSpec.name", "toolConfig.tools.#.systemTool.name"},
	isReply: func(p payload) bool {
		return converseEvent(p).name == "messageStart" || p.Get("output.message.content").IsArray()
	},
	isLast: func(p payload) bool { return converseEvent(p).name == "metadata" },
	usage: func(p payload) Usage {
		input := []string{"inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"}
		return counts(converseEvent(p).Get("usage"), input, []string{"outputTokens"})
	},
	readReply: func(d *draft, p payload) {
		p = converseEvent(p)
		index := p.Get("contentBlockIndex").Int()
		converseContent(d, p.Get("output.message.content"))
		converseBlock(d, index, p.Get("start"))
		converseBlock(d, index, p.Get("delta"))
		d.stop(p.str("stopReason"))
	},
}

func isInvoke(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, "-with-response-stream"), "/invoke")
}

func converseContent(d *draft, content gjson.Result) {
	for _, block := range content.Array() {
		converseBlock(d, 0, block)
		d.endBlock()
	}
}

// converseBlock reads a block or a piece of one. Its only member names its kind.
func converseBlock(d *draft, index int64, block gjson.Result) {
	for kind, value := range block.ForEach {
		switch kind.Str {
		case "text", "json":
			d.say(value.String())
		case "reasoningContent":
			d.think(first(value, "text", "reasoningText.text"))
		case "toolUse":
			if name := value.Get("name").Str; name != "" {
				d.call(index, value.Get("toolUseId").Str, name, value.Get("input").String())
			} else {
				d.extend(index, value.Get("input").Str)
			}
		case "toolResult":
			if last := d.last(ResultPart); value.IsArray() && last != nil { // more content for a streamed result
				var more draft
				converseContent(&more, value)
				last.text = append(last.text, more.message().Text...)
			} else {
				d.answer(Result{ID: value.Get("toolUseId").Str, Failed: value.Get("status").Str == "error"}, value.Get("content"), converseContent)
			}
		case "image", "document", "video", "audio":
			d.attach(kind.Str, first(value, "name", "format"), first(value, "source.bytes", "source.s3Location.uri", "source"))
		}
	}
}

// converseEvent unwraps an event from /invoke, where its type is its only key.
func converseEvent(p payload) payload {
	if p.name == "chunk" {
		for _, name := range []string{"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop", "metadata"} {
			if inner := p.Get(name); inner.IsObject() {
				return payload{Result: inner, name: name}
			}
		}
	}
	return p
}
