package provider

import "github.com/tidwall/gjson"

var ollama = format{
	api:       Ollama,
	endpoints: []string{"/api/chat", "/api/generate"},
	prompt:    []string{"system", "messages", "prompt", "images"},
	ask: func(t *transcript, p payload) {
		t.turn(System).say(p.str("system"))
		for _, m := range p.Get("messages").Array() {
			ollamaImages(t.chatTurn(m), m)
		}
		d := t.turn(User)
		d.say(p.str("prompt"))
		ollamaImages(d, p.Result)
	},
	tools:  []string{"tools.#.function.name"},
	speaks: func(p payload) bool { return p.Get("done").IsBool() && (p.has("message") || p.has("response")) },
	ends:   func(p payload) bool { return p.Get("done").Bool() },
	usage: func(p payload) Usage {
		return counts(p.Result, []string{"prompt_eval_count"}, []string{"eval_count"})
	},
	fold: func(d *draft, p payload) {
		chatMessage(d, p.Get("message"))
		d.say(p.str("response"))
		d.think(p.str("thinking"))
		d.stop(p.str("done_reason"))
	},
}

func ollamaImages(d *draft, holder gjson.Result) {
	for _, image := range holder.Get("images").Array() {
		d.attach("image", "", image.Str)
	}
}
