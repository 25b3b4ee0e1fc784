package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

// recordSession opens a two-way session with the real server, and relays it. The take
// gets it when it ends.
func (t *Transport) recordSession(c *call) (*http.Response, error) {
	s := t.session
	req, _, err := t.withRealTokens(c.req, nil)
	// Only the filed request shows a key in a WebSocket's subprotocols as a credential.
	if err == nil && req == c.req && scrub.OffersStandIn(c.opening.Filed()) {
		err = fmt.Errorf("%s was %w", s.describe(req), ErrStandIn)
	}
	if err == nil {
		err = t.allowLive(req)
	}
	if err != nil {
		return nil, err
	}
	s.take.Sweep() // the handshake may have shown that something already written is a credential
	draft := s.newSessionDraft(c)
	ctx, abort := context.WithCancel(context.WithoutCancel(req.Context()))
	unwatch := context.AfterFunc(req.Context(), abort)
	server, reply, err := c.opening.Dial(s.outbound(ctx, req), s.opts.Upstream)
	if server == nil { // the handshake has failed, which is recorded as any request's failure is
		return t.recordFrom(c, answered{reply, err})
	}
	unwatch()
	t.noteCall(c, nil)
	draft.Response.Status, draft.Response.Header = reply.StatusCode, reply.Header.Clone()
	client, answer, err := c.opening.Accept(reply.Header)
	if err != nil {
		server.Close()
		abort()
		return nil, err
	}
	c.accepted = true
	s.twoWays.start(t, client, func() {
		defer abort()
		duplex.Relay(client, server, draft.note)
		if draft.last.Kind == transcript.Drop && draft.last.From == transcript.Server {
			s.Warn("%s: the connection to the server was lost: %s", s.describe(req), draft.last.Data)
		}
		draft.save()
	})
	return answer(), nil
}

// answered is an upstream whose one reply has come already.
type answered struct {
	reply *http.Response
	err   error
}

func (a answered) RoundTrip(*http.Request) (*http.Response, error) { return a.reply, a.err }

// A sessionDraft is the copy of a two-way session that the take will get.
type sessionDraft struct {
	exchange.Exchange
	session *Session
	call    *call
	format  transcript.Format
	last    transcript.Message
	// clientEnded says that the client has sent its last message.
	clientEnded bool
	lost        error // why the session cannot be saved, or nil
}

func (s *Session) newSessionDraft(c *call) *sessionDraft {
	return &sessionDraft{Exchange: exchange.Exchange{At: s.arrival(), Run: s.run}, session: s, call: c, format: formatOf(c)}
}

// note adds a message from either side.
func (d *sessionDraft) note(m transcript.Message) {
	d.session.twoWays.messages.Add(1)
	d.last, d.clientEnded = m, d.clientEnded || m.Kind == transcript.End
	switch limit := d.session.limits().Session; {
	case d.lost != nil:
	case m.Kind == transcript.Refusal:
		d.lost = errors.New(string(m.Data))
	case int64(len(d.Response.Body)+len(m.Data)) > limit:
		d.Response.Body = nil
		d.lost = fmt.Errorf("the session is larger than the limit of %s, which is %d times max_body; raise that in retake.yaml, or leave its host out with --pass",
			humanize.IBytes(uint64(limit)), sessionBodies)
	default:
		d.Response.Body = transcript.Append(d.Response.Body, d.session.Scrubber().Readable(d.format, m))
	}
}

// save gives the session to the take, which keeps its errors and reports them when it ends.
func (d *sessionDraft) save() {
	take, c := d.session.take, d.call
	if d.lost != nil {
		_ = take.Lose(c.scope.Name, c.request.Sent, d.lost)
		return
	}
	d.Response.Header.Set("Content-Type", d.format.ContentType())
	d.Response.Duration = d.last.After
	if d.hasFailed() {
		d.Response.End, d.Response.Error = exchange.Broken, "the server "+strings.TrimSuffix(strings.TrimPrefix(d.last.Summary(), "("), ")")
	}
	_ = take.AddCaptured(c.scope, c.request, d.Exchange)
}

// hasFailed reports whether the server ended the session in a way that says nothing about
// what the client asked. Such a session does not replace one that went well.
func (d *sessionDraft) hasFailed() bool {
	switch m := d.last; {
	case m.From != transcript.Server:
		return false
	case m.Kind == transcript.Drop:
		return true
	case d.format.Protocol == transcript.GRPC:
		return duplex.IsPassingFailure(m.Code)
	case d.format.Protocol == transcript.Stdio:
		return m.Code != 0 && !d.clientEnded
	default: // a policy's violation, an internal error, a restart, overload, a bad gateway
		return slices.Contains([]int{1008, 1011, 1012, 1013, 1014}, m.Code)
	}
}
