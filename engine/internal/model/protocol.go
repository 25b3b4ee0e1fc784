package model

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/storage/provider"
)

// A protocol writes the requests of one API. Package provider reads the replies.
type protocol interface {
	// address returns the URL under base, and sets the key's header.
	address(base string, m Model, key string, header http.Header) string
	// body returns the request, with the turns that came after its messages.
	body(r Request, turns []any) object
	// modelTurns returns a reply as turns of the next request. It is passed back
	// untouched, since it may carry signatures.
	modelTurns(reply []byte) []any
	resultTurns(results []Result) []any
}

var protocols = map[provider.API]protocol{
	provider.OpenAIChat: openAI{}, provider.OpenAIResponses: responses{}, provider.Anthropic: anthropic{}, provider.Gemini: gemini{},
}

// object is a JSON object whose shape the providers define.
type object = map[string]any

// put sets a member if its value is given.
func put[T any](o object, name string, value *T) {
	if value != nil {
		o[name] = *value
	}
}

// raw returns a part of a reply as JSON text, or null.
func raw(reply []byte, path string) jsontext.Value {
	return jsontext.Value(cmp.Or(gjson.GetBytes(reply, path).Raw, "null"))
}
