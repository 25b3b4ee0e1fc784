package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/plain"
)

// embeddings reads the texts that any maker is asked to embed, and sums up the vectors.
var embeddings = format{
	api:           Embeddings,
	endpoints:     []string{"/embeddings", "/embed", ":embedContent", ":batchEmbedContents"},
	isInvoked:     func(model string, _ payload) bool { return strings.Contains(model, "embed") },
	promptMembers: []string{"input", "texts", "prompt", "inputText", "content"},
	readRequest: func(c *conversation, p payload) {
		for _, path := range []string{
			"input", "texts", "prompt", "inputText", "singleEmbeddingParams.text.value",
			"content.parts.#.text", "requests.#.content.parts.#.text|@flatten",
		} {
			texts := p.Get(path).Array()
			if len(texts) > 0 && texts[0].Type == gjson.Number { // one text, as tokens
				texts = []gjson.Result{p.Get(path)}
			}
			for _, text := range texts {
				c.add(User, text, embeddedText)
			}
		}
	},
	isReply: func(p payload) bool { return p.has("data.0.embedding") || p.has("embeddings") || p.has("embedding") },
	isLast:  func(payload) bool { return true },
	usage: func(p payload) Usage {
		for _, path := range []string{"usage.total_tokens", "usage.prompt_tokens", "meta.billed_units.input_tokens", "prompt_eval_count", "inputTextTokenCount"} {
			if n := p.Get(path).Int(); n > 0 {
				return Usage{Input: int(n)}
			}
		}
		return Usage{}
	},
	readReply: readEmbeddingsReply,
}

func embeddedText(d *draft, text gjson.Result) {
	if text.Type == gjson.String {
		d.say(text.Str)
	} else {
		d.attach("input", "", text.Get("@ugly").Raw)
	}
}

func readEmbeddingsReply(d *draft, p payload) {
	list := cmp.Or(first(p.Result, "data", "embeddings.float", "embeddings"), "["+p.Get("embedding").Raw+"]")
	count, dimensions, sum := 0, 0, sha256.New()
	for _, vector := range gjson.Parse(list).Array() {
		if vector.IsObject() {
			vector = payload{Result: vector}.either("embedding", "values")
		}
		count++
		if vector.Type == gjson.String { // 32-bit floats, in base64
			dimensions = base64.StdEncoding.DecodedLen(len(vector.Str)) / 4
		} else {
			dimensions = int(vector.Get("#").Int())
		}
		sum.Write([]byte(vector.Get("@ugly").Raw))
	}
	d.attach(fmt.Sprintf("%s of %s (#%x)", plain.Count(count, "embedding"), plain.Count(dimensions, "dimension"), sum.Sum(nil)[:4]), "", "")
}
