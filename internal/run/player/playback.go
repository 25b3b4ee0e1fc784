package player

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/storage/transcript"
)

// A Playback is the replay of one two-way session. One goroutine uses it at a time.
//
// Sessions with equal handshakes are served in the order they were recorded. But clients that
// run at once may connect in another order, and only their messages tell them apart. So a
// playback moves to another of those recordings if that fits all that has been said so far.
type Playback struct {
	*reading
	hit  *Hit
	live exchange.Exchange // the handshake
	// Learnt holds the rules that the client's messages needed, and that the settings lack.
	Learnt []match.Limited
	// MayLeaveEarly makes it no miss if the client ends before it has sent all that was recorded.
	MayLeaveEarly bool
	// IsShared, if set, reports whether several tests use the session. Then the client may end
	// without the messages of those that did not run.
	IsShared func() bool

	count atomic.Int64 // of the client's messages that have matched
	// heard and said are what has passed, if there are other recordings to move to.
	heard, said []transcript.Message
	// claim is the recording that the playback has used up. The round's lock guards it.
	claim store.Entry
}

// IsSession reports whether the hit is the recording of a two-way session.
func (h *Hit) IsSession() bool { return transcript.Is(h.Response.ContentType()) }

// Substitute gives the hit another transcript, as for a fault.
func (h *Hit) Substitute(body []byte) { h.Response.Body, h.alike = body, nil }

// Start begins the replay of a session. Of the recordings that its handshake fits, it
// prefers one made by the same command. The error is a [*Miss].
func (h *Hit) Start(live exchange.Exchange, command string) (*Playback, error) {
	p := &Playback{hit: h, live: live, claim: h.Entry}
	entry := h.Entry
	h.round.mu.Lock()
	for _, other := range h.alike {
		if entry.Command() != command && other.Command() == command && !h.round.served.has(other.File, other.Index) && p.trade(other) {
			entry = other
		}
	}
	h.round.playing[p] = true
	h.round.mu.Unlock()

	var err error
	if p.reading, err = p.read(entry); err != nil {
		p.Finish()
		return nil, p.miss(&store.DamagedError{Path: h.player.folder.Path(entry.File), Err: err}, "")
	}
	return p, nil
}

// Header returns that of the recorded reply to the handshake, as the live run should get it.
func (p *Playback) Header() http.Header {
	header := p.hit.policy.Follow(exchange.Response{Header: p.entry.Response.Header}, p.hit.bindings).Header.Clone()
	header.Del("Content-Type")
	return header
}

// Finish ends the playback, and returns the recording that it has used.
func (p *Playback) Finish() store.Entry {
	h := p.hit
	h.round.mu.Lock()
	delete(h.round.playing, p)
	used := p.claim
	h.round.mu.Unlock()
	if p.reading != nil {
		used = p.entry
	}
	h.player.use(used)
	return used
}

// trade gives up the playback's claim for that to another recording. That must be free, or be
// held by a playback that has come no further, which then gets this one's. The caller holds
// the round's lock.
func (p *Playback) trade(wanted store.Entry) bool {
	round := p.hit.round
	switch {
	case p.hit.peeked || isSame(p.claim, wanted):
		return true
	case !round.served.has(wanted.File, wanted.Index):
		round.served.add(wanted)
		round.served[p.claim.File][p.claim.Index] = false
		p.claim = wanted
		return true
	}
	for other := range round.playing {
		if isSame(other.claim, wanted) && !other.hit.peeked && other.count.Load() <= p.count.Load() {
			other.claim, p.claim = p.claim, wanted
			return true
		}
	}
	return p.hit.player.opts.Repeat
}

// isDisplaced reports whether another playback has traded for the recording that this one reads.
func (p *Playback) isDisplaced() bool {
	p.hit.round.mu.Lock()
	defer p.hit.round.mu.Unlock()
	return !isSame(p.claim, p.entry) && !p.hit.peeked && !p.hit.player.opts.Repeat
}

func isSame(a, b store.Entry) bool { return a.File == b.File && a.Index == b.Index }

// Release returns the server's messages that have become due.
func (p *Playback) Release() []transcript.Message {
	due := p.release()
	messages := make([]transcript.Message, len(due))
	for n, i := range due {
		messages[n] = p.eventIDs.apply(p.message(i))
		if len(p.hit.alike) > 1 {
			p.said = append(p.said, p.turns[i].Message)
		}
	}
	p.hit.policy.FollowMessages(messages, p.hit.bindings)
	return messages
}

