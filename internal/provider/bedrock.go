package provider

// bedrock is the Converse API, which Amazon's own models also speak under
// /invoke. Other models there keep their makers' formats inside the frames.
var bedrock = format{
	api:       Bedrock,
	endpoints: []string{"/converse", "/converse-stream", "/invoke", "/invoke-with-response-stream"},
	speaks: func(p payload) bool {
		return converseEvent(p).name == "messageStart" || p.Get("output.message.content").IsArray()
	},
	ends: func(p payload) bool { return converseEvent(p).name == "metadata" },
	usage: func(p payload) Usage {
		return counts(converseEvent(p).Get("usage"), []string{"inputTokens"}, []string{"outputTokens"})
	},
	fold: func(d *draft, p payload) {
		p = converseEvent(p)
		index := p.Get("contentBlockIndex").Int()
		for _, block := range append(p.Get("output.message.content").Array(), p.Get("start"), p.Get("delta")) {
			d.say(block.Get("text").Str)
			d.think(block.Get("reasoningContent.text").Str + block.Get("reasoningContent.reasoningText.text").Str)
			if use := block.Get("toolUse"); use.Get("name").Exists() {
				d.call(index, use.Get("toolUseId").Str, use.Get("name").Str, use.Get("input").String())
			} else {
				d.extend(index, use.Get("input").Str)
			}
		}
		d.stop(p.str("stopReason"))
	},
}

// converseEvent unwraps an event from /invoke, where its type is its only key.
func converseEvent(p payload) payload {
	if p.name == "chunk" {
		for _, name := range []string{"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop", "metadata"} {
			if inner := p.Get(name); inner.IsObject() {
				return payload{inner, name}
			}
		}
	}
	return p
}
