package session

import (
	"errors"
	"net/http"
	"slices"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// opens reports whether a hit is a session for the call, and not the refusal of one.
func (c *call) opens(hit *player.Hit) bool { return c.opening != nil && hit.IsSession() }

// playSession stands in for the server of a two-way session.
func (t *Transport) playSession(c *call, hit *player.Hit) (*http.Response, error) {
	s := t.session
	playback, err := hit.Start(exchange.Exchange{Request: c.prepared.Request, At: c.prepared.At, Run: s.run}, s.commandDigest())
	if err != nil {
		return nil, err
	}
	// After a fault, or new replies from a model, a client may well have less to say.
	_, isFaulted := s.opts.Faults[c.number]
	playback.MayLeaveEarly = isFaulted || t.Repeat != nil
	client, answer, err := c.opening.Accept(playback.Header())
	if err != nil {
		playback.Finish()
		return nil, err
	}
	c.accepted = true
	t.talk(func() {
		defer client.Close()
		t.play(c, hit, playback, client)
	}, client)
	return answer(), nil
}

// play runs a playback to its end and, if the run records, has the take hold it too.
func (t *Transport) play(c *call, hit *player.Hit, playback *player.Playback, client *duplex.Inbox) {
	s := t.session
	opts := duplex.PlayOptions{
		Speed: s.opts.Player.Speed, Patience: s.patience(), Activity: s.activity,
		Note: func(transcript.Message) { s.messages.Add(1) },
	}
	staysInPlace := s.inPlace && !c.borrowed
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
		refuseClient(client, playback.Unanswered(), t.missInSession(c, miss))
	}
}

// missInSession reports that a client has departed from its recording, and returns the error for it.
func (t *Transport) missInSession(c *call, miss *player.Miss) (err error) {
	s := t.session
	s.count(func(n *Tally) { n.Hits, n.InSessions = n.Hits-1, n.InSessions+1 })
	if t.Repeat != nil {
		err = t.withhold(c, "its session departs from the earlier take's, and cannot go on live: "+miss.Cause.Error())
		t.fail(err)
		return err
	}
	if t.Source == ReplayOrLive {
		miss.Explanation += "\n" + notContinued
	}
	return t.report(c.req, miss)
}

// notContinued explains a miss in a run that would record what it lacks.
const notContinued = "  The server has not seen the part that was replayed, so nothing was sent to it, and the recording is unchanged."

// refuseClient ends a session after a miss. A JSON-RPC client shows the error of a call, and
// not why a connection closed, so its calls are answered first.
func refuseClient(client duplex.Conn, calls []string, cause error) {
	for _, id := range calls {
		client.Send(transcript.Message{From: transcript.Server, Kind: transcript.Text, Data: rpcError(id, cause)})
	}
	client.Send(transcript.Message{From: transcript.Server, Kind: transcript.Refusal, Data: []byte(cause.Error())})
}

// rpcError returns the answer that fails the call with an id, which is JSON.
func rpcError(id string, cause error) []byte {
	const internalError = -32603
	failure := jsonval.Compact(map[string]any{"code": internalError, "message": "retake: " + cause.Error()})
	return []byte(`{"jsonrpc":"2.0","id":` + id + `,"error":` + string(failure) + `}`)
}

// injectInSession answers with a session in which the server is cut off half-way, or
// sends JSON that is not whole.
func (t *Transport) injectInSession(c *call, fault Fault, hit *player.Hit) (*http.Response, error) {
	messages, _ := transcript.Parse(hit.Response.Body) // the playback reports a damaged one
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
	} else if len(messages) > 0 {
		cut := 0
		if len(replies) > 0 {
			cut = replies[len(replies)/2]
		}
		messages = append(slices.Clip(messages[:cut]), transcript.Message{From: transcript.Server, Kind: transcript.Drop, After: messages[cut].After})
	}
	if len(messages) > 0 {
		hit.Substitute(transcript.Marshal(messages))
	}
	return t.playSession(c, hit)
}