// Hear takes the client's next message, and returns when its like was recorded. If it has
// none, the error is a [*Miss].
func (p *Playback) Hear(m transcript.Message) (time.Duration, error) {
	if m.Kind == transcript.Refusal {
		return 0, p.miss(errors.New(string(m.Data)), "")
	}
	if t := p.expected(); !m.HasData() && t != nil && t.HasData() {
		switch {
		case p.MayLeaveEarly:
			p.abandon(transcript.Drop)
			return 0, nil
		case p.isDoneSharing(m):
			p.abandon(transcript.Close)
			return 0, nil
		}
	}
	m = p.hit.policy.Scrubber().Readable(p.format, m)
	m.After = time.Since(p.live.At)
	if len(p.hit.alike) > 1 {
		p.heard = append(p.heard, m)
	}
	departure := p.hear(m)
	switch {
	case departure == nil && !p.isDisplaced(), p.move():
	case departure == nil:
		return 0, p.miss(errors.New("each recording that fits its messages has been used by another session"), "")
	default:
		return 0, p.explain(m, departure)
	}
	p.count.Add(1)
	for _, result := range p.results {
		p.hit.bindings.Add(result)
	}
	p.Learnt = match.Merge(p.Learnt, p.learnt...)
	p.results, p.learnt = nil, nil
	return p.latest, nil
}

// isDoneSharing reports whether a client's ending leaves a shared session, with nothing owed to it.
func (p *Playback) isDoneSharing(ending transcript.Message) bool {
	leaves := ending.Ends() || p.format.Protocol == transcript.Stdio // a gRPC client still awaits its result
	return leaves && p.IsShared != nil && p.IsShared() && len(p.Unanswered()) == 0 && p.secret.unproven == nil
}

// move goes over to another recording that fits, and reports whether there is one.
func (p *Playback) move() bool {
	for _, entry := range p.hit.alike {
		if isSame(entry, p.entry) {
			continue
		}
		other, err := p.read(entry)
		if err != nil || !other.catchUp(p.said, p.heard) {
			continue
		}
		p.hit.round.mu.Lock()
		traded := p.trade(entry)
		p.hit.round.mu.Unlock()
		if traded {
			p.reading = other
			return true
		}
	}
	return false
}

// Pause returns how long the recorded client took over the message that is awaited.
func (p *Playback) Pause() time.Duration { return p.pause() }

// Stalled returns the [*Miss] for a client that has been silent for so long.
func (p *Playback) Stalled(wait time.Duration) error {
	const advice = "; if it is only slow, raise patience in retake.yaml"
	silence := fmt.Sprintf("the client has been silent for %v", wait.Round(100*time.Millisecond))
	if t := p.expected(); t != nil && !t.Ends() {
		return p.miss(errors.New(silence+", and has not sent the next message that was recorded"+advice), p.sides(t, nil))
	}
	return p.miss(errors.New(silence+", and seems to wait for a message that was never recorded"+advice), p.sides(p.expected(), nil))
}

// explain returns the miss for a message that fits no recording.
func (p *Playback) explain(m transcript.Message, d *departure) *Miss {
	which := fmt.Sprintf("the client's message %d", p.count.Load()+1)
	switch {
	case !m.HasData():
		return p.miss(errors.New("the client ended before it had sent all that was recorded"), p.sides(d.nearest, &m))
	case d.audio:
		return p.miss(errors.New(which+" has other audio than was recorded"), p.sides(d.nearest, &m))
	case d.nearest == nil || !d.nearest.HasData():
		return p.miss(errors.New(which+" was never recorded"), p.sides(d.nearest, &m))
	case len(d.changes) == 0:
		return p.miss(errors.New(which+" differs from the recording"), p.sides(d.nearest, &m))
	}
	report := jsondiff.Report(d.changes)
	if advice := p.hit.policy.Advice(d.recorded, d.live, p.hit.bindings, d.changes); advice != "" {
		report += "\n  rule:    " + advice
	}
	comesLater := func(t turn) bool { return !t.done && t.From == transcript.Client && bytes.Equal(t.Data, m.Data) }
	if slices.ContainsFunc(p.turns, comesLater) {
		return p.miss(errors.New(which+" was recorded later, so one has been skipped"), report)
	}
	return p.miss(errors.New(which+" differs from the recording"), report)
}

// sides lays out the recorded message and the live one. Either may be nil.
func (p *Playback) sides(recorded *turn, live *transcript.Message) string {
	was, now := "(no more messages)", "(nothing)"
	if recorded != nil {
		was = recorded.Summary()
	}
	if live != nil {
		now = p.hit.policy.Scrubber().Message(p.format, *live).Summary() // a secret that was cut short would not be found
	}
	return "    recorded: " + was + "\n    now:      " + now
}

func (p *Playback) miss(cause error, report string) *Miss {
	m := p.hit.player.Refuse(exchange.Scope{Name: p.hit.scope}, p.hit.live, cause)
	if report != "" {
		m.Explanation = "  nearest: " + m.folder.Path(p.entry.File) + "\n" + report
	}
	return m
}

// Unanswered returns the ids of the client's JSON-RPC calls that have had no answer.
func (p *Playback) Unanswered() []string {
	var ids []string
	for _, t := range p.turns {
		if t.done && t.From == transcript.Client && t.rpc != nil && t.rpc.IsCall() && t.rpc.answer > 0 && !p.turns[t.rpc.answer].done {
			live, _ := transcript.ReadRPC(t.rpc.live)
			ids = append(ids, cmp.Or(live.ID, t.rpc.ID))
		}
	}
	if p.unmatched.IsCall() {
		ids = append(ids, p.unmatched.ID)
	}
	return ids
}
