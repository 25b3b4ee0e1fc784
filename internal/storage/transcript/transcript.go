// Package transcript holds the messages of a two-way session: a WebSocket, a gRPC call, or
// an MCP server's standard input and output.
//
// A session is stored as one exchange. The request is its handshake, and the body of the
// reply is the transcript, with a line of JSON for each message in either direction:
//
//	{"ms":0,"from":"client","json":{"type":"response.create"}}
//	{"ms":310,"from":"server","text":"hello"}
//	{"ms":320,"from":"client","close":1000}
//
// So all that stores, moves or removes an exchange does the same for a session.
package transcript

import (
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/protobuf"
)

// A Side is the client or the server of a session.
type Side string

// The sides.
const (
	Client Side = "client"
	Server Side = "server"
)

// A Kind says what a message is.
type Kind int

const (
	// Text carries data that the sender framed as text.
	Text Kind = iota
	// Binary carries any other data.
	Binary
	// Protobuf carries a binary message in the JSON form of package protobuf.
	Protobuf
	// Headers opens the reply to a gRPC call.
	Headers
	// End says that the client has no more to send, and still listens.
	End
	// Close ends the session, with a WebSocket's close code, a gRPC status or an exit code.
	Close
	// Drop ends the session without a word.
	Drop
	// Refusal is retake's own ending of a session, with the reason. It is never recorded.
	Refusal
)

// A Message is one thing that a side says or does.
type Message struct {
	From Side
	Kind Kind
	// Data is the content or, for a message that ends the session, the reason.
	Data []byte
	// Code belongs to a [Close].
	Code int
	// Header holds gRPC's headers or, in a [Close], its trailers.
	Header http.Header
	// After is the time since the session began.
	After time.Duration
}

// HasData reports whether the message carries content.
func (m Message) HasData() bool { return m.Kind <= Protobuf }

// Ends reports whether the message is the last of its session.
func (m Message) Ends() bool { return m.Kind >= Close }

// IsText reports whether the message has content that can be read and edited as text.
// Some servers send JSON in binary frames.
func (m Message) IsText() bool {
	return m.Kind == Text || m.Kind == Protobuf || m.Kind == Binary && protobuf.IsText(m.Data)
}

// Get returns the value at a gjson path, if the message is JSON.
func (m Message) Get(path string) gjson.Result {
	if !m.HasData() || !jsonval.IsDocument(m.Data) {
		return gjson.Result{}
	}
	return gjson.GetBytes(m.Data, path)
}

// A Protocol is what carries a session.
type Protocol string

// The protocols.
const (
	WebSocket Protocol = "websocket"
	GRPC      Protocol = "grpc"
	Stdio     Protocol = "stdio"
)

// A Format is what the Content-Type of a transcript says about it.
type Format struct {
	Protocol Protocol
	// WithModel says that the server is a model, as opposed to another service.
	WithModel bool
}

const typePrefix, modelParameter = "application/x-retake-messages; protocol=", "; server=model"

// ContentType returns the type that marks a reply's body as a transcript.
func (f Format) ContentType() string {
	if f.WithModel {
		return typePrefix + string(f.Protocol) + modelParameter
	}
	return typePrefix + string(f.Protocol)
}

// FormatOf is the inverse of [Format.ContentType]. It reports false for any other type.
func FormatOf(contentType string) (Format, bool) {
	rest, ok := strings.CutPrefix(contentType, typePrefix)
	protocol, withModel := strings.CutSuffix(rest, modelParameter)
	return Format{Protocol(protocol), withModel}, ok
}

// Is reports whether contentType marks a transcript.
func Is(contentType string) bool { return strings.HasPrefix(contentType, typePrefix) }

// Threads groups the indexes of the messages with data that may continue each other's text,
// as the deltas of one reply do. Others, such as audio, may stand between those.
func Threads(messages []Message) (threads [][]int) {
	type topic struct {
		from       Side
		isText     bool
		kind, item string
	}
	places := map[topic]int{}
	for i, m := range messages {
		if !m.HasData() {
			continue
		}
		key := topic{m.From, m.IsText(), m.Get("type").Str, m.Get("item_id").Str}
		place, known := places[key]
		if !known {
			place, places[key] = len(threads), len(threads)
			threads = append(threads, nil)
		}
		threads[place] = append(threads[place], i)
	}
	return threads
}
