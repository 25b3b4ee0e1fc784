package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An API is a wire format for talking to a model.
type API string

// The formats that retake can read.
const (
	OpenAIChat      API = "openai-chat"
	OpenAIResponses API = "openai-responses"
	Anthropic       API = "anthropic"
	Gemini          API = "gemini"
	Ollama          API = "ollama"
	Bedrock         API = "bedrock"
)

// A format reads one API. Each function takes a whole reply or one event of a
// streamed one.
type format struct {
	api API
	// endpoints are the endings of the URL paths that generate a reply.
	endpoints []string
	// speaks reports whether the payload is in this format.
	speaks func(payload) bool
	// ends reports whether a stream that got this far is whole.
	ends func(payload) bool
	// usage returns the token counts that the payload holds, if any.
	usage func(payload) Usage
	// fold adds the payload to the reply.
	fold func(*draft, payload)
}

var formats = []format{openAIChat, openAIResponses, anthropic, gemini, ollama, bedrock}

// A payload is a JSON reply, or the data of an event with its name.
type payload struct {
	gjson.Result
	name string
}

func (e Event) payload() payload {
	return payload{gjson.Result{Type: gjson.JSON, Raw: string(e.Data)}, e.Name}
}

func (p payload) has(path string) bool   { return p.Get(path).Exists() }
func (p payload) str(path string) string { return p.Get(path).Str }

// failure returns the message of an error reply or event, or "".
func (p payload) failure() string {
	if strings.HasSuffix(p.name, "Exception") {
		return cmp.Or(p.str("message"), p.name)
	}
	if e := p.Get("error"); e.IsObject() || e.Str != "" {
		return cmp.Or(e.Get("message").Str, e.String())
	}
	if p.name == "error" || p.str("type") == "error" {
		return cmp.Or(p.str("message"), p.Raw)
	}
	return ""
}

// Generates reports whether a URL path is one where a model writes a reply.
func Generates(path string) bool {
	return slices.ContainsFunc(formats, func(f format) bool {
		return slices.ContainsFunc(f.endpoints, func(end string) bool { return strings.HasSuffix(path, end) })
	})
}

// edge is how many payloads at each end of a stream say what it is, whether it
// is whole and what it cost.
const edge = 4

// edges returns the first and the last payloads of events, in order.
func edges(events []Event) (head, tail []payload) {
	for i := 0; i < len(events) && len(head) < edge; i++ {
		if len(events[i].Data) > 0 {
			head = append(head, events[i].payload())
		}
	}
	for i := len(events) - 1; i >= 0 && len(tail) < edge; i-- {
		if len(events[i].Data) > 0 {
			tail = append(tail, events[i].payload())
		}
	}
	slices.Reverse(tail)
	return head, tail
}

func recognise(head []payload) (format, bool) {
	for _, p := range head {
		for _, f := range formats {
			if f.speaks(p) {
				return f, true
			}
		}
	}
	return format{}, false
}

// eventsOf returns the events of a stream, or a plain body as the only one.
func eventsOf(contentType string, body []byte) []Event {
	if events := Events(contentType, body); events != nil {
		return events
	}
	return []Event{{Raw: body, Data: body}}
}

// Progress says how far a stream has got.
type Progress int

// The answers of [ProgressOf].
const (
	// Unknown is for a body that is no stream, or one with no known last event.
	Unknown Progress = iota
	// Unfinished is for a stream whose terminal event has not come.
	Unfinished
	// Finishing is for a stream whose reply is whole, though an event with its
	// usage or a closing mark may follow.
	Finishing
	// Finished is for a stream whose terminal event has come.
	Finished
)

// ProgressOf says how far the stream in body has got.
func ProgressOf(contentType string, body []byte) Progress {
	head, tail := edges(Events(contentType, body))
	if len(tail) == 0 {
		return Unknown
	}
	f, known := recognise(head)
	last := tail[len(tail)-1]
	whole := gjson.Valid(last.Raw)
	switch {
	case last.Raw == "[DONE]", whole && last.has("jsonrpc") && !last.has("method"):
		return Finished
	case !known:
		return Unknown
	case whole && last.failure() != "":
		return Finished
	case !whole || !slices.ContainsFunc(tail, f.ends):
		return Unfinished
	case f.api == OpenAIChat:
		return Finishing // some compatible servers never send [DONE]
	}
	return Finished
}

// Usage counts the tokens of model calls.
type Usage struct {
	Input  int `json:"input"`
	Output int `json:"output"`
}

// Add adds the counts of other to u.
func (u *Usage) Add(other Usage) {
	u.Input += other.Input
	u.Output += other.Output
}

// counts reads a usage object whose input and output are each the sum of some
// of its members.
func counts(usage gjson.Result, input, output []string) Usage {
	sum := func(names []string) (n int) {
		for _, name := range names {
			n += int(usage.Get(name).Int())
		}
		return n
	}
	return Usage{sum(input), sum(output)}
}

// UsageOf returns the tokens that a reply says it used.
func UsageOf(contentType string, body []byte) Usage {
	head, tail := edges(eventsOf(contentType, body))
	f, known := recognise(head)
	if !known {
		return Usage{}
	}
	// Streams report running totals, and Anthropic gives the input at the start.
	var total Usage
	for _, p := range slices.Backward(append(head[:1:1], tail...)) {
		u := f.usage(p)
		if total = (Usage{cmp.Or(total.Input, u.Input), cmp.Or(total.Output, u.Output)}); total.Input > 0 && total.Output > 0 {
			break
		}
	}
	return total
}
