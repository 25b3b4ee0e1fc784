package session

import (
	"errors"
	"net/http"

	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// opens reports whether a hit is a session for the call, and not the refusal of one.
func (c *call) opens(hit *player.Hit) bool { return c.opening != nil && hit.IsSession() }

// beginsOpenEnded reports whether a reply begins a session in which the client has more to
// say. Many tests begin theirs alike, so that is no sign that a test is another one renamed.
func (c *call) beginsOpenEnded(reply exchange.Response) bool {
	format, isSession := transcript.FormatOf(reply.ContentType())
	if isSession {
		return format.Protocol != transcript.GRPC || len(transcript.ClientLines(reply.Body)) > 0
	}
	return c.mcp != nil && c.mcp.BeginsSession(reply)
}

// playSession stands in for the server of a two-way session.
func (t *Transport) playSession(c *call, hit *player.Hit) (*http.Response, error) {
	s := t.session
	playback, err := hit.Start(exchange.Exchange{Request: c.prepared.Request, At: c.prepared.At, Run: s.run}, s.commandDigest())
	if err != nil {
		return nil, err
	}
	// After a fault, or new replies from a model, a client may well have less to say.
	_, isFaulted := s.opts.Faults[c.number]
	playback.MayLeaveEarly, playback.IsShared = isFaulted || t.Repeat != nil, t.IsShared
	client, answer, err := c.opening.Accept(playback.Header())
	if err != nil {
		playback.Finish()
		return nil, err
	}
	c.accepted = true
	s.twoWays.start(t, client, func() {
		defer client.Close()
		t.play(c, hit, playback, client)
	})
	return answer(), nil
}

// play runs a playback to its end and, if the run records, has the take hold it too.
func (t *Transport) play(c *call, hit *player.Hit, playback *player.Playback, client *duplex.Inbox) {
	s := t.session
	opts := duplex.PlayOptions{
		Speed: s.opts.Player.Speed, Patience: s.patience(),
		Note: func(transcript.Message) { s.twoWays.messages.Add(1) },
	}
	staysInPlace := s.staysInPlace(c)
	var draft *sessionDraft
	if s.take != nil && !staysInPlace {
		draft = s.newSessionDraft(c)
		draft.Response.Status, draft.Response.Header, opts.Note = hit.Response.Status, playback.Header(), draft.note
	}
	err := duplex.Play(client, playback, opts)
	used := playback.Finish()
	switch {
	case staysInPlace:
		s.take.Keep(c.scope.Name, used)
	case draft != nil && err == nil:
		draft.save()
	}
	if len(playback.Learnt) > 0 {
		s.CountLearnt(playback.Learnt)
	}
	if miss, ok := errors.AsType[*player.Miss](err); ok {
		s.count(func(n *Tally) { n.Hits-- })
		refuseClient(client, playback.Unanswered(), t.missInSession(c, miss))
	}
}

// missInSession reports that a client has departed from its recording, and returns the error for it.
func (t *Transport) missInSession(c *call, miss *player.Miss) (err error) {
	s := t.session
	s.count(func(n *Tally) { n.InSessions++ })
	miss.InSession, miss.IsNotContinued, miss.IsPinned = true, t.Source.IsLive(), c.pinned
	if t.Repeat != nil {
		err = t.withhold(c, "its session departs from the earlier take's, and cannot go on live")
		t.fail(err)
		return err
	}
	return t.report(c.req, miss)
}

// refuseClient ends a session after a miss. A JSON-RPC client shows the error of a call, and
// not why a connection closed, so its calls are answered first.
func refuseClient(client duplex.Conn, calls []string, cause error) {
	for _, id := range calls {
		client.Send(transcript.Message{From: transcript.Server, Kind: transcript.Text, Data: transcript.RPCError(id, cause)})
	}
	client.Send(transcript.Message{From: transcript.Server, Kind: transcript.Refusal, Data: []byte(cause.Error())})
}

// injectInSession answers with a session in which the server is cut off half-way, or
// sends JSON that is not whole.
func (t *Transport) injectInSession(c *call, fault Fault, hit *player.Hit) (*http.Response, error) {
	messages, _ := transcript.Parse(hit.Response.Body) // the playback reports a damaged transcript
	if len(messages) > 0 {
		hit.Substitute(transcript.Marshal(damageSession(messages, fault)))
	}
	return t.playSession(c, hit)
}

// damageSession spoils the server's first message for [Malformed]. Otherwise it drops the
// connection after half of the server's messages. There must be at least one message.
func damageSession(messages []transcript.Message, fault Fault) []transcript.Message {
	var replies []int
	for i, m := range messages {
		if m.From == transcript.Server && m.HasData() {
			replies = append(replies, i)
		}
	}
	if fault == Malformed && len(replies) > 0 {
		m := &messages[replies[0]]
		m.Data = m.Data[:len(m.Data)/2]
		if m.Kind == transcript.Protobuf {
			m.Kind, m.Data = transcript.Binary, []byte{0x0a, 0x7f} // a field that is longer than its message
		}
		return messages
	}
	cut := 0
	if len(replies) > 0 {
		cut = replies[len(replies)/2]
	}
	return append(messages[:cut], transcript.Message{From: transcript.Server, Kind: transcript.Drop, After: messages[cut].After})
}
