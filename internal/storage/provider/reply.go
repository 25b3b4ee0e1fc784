package provider

import (
	"cmp"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// A Reply is what a model answered, with a stream's events put together.
type Reply struct {
	API API `json:"api,omitempty"`
	// ID is what a later request may name in place of repeating the conversation.
	ID string `json:"id,omitempty"`
	Content
	// Finish is the provider's word for why the model stopped.
	Finish string `json:"finish,omitempty"`
	// Error is the provider's message, if it reported a failure.
	Error string `json:"error,omitempty"`
	Usage Usage  `json:"usage,omitzero"`
	// FirstToken is how many bytes of a stream had come when the model first said
	// something. It is 0 for a reply that is no stream.
	FirstToken int `json:"-"`

	// declined is Refused or Filtered if the reply says so elsewhere than in Finish.
	declined Ending
}

// Message returns the reply as a turn of the conversation.
func (r Reply) Message() Message { return Message{Assistant, r.Content} }

// ReadReply reads a reply body, plain or streamed. The API is empty if the body
// is in no known format; an error message is found even then.
func ReadReply(contentType string, body []byte) Reply {
	events := eventsOf(contentType, body)
	head, tail := edges(events)
	f, known := recognise(head)
	var d draft
	read, firstToken := 0, 0
	for _, e := range events {
		p := e.payload()
		d.failure = cmp.Or(d.failure, p.failure())
		if known {
			f.readReply(&d, p)
		}
		read += len(e.Raw)
		if firstToken == 0 && len(events) > 1 && len(d.parts) > 0 {
			firstToken = read
		}
	}
	// The texts are cloned so that the reply does not keep the whole body in memory.
	reply := Reply{
		API: f.api, Content: d.message().Content, Finish: strings.Clone(d.finish), Error: strings.Clone(d.failure),
		FirstToken: firstToken, declined: d.declined,
	}
	if f.api == OpenAIResponses {
		reply.ID = strings.Clone(head[0].inner("response").str("id"))
	}
	if known {
		reply.Usage = f.total(head, tail)
	}
	return reply
}

// ErrorIn returns the message in the body of a reply with an error status, or "".
// It accepts shapes that in any other reply would be no sign of failure.
func ErrorIn(body []byte) string {
	p := Event{Data: body}.payload()
	if !jsonval.Valid([]byte(p.Raw)) {
		return ""
	}
	return cmp.Or(p.failure(), first(p.Result, "message", "Message", "detail", "0.error.message"))
}
