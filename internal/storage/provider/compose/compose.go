// Package compose writes what `retake fork` puts in a model's mouth: a reply in the format
// that its request expects, and a request for another model.
package compose

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// idMark is in every id that this package makes up.
const idMark = "retake"

// An object is a JSON object on its way to the wire.
type object = map[string]any

// An answer is what a model is to say, and the request that it says it to.
type answer struct {
	text  string
	calls []provider.Call

	id      string // unique, to be given the prefix that a format uses
	model   string
	url     string
	request gjson.Result
}

// A writer returns the content type and the body of a reply.
type writer func(answer) (contentType string, body []byte)

func writerFor(api provider.API) writer {
	return map[provider.API]writer{
		provider.OpenAIChat: chat, provider.OpenAIResponses: responses, provider.Anthropic: anthropic, provider.Gemini: gemini, provider.Ollama: ollama,
	}[api]
}

// Reply returns the reply to a decoded request in which the model says text, streamed if the
// request asks for that. Text that describes tool calls makes those; see [readCalls].
func Reply(request exchange.Request, text string) (exchange.Response, error) {
	asked, _ := provider.ReadRequest(request.URL, request.Body) // with no API, there is no writer
	write := writerFor(asked.API)
	if write == nil || strings.HasSuffix(request.URL, "/invoke-with-response-stream") {
		return exchange.Response{}, errors.New("a reply can be supplied only in the formats of OpenAI chat and Responses, Anthropic, Gemini and Ollama")
	}
	a := answer{id: idMark + rand.Text()[:18], model: asked.Model, url: request.URL, request: gjson.ParseBytes(request.Body)}
	a.text, a.calls = readCalls(text, asked.Tools, a.forcedTool())
	for i, call := range a.calls {
		if call.Name == "" {
			return exchange.Response{}, errors.New(`a tool call needs a name, as in {"tool_calls":[{"name":"lookup","arguments":{"id":7}}]}`)
		}
		// OpenAI's arguments are text, which a model may get wrong.
		if asked.API != provider.OpenAIChat && asked.API != provider.OpenAIResponses {
			if err := checkArguments(call); err != nil {
				return exchange.Response{}, err
			}
		}
		a.calls[i].ID = cmp.Or(call.ID, fmt.Sprint("call_", a.id, i))
	}
	contentType, body := write(a)
	return exchange.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: body}, nil
}

func (a answer) isStreamed() bool { return a.request.Get("stream").Bool() }

// hasText reports whether the reply has a text part, which may be empty if it has no other.
func (a answer) hasText() bool { return a.text != "" || len(a.calls) == 0 }

// forcedTool returns the tool that the request obliges the model to call, or "".
func (a answer) forcedTool() string {
	return firstOf(a.request, "tool_choice.function.name", "tool_choice.name").Str
}

// readCalls reads the text and the tool calls that a user has written. The usual form is
//
//	{"content": "Let me look.", "tool_calls": [{"name": "lookup", "arguments": {"id": 7}}]}
//
// Any provider's whole reply is read too, and so are bare calls of the offered tools. Other
// JSON is the arguments of the forced tool, if there is one, or else a structured answer.
func readCalls(text string, offered []string, forced string) (said string, calls []provider.Call) {
	if !jsonval.Valid([]byte(text)) {
		return text, nil
	}
	given := gjson.Parse(text)
	if list := firstOf(given, "tool_calls", "toolCalls", "tool_call"); list.IsObject() || len(list.Array()) > 0 {
		return firstOf(given, "content", "text").Str, callsIn(list)
	}
	if whole := provider.ReadReply("application/json", []byte(text)); writerFor(whole.API) != nil && (whole.Text != "" || len(whole.Calls) > 0) {
		return whole.Text, whole.Calls
	}
	calls = callsIn(given)
	if len(calls) > 0 && !slices.ContainsFunc(calls, func(c provider.Call) bool { return !slices.Contains(offered, c.Name) }) {
		return "", calls
	}
	if forced != "" && given.IsObject() {
		return "", []provider.Call{{Name: forced, Arguments: text}}
	}
	return text, nil
}

// callsIn reads one call or a list of them, in any provider's spelling.
func callsIn(list gjson.Result) (calls []provider.Call) {
	for _, item := range list.Array() {
		call := item
		if inner := firstOf(item, "function", "functionCall"); inner.IsObject() {
			call = inner
		}
		calls = append(calls, provider.Call{
			ID: firstOf(item, "call_id", "id").Str, Name: firstOf(call, "name", "tool").Str,
			Arguments: cmp.Or(firstOf(call, "arguments", "input", "args").String(), "{}"),
		})
	}
	return calls
}

// firstOf returns the first of some members that an object has.
func firstOf(in gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := in.Get(path); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

// checkArguments returns an error unless a call's arguments can be written into a reply as JSON.
func checkArguments(call provider.Call) error {
	arguments, err := jsonval.Parse([]byte(call.Arguments))
	if err != nil {
		return fmt.Errorf("the arguments of %s must be a JSON object: %w", call.Name, err)
	}
	if jsonval.Kind(arguments) != "object" {
		return fmt.Errorf("the arguments of %s must be a JSON object", call.Name)
	}
	return nil
}

// A stream is a body of server-sent events.
type stream []byte

const jsonType, streamType = "application/json", "text/event-stream"

// data adds an event with no name.
func (s *stream) data(value object) { *s = fmt.Appendf(*s, "data: %s\n\n", jsonval.Compact(value)) }

// event adds an event whose name is also the type in its data.
func (s *stream) event(name string, value object) {
	value["type"] = name
	*s = fmt.Appendf(*s, "event: %s\n", name)
	s.data(value)
}
