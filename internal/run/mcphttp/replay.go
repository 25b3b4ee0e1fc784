package mcphttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/transcript"
)

// A Replay is the recording that answers a request.
type Replay struct {
	// Recorded is the body of the recorded request, and Reply is what the client is to get.
	Recorded []byte
	Reply    exchange.Response
	Patience duplex.Patience
	// Stalled is told if the client waits for a reply that waits for the client. It returns
	// the error that the client is given.
	Stalled func(cause error) error
}

// Missed notes that the request has no recording. If it is an answer, the calls that wait for
// it fail with cause.
func (r *Request) Missed(cause error) {
	if r.rpc.IsAnswer() {
		r.sessions.with(r.key, func(s *session) {
			s.missed[label(r.rpc)] = cause
			s.signal()
		})
	}
}

// Replayed notes that the request has matched a recording, and makes each message in res,
// which plays that, wait for its turn.
func (r *Request) Replayed(res *http.Response, replay Replay) {
	res.Header.Del(awaitsHeader)
	r.noteStart(res.Header, fromRecording)
	events := eventsOf(replay.Reply.ContentType(), replay.Reply.Body)
	k, isLegacy := r.keyOf(events)
	body := &orderedBody{Request: r, Replay: replay, played: res.Body, come: map[string]heard{}}
	body.pending = r.turnsOf(events, replay.Reply.Header[awaitsHeader], isLegacy)
	recorded, _ := transcript.ReadRPC(replay.Recorded)

	r.sessions.with(k, func(*session) {
		if isLegacy {
			r.sessions.start(k, fromRecording)
		}
		s := r.sessions.byKey[k] // start may have replaced it
		body.session = s
		if !r.listens() {
			body.seen = len(s.heard)
		}
		// Other JSON-RPC services have no sessions, and their calls would only fill the memory.
		if r.rpc != (transcript.RPC{}) && (s.began != unknown || len(s.asked) > 0 || r.saysMCP()) {
			s.heard = append(s.heard, heard{label: label(recorded), recorded: replay.Recorded, live: r.body})
			s.signal()
		}
		for _, t := range body.pending {
			if t.rpc.IsCall() {
				s.asked[answerPrefix+t.rpc.ID] = true
				delete(s.missed, answerPrefix+t.rpc.ID)
			}
		}
	})
	if slices.ContainsFunc(body.pending, func(t turn) bool { return len(t.awaits) > 0 }) {
		body.ctx, body.cancel = context.WithCancel(r.req.Context())
		res.Header.Del("Content-Length") // an error may take an answer's place
		res.Body, res.ContentLength = body, -1
	}
}

// A turn is one event of a reply.
type turn struct {
	provider.Event
	rpc    transcript.RPC
	awaits []string
	end    int // where it ends in the reply
}

// turnsOf gives each event what it waits for. A recording with no [awaitsHeader] may predate
// that header, so there a message waits for the answer to the call before it.
func (r *Request) turnsOf(events []provider.Event, header []string, isLegacy bool) []turn {
	awaits := map[string][]string{}
	for _, value := range header {
		number, cause, _ := strings.Cut(value, " ")
		awaits[number] = append(awaits[number], cause)
	}
	turns := make([]turn, len(events))
	end, number := 0, 0
	for i, event := range events {
		end += len(event.Raw)
		rpc, isRPC := transcript.ReadRPC(event.Data)
		turns[i] = turn{Event: event, rpc: rpc, end: end}
		if !isRPC {
			continue
		}
		number++
		turns[i].awaits = awaits[strconv.Itoa(number)]
		if isLegacy && rpc.IsAnswer() {
			turns[i].awaits = append(turns[i].awaits, callPrefix+rpc.ID)
		}
		if header == nil && rpc.IsCall() && r.saysMCP() {
			awaits[strconv.Itoa(number+1)] = []string{answerPrefix + rpc.ID}
		}
	}
	return turns
}

// An orderedBody gives out each event of a reply once what it waits for has come.
type orderedBody struct {
	*Request
	Replay
	session *session
	ctx     context.Context
	cancel  context.CancelFunc
	// played gives the reply's bytes when they are due, and then ends as that did.
	played io.ReadCloser
	offset int

	pending []turn
	ready   []byte
	come    map[string]heard // by label
	seen    int              // how many of the session's messages are in come
	failed  bool             // the request's own call has been answered with an error
}

