// Package mcphttp keeps the order of an MCP session that runs over HTTP.
//
// Each of the client's messages is a request of its own, and is recorded and matched as one.
// But a reply may go on for long, and hold what the server said because of later requests, as
// when it has asked a question. So a recorded reply notes which of the client's messages each
// of its own came after, and in replay each waits for those.
package mcphttp

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/transcript"
)

const sessionHeader = "Mcp-Session-Id"

// Sessions holds the MCP sessions of one run. The zero value is ready, and it is safe for concurrent use.
type Sessions struct {
	mu    sync.Mutex
	byKey map[key]*session
}

// A key tells sessions apart: by the server's id for one or, if it gives none, by the URL
// and the scope.
type key struct{ host, id, scope string }

// A session is what has passed between a client and a server.
type session struct {
	// began says who answered its first request. That is unknown if the server gave it no id.
	began origin
	heard []heard // the client's messages so far
	// asked holds the labels of the answers that replayed calls of the server's ask for.
	// missed holds, by label, the miss of each answer that has matched no recording.
	asked   map[string]bool
	missed  map[string]error
	changed chan struct{} // closed and replaced at each change
}

type origin int

const (
	unknown origin = iota
	fromServer
	fromRecording
)

// A heard is a message of the client's.
type heard struct {
	label string
	at    time.Time
	// recorded and live are a replayed call's bodies, as it was recorded and as it has come now.
	recorded, live []byte
}

// label names a client's message within its session: "call 2", "answer 0" or a notification's method.
func label(rpc transcript.RPC) string {
	switch {
	case rpc.IsCall():
		return callPrefix + rpc.ID
	case rpc.IsAnswer():
		return answerPrefix + rpc.ID
	}
	return rpc.Method
}

const callPrefix, answerPrefix = "call ", "answer "

// A Request is an HTTP request that may be part of an MCP session. The methods for recording,
// Sent, Answered and NoteOrder, do nothing if it is nil.
type Request struct {
	sessions *Sessions
	req      *http.Request
	key      key
	body     []byte
	rpc      transcript.RPC // zero unless it carries a message
}

// Request returns nil for a request that cannot be part of a session.
func (s *Sessions) Request(req *http.Request, scope string, body []byte) *Request {
	rpc, isRPC := transcript.ReadRPC(body)
	id := req.Header.Get(sessionHeader)
	listens := req.Method == http.MethodGet && strings.Contains(req.Header.Get("Accept"), "text/event-stream")
	if !isRPC && !listens && id == "" {
		return nil
	}
	r := &Request{sessions: s, req: req, key: key{host: req.URL.Host, id: id}, body: body, rpc: rpc}
	if id == "" {
		r.key.id = req.URL.RequestURI()
	}
	if id == "" && req.URL.RawQuery == "" { // the legacy transport has the session's id in the query
		r.key.scope = scope
	}
	return r
}

// with calls f with the session that has a key, under the lock.
func (s *Sessions) with(k key, f func(*session)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[k] == nil {
		s.start(k, unknown)
	}
	f(s.byKey[k])
}

// start begins a session afresh, as a test that is run twice does. The caller holds the lock.
func (s *Sessions) start(k key, from origin) {
	if s.byKey == nil {
		s.byKey = map[key]*session{}
	}
	s.byKey[k] = &session{began: from, asked: map[string]bool{}, missed: map[string]error{}, changed: make(chan struct{})}
}

func (s *session) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// saysMCP reports whether the request has a header that no other JSON-RPC client sends.
func (r *Request) saysMCP() bool {
	return r.req.Header.Get(sessionHeader) != "" || r.req.Header.Get("Mcp-Protocol-Version") != ""
}

// Starts reports whether the request is the first of a session.
func (r *Request) Starts() bool { return r.rpc.Method == "initialize" }

// BeginsSession reports whether a reply gives the client a session that only its server knows.
func (r *Request) BeginsSession(reply exchange.Response) bool {
	_, isLegacy := r.keyOf(eventsOf(reply.ContentType(), reply.Body))
	return isLegacy || r.Starts() && reply.Header.Get(sessionHeader) != ""
}

// noteStart begins the session that a reply gives an id, if it does.
func (r *Request) noteStart(reply http.Header, from origin) {
	if id := reply.Get(sessionHeader); id != "" && r.Starts() {
		r.sessions.mu.Lock()
		defer r.sessions.mu.Unlock()
		r.sessions.start(key{host: r.key.host, id: id}, from)
	}
}

// keyOf returns the key of the session that a reply's events belong to. It also reports whether
// that uses MCP's legacy HTTP+SSE transport, in which the first event gives the URL that the
// client sends its messages to.
func (r *Request) keyOf(events []provider.Event) (k key, isLegacy bool) {
	if len(events) == 0 || events[0].Name != "endpoint" {
		return r.key, false
	}
	endpoint, err := url.Parse(string(events[0].Data))
	if err != nil || endpoint.RawQuery == "" {
		return r.key, false
	}
	return key{host: r.key.host, id: r.req.URL.ResolveReference(endpoint).RequestURI()}, true
}

// IsForRecording reports whether the request goes on with what was replayed, of which the
// real server knows nothing.
func (r *Request) IsForRecording() (is bool) {
	r.sessions.with(r.key, func(s *session) { is = s.began == fromRecording || s.asked[label(r.rpc)] })
	return is
}

// IsForServer reports whether the request goes on with what the real server has begun.
func (r *Request) IsForServer() (is bool) {
	r.sessions.with(r.key, func(s *session) {
		is = s.began == fromServer || s.began == unknown && r.rpc.IsAnswer() && !s.asked[label(r.rpc)]
	})
	return is
}

// eventsOf splits a reply. One that is no stream is its only event.
func eventsOf(contentType string, body []byte) []provider.Event {
	if events := provider.Events(contentType, body); events != nil {
		return events
	}
	return []provider.Event{{Raw: body, Data: body}}
}

// liveID returns the id that the client has now given a replayed call.
func (h heard) liveID() string {
	rpc, _ := transcript.ReadRPC(h.live)
	return cmp.Or(rpc.ID, "null")
}
