package provider

import "cmp"

var gemini = format{
	api:       Gemini,
	endpoints: []string{":generateContent", ":streamGenerateContent"},
	speaks: func(p payload) bool {
		return p.has("candidates.0.content") || p.has("usageMetadata") || geminiFinish(p) != ""
	},
	ends: func(p payload) bool { return geminiFinish(p) != "" },
	usage: func(p payload) Usage {
		return counts(p.Get("usageMetadata"), []string{"promptTokenCount"}, []string{"candidatesTokenCount", "thoughtsTokenCount"})
	},
	fold: func(d *draft, p payload) {
		for _, part := range p.Get("candidates.0.content.parts").Array() {
			switch call := part.Get("functionCall"); {
			case call.Exists():
				d.call(0, call.Get("id").Str, call.Get("name").Str, call.Get("args").Raw)
			case part.Get("thought").Bool():
				d.think(part.Get("text").Str)
			default:
				d.say(part.Get("text").Str)
			}
		}
		d.stop(geminiFinish(p))
	},
}

// geminiFinish returns why the model stopped. Some clients ask for it as a number.
func geminiFinish(p payload) string {
	return cmp.Or(p.Get("candidates.0.finishReason").String(), p.Get("promptFeedback.blockReason").String())
}
