package provider

import (
	"cmp"
	"slices"
)

// completion is a bare prompt that gets bare text. Each maker has its own names
// for the two.
var completion = format{
	api:           Completion,
	endpoints:     []string{"/v1/complete", "/v1/generate"},
	isInvoked:     func(_ string, p payload) bool { return p.has("prompt") || p.has("inputText") },
	promptMembers: []string{"prompt", "inputText"},
	readRequest:   func(c *conversation, p payload) { c.add(User, p.either("prompt", "inputText"), sayText) },
	isReply: func(p payload) bool {
		_, _, ok := completed(p)
		return ok
	},
	isLast: func(p payload) bool {
		_, finish, _ := completed(p)
		return finish != "" || p.has(invocationMetrics)
	},
	usage: func(p payload) Usage {
		return cmp.Or(
			counts(p.Get(invocationMetrics), []string{"inputTokenCount"}, []string{"outputTokenCount"}),
			cohereUsage(p.Get("meta")),
			counts(p.Result,
				[]string{"prompt_token_count", "inputTextTokenCount", "prompt.tokens.#"},
				[]string{"generation_token_count", "results.0.tokenCount", "completions.0.data.tokens.#"}),
		)
	},
	readReply: func(d *draft, p payload) {
		text, finish, _ := completed(p)
		d.say(text)
		d.stop(finish)
	},
}

// invocationMetrics is what Bedrock adds to the last event of any model's stream.
const invocationMetrics = "amazon-bedrock-invocationMetrics"

// A dialect holds the paths to a completion's text and to why it stopped.
type dialect struct{ text, finish string }

var dialects = []dialect{
	{"completion", "stop_reason"},                                    // Claude
	{"generation", "stop_reason"},                                    // Llama
	{"outputs.0.text", "outputs.0.stop_reason"},                      // Mistral
	{"results.0.outputText", "results.0.completionReason"},           // Titan
	{"outputText", "completionReason"},                               // Titan, streamed
	{"generations.0.text", "generations.0.finish_reason"},            // Cohere
	{"completions.0.data.text", "completions.0.finishReason.reason"}, // Jurassic
}

func completed(p payload) (text, finish string, ok bool) {
	i := slices.IndexFunc(dialects, func(d dialect) bool { return p.has(d.text) && p.has(d.finish) })
	if i < 0 {
		return "", "", false
	}
	return p.str(dialects[i].text), p.str(dialects[i].finish), true
}
