package provider

import "github.com/tidwall/gjson"

var ollama = format{
	api:           Ollama,
	endpoints:     []string{"/api/chat", "/api/generate"},
	promptMembers: []string{"system", "messages", "prompt", "images"},
	readRequest: func(c *conversation, p payload) {
		c.add(System, p.Get("system"), sayText)
		c.each(p.Get("messages"), func(d *draft, m gjson.Result) {
			chatTurn(d, m)
			ollamaImages(d, m)
		})
		if p.has("prompt") || p.has("images") {
			c.add(User, p.Result, func(d *draft, request gjson.Result) {
				d.say(request.Get("prompt").Str)
				ollamaImages(d, request)
			})
		}
	},
	tools:   []string{"tools.#.function.name"},
	isReply: func(p payload) bool { return p.Get("done").IsBool() && (p.has("message") || p.has("response")) },
	isLast:  func(p payload) bool { return p.Get("done").Bool() },
	usage: func(p payload) Usage {
		return counts(p.Result, []string{"prompt_eval_count"}, []string{"eval_count"})
	},
	readReply: func(d *draft, p payload) {
		chatMessage(d, p.Get("message"))
		d.think(p.str("thinking"))
		d.say(p.str("response"))
		d.stop(p.str("done_reason"))
	},
}

func ollamaImages(d *draft, holder gjson.Result) {
	for _, image := range holder.Get("images").Array() {
		d.attach("image", "", image.Str)
	}
}