func (b *orderedBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 {
		switch {
		case b.failed:
			return 0, io.EOF
		case len(b.pending) == 0:
			return b.played.Read(p)
		}
		if err := b.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

func (b *orderedBody) Close() error {
	b.cancel()
	return b.played.Close()
}

// advance makes an event ready, or waits until the session changes. If the client is owed an
// answer that can never become due, it gets an error in its place.
func (b *orderedBody) advance() error {
	changed, cause := b.catchUp()
	if i := b.due(); i >= 0 {
		return b.release(i, b.addressed(b.pending[i]))
	}
	wait := func(limit <-chan time.Time) bool {
		select {
		case <-changed:
		case <-b.ctx.Done():
		case <-limit:
			return false
		}
		return true
	}
	owed := slices.IndexFunc(b.pending, b.isOwed)
	switch {
	case owed < 0: // the client waits for nothing here
		wait(nil)
		return context.Cause(b.ctx)
	case cause != nil: // an answer has missed, so its call fails at once
	case b.Patience.Await(b.pause(), func(d time.Duration) bool { return wait(time.After(d)) }):
		return context.Cause(b.ctx)
	default:
		cause = b.Stalled(fmt.Errorf("the rest of its reply was recorded after the client's %s, which has not come; if the client is only slow, raise patience in retake.yaml",
			b.lacks(b.pending[0])))
	}
	t, id := b.pending[owed], b.rpc.ID
	if b.listens() {
		id = b.come[callPrefix+t.rpc.ID].liveID()
	}
	b.failed = !b.listens()
	return b.release(owed, transcript.RPCError(id, cause))
}

// pause returns how long the recorded client may have taken over an answer.
func (b *orderedBody) pause() time.Duration {
	if b.listens() {
		return 0
	}
	return b.Reply.Duration
}

// catchUp takes note of the client's latest messages. If an event waits for an answer that has
// matched no recording, it returns that miss.
func (b *orderedBody) catchUp() (changed <-chan struct{}, missed error) {
	b.sessions.mu.Lock()
	defer b.sessions.mu.Unlock()
	for _, h := range b.session.heard[b.seen:] {
		b.come[h.label] = h
	}
	b.seen = len(b.session.heard)
	for label, cause := range b.session.missed {
		if slices.ContainsFunc(b.pending, func(t turn) bool { return slices.Contains(t.awaits, label) }) {
			missed = cause
		}
	}
	return b.session.changed, missed
}

// lacks returns the label of a message that an event still waits for, or "".
func (b *orderedBody) lacks(t turn) string {
	for _, label := range t.awaits {
		if _, hasCome := b.come[label]; !hasCome {
			return label
		}
	}
	return ""
}

// due returns the index of the event to send next, or -1. Calls are independent, so nothing
// waits behind the answer to one that has not been made.
func (b *orderedBody) due() int {
	for i, t := range b.pending {
		switch {
		case b.lacks(t) == "" && (i == 0 || t.rpc.IsAnswer()):
			return i
		case t.rpc != (transcript.RPC{}) && (!t.rpc.IsAnswer() || b.isOwed(t)):
			return -1
		}
	}
	return -1
}

// isOwed reports whether an event answers a call that the client has made.
func (b *orderedBody) isOwed(t turn) bool {
	_, hasCome := b.come[callPrefix+t.rpc.ID]
	return t.rpc.IsAnswer() && (hasCome || !b.listens())
}

// addressed returns an event's data. On a GET stream, an answer gets the id that the live
// client gave its call, since another request carried that call.
func (b *orderedBody) addressed(t turn) []byte {
	if !b.listens() {
		return t.Data
	}
	call := b.come[callPrefix+t.rpc.ID]
	return match.Readdress(call.recorded, call.live, "", t.Data)
}

// release makes an event ready with some data, once it is time for it.
func (b *orderedBody) release(i int, data []byte) error {
	t := b.pending[i]
	if i == 0 {
		b.pending = b.pending[1:]
	} else {
		b.pending = slices.Delete(b.pending, i, i+1)
	}
	switch {
	case slices.Equal(data, t.Data):
		b.ready = t.Raw
	case len(t.Data) == len(t.Raw): // the reply is no stream
		b.ready = data
	default:
		b.ready = t.WithData(data)
	}
	n, err := io.CopyN(io.Discard, b.played, int64(max(0, t.end-b.offset)))
	b.offset += int(n)
	return err
}
