package provider

var ollama = format{
	api:       Ollama,
	endpoints: []string{"/api/chat", "/api/generate"},
	speaks:    func(p payload) bool { return p.Get("done").IsBool() && (p.has("message") || p.has("response")) },
	ends:      func(p payload) bool { return p.Get("done").Bool() },
	usage: func(p payload) Usage {
		return counts(p.Result, []string{"prompt_eval_count"}, []string{"eval_count"})
	},
	fold: func(d *draft, p payload) {
		d.say(p.str("message.content") + p.str("response"))
		d.think(p.str("message.thinking") + p.str("thinking"))
		for _, call := range p.Get("message.tool_calls").Array() {
			d.call(0, call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").Raw)
		}
		d.stop(p.str("done_reason"))
	},
}
