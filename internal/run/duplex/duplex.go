// Package duplex carries two-way sessions: WebSockets, gRPC calls, and MCP on standard
// input and output. Each protocol is a thin adapter that turns its connections into a [Conn].
// [Relay] joins two of those while recording, and [Play] stands in for the server in replay.
package duplex

import (
	"net/http"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// A Conn is the connection to one side of a session. One goroutine may receive while
// another sends, and any may close it.
type Conn interface {
	// Receive waits for the side's next message. A connection that fails gives a drop.
	Receive() transcript.Message
	// Send passes on a message from the other side. A failure shows in Receive, after all
	// that the side has sent before it.
	Send(transcript.Message)
	// Close drops the connection. It may be called more than once.
	Close()
}

// An Opening is a client's request for a session.
type Opening interface {
	Protocol() transcript.Protocol
	// Filed returns the request that the session is stored and found under.
	Filed() *http.Request
	// Dial sends req, the client's handshake, to the real server. The reply has the header to
	// answer with. If server is nil, the server has declined, and the reply is an ordinary one.
	Dial(req *http.Request, upstream http.RoundTripper) (server Conn, reply *http.Response, err error)
	// Accept starts the session, with the header that the server gave. reply returns what the
	// client is answered, and may wait for the server's first message.
	Accept(header http.Header) (client *Inbox, reply func() *http.Response, err error)
}

// Limits bound what one session holds in memory, in bytes.
type Limits struct{ Message, Session int64 }

// OpeningOf returns the opening that req is, or nil if it is an ordinary request.
func OpeningOf(req *http.Request, limits Limits) Opening {
	switch {
	case exchange.IsWebSocket(req):
		return &webSocket{req: req, limits: limits}
	case exchange.IsGRPC(req):
		return newCall(req, limits)
	case exchange.IsStdio(req):
		return &stdio{req: req, limits: limits}
	}
	return nil
}

// filedAs returns a copy of req with a header that tells it from an ordinary request to its URL.
func filedAs(req *http.Request, protocol transcript.Protocol) *http.Request {
	filed := req.Clone(req.Context())
	filed.Header.Set("Two-Way", string(protocol))
	return filed
}

// Relay passes messages both ways until one ends the session, and then closes both sides.
// It tells note of each before passing it on, so that an answer is never noted before its
// cause. It never calls note twice at once.
func Relay(client, server Conn, note func(transcript.Message)) {
	var mu sync.Mutex
	var ended bool
	start := time.Now()
	admit := func(m transcript.Message) bool {
		mu.Lock()
		defer mu.Unlock()
		if ended {
			return false
		}
		m.After, ended = time.Since(start), m.Ends()
		note(m)
		return true
	}
	pump := func(from, to Conn) {
		for m := from.Receive(); admit(m); m = from.Receive() {
			to.Send(m)
			if m.Ends() {
				to.Close()
				from.Close()
				return
			}
		}
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(client, server) })
	pump(server, client)
	pumps.Wait()
}

// dropped returns the message for a connection that has failed. The cause is for the log,
// and is not recorded.
func dropped(from transcript.Side, cause error) transcript.Message {
	return transcript.Message{From: from, Kind: transcript.Drop, Data: []byte(cause.Error())}
}

// refused returns retake's own ending of a session.
func refused(from transcript.Side, cause error) transcript.Message {
	return transcript.Message{From: from, Kind: transcript.Refusal, Data: []byte(cause.Error())}
}
