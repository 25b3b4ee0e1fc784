package mcphttp

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// awaitsHeader is in a recorded reply only. Its value "2 answer 0" says that the reply's second
// message came after the client's answer to the server's call 0. "0" says that none waits.
const awaitsHeader = "Retake-Awaits"

// Sent notes that the request goes to the real server now.
func (r *Request) Sent() {
	// Nothing may wait for a ping: a timer sends it, so a replay may well be over before one is due.
	if r == nil || r.rpc == (transcript.RPC{}) || r.rpc.Method == "ping" {
		return
	}
	r.sessions.with(r.key, func(s *session) { s.heard = append(s.heard, heard{label: label(r.rpc), at: time.Now()}) })
}

// Answered notes the header of the real server's reply.
func (r *Request) Answered(reply http.Header) {
	if r != nil {
		r.noteStart(reply, fromServer)
	}
}

// NoteOrder adds [awaitsHeader] to the whole reply to a request that was sent at start, if
// it needs one.
func (r *Request) NoteOrder(reply *exchange.Response, start time.Time) {
	if r == nil || len(reply.Chunks) == 0 || reply.Header.Get("Content-Encoding") != "" {
		return
	}
	events := eventsOf(reply.ContentType(), reply.Body)
	k, _ := r.keyOf(events)
	var pending []heard
	r.sessions.with(k, func(s *session) { pending = s.heard })
	if !r.listens() {
		_, pending = splitAt(pending, start)
	}

	var awaits []string
	asked := map[string]bool{}
	chunks, end, number := reply.Chunks, 0, 0
	for _, event := range events {
		end += len(event.Raw)
		for len(chunks) > 1 && chunks[0].End < end {
			chunks = chunks[1:]
		}
		rpc, isRPC := transcript.ReadRPC(event.Data)
		if !isRPC {
			continue
		}
		number++
		var before []heard
		before, pending = splitAt(pending, start.Add(chunks[0].After))
		for _, cause := range r.causes(rpc, before, asked) {
			awaits = append(awaits, fmt.Sprint(number, " ", cause))
		}
		if rpc.IsCall() {
			asked[answerPrefix+rpc.ID] = true
		}
	}
	if len(awaits) == 0 && len(asked) > 0 {
		awaits = []string{"0"}
	}
	if len(awaits) > 0 {
		reply.Header[awaitsHeader] = awaits
	}
}

// listens reports whether the request carries no message, and only opens a stream for the server's.
func (r *Request) listens() bool { return r.req.Method == http.MethodGet }

// splitAt divides messages, which are in order, into those before a time and the rest.
func splitAt(messages []heard, at time.Time) (before, after []heard) {
	n, _ := slices.BinarySearchFunc(messages, at, func(h heard, at time.Time) int { return h.at.Compare(at) })
	return messages[:n], messages[n:]
}

// causes returns the labels of the client's messages that rpc, a message of the server's, must
// wait for. before holds what the client has sent since the server's previous message, and asked
// the answers that this reply has called for.
func (r *Request) causes(rpc transcript.RPC, before []heard, asked map[string]bool) (labels []string) {
	for i, h := range before {
		// With no session, an answer that another reply called for may be another client's.
		isAnswer := asked[h.label] || strings.HasPrefix(h.label, answerPrefix) && r.req.Header.Get(sessionHeader) != ""
		if isAnswer || r.listens() && !rpc.IsAnswer() && i == len(before)-1 {
			labels = append(labels, h.label)
		}
	}
	return labels
}
