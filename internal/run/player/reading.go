package player

import (
	"bytes"
	"slices"
	"time"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/rewrite"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/storage/transcript"
)

// A reading compares what a client says with one recorded session.
type reading struct {
	*dialogue
	entry     store.Entry
	format    transcript.Format
	handshake exchange.Exchange // the live one
	policy    *match.Policy
	bindings  *match.Bindings
	learns    bool

	latest    time.Duration // when the last message that matched was recorded
	sound     []byte        // live audio that no recorded message has used up yet
	secret    splitSecret
	unmatched transcript.RPC // the envelope of a message that matched nothing
	eventIDs  renaming       // from the recorded ones to the live
	// results and learnt are what the comparisons have found, until the playback takes that over.
	results []*match.Result
	learnt  []match.Limited
}

func (p *Playback) read(entry store.Entry) (*reading, error) {
	messages, err := transcript.Check(entry.Response.Body)
	if err != nil {
		return nil, err
	}
	format, _ := transcript.FormatOf(entry.Response.ContentType())
	return &reading{
		dialogue: newDialogue(messages), entry: entry, format: format, handshake: p.live,
		policy: p.hit.policy, bindings: p.hit.bindings, learns: p.hit.player.opts.Learn, eventIDs: renaming{},
	}, nil
}

// A departure says how a live message differs from the nearest recorded one, which may be nil.
type departure struct {
	nearest        *turn
	audio          bool
	changes        []jsondiff.Change
	recorded, live *match.Request
}

// hear matches a message of the client's, or returns why it cannot.
func (r *reading) hear(m transcript.Message) *departure {
	expected := r.expected()
	if sound, rest, isAudio := m.Audio(); isAudio {
		return r.hearAudio(sound, rest)
	}
	switch {
	case m.Ends() && r.endsInAudio():
		return nil
	case len(r.sound) > 0 && (m.HasData() || expected != nil && expected.HasData()):
		return &departure{nearest: expected, audio: true}
	case !m.HasData() && expected != nil && expected.HasData():
		return &departure{nearest: expected}
	case m.Kind == transcript.End && expected != nil && expected.Kind == transcript.End:
		r.match(r.awaited, m)
		return nil
	case !m.HasData(): // how a client leaves decides no reply
		return nil
	}
	d := r.hearData(m)
	if d != nil {
		r.unmatched, _ = transcript.ReadRPC(m.Data)
	}
	return d
}

func (r *reading) hearData(m transcript.Message) *departure {
	if unproven := r.secret.unproven; unproven != nil {
		return r.hearPiece(m, unproven)
	}
	nearest := &departure{nearest: r.expected()}
	for i := range r.candidates(m) {
		d := r.compare(r.turns[i].Message, m)
		if d == nil {
			r.secret.add(r.turns[i].Message, m)
			r.match(i, m)
			return nil
		}
		d.nearest = &r.turns[i]
		if len(d.changes) > 0 && (len(nearest.changes) == 0 || len(d.changes) < len(nearest.changes)) {
			nearest = d
		}
	}
	return r.hearPiece(m, nearest)
}

// hearAudio compares sound as one stream, however it was cut into messages.
func (r *reading) hearAudio(sound []byte, rest transcript.Message) *departure {
	r.sound = append(r.sound, sound...)
	for t := r.expected(); t != nil; t = r.expected() {
		recorded, recordedRest, isAudio := t.Audio()
		if !isAudio {
			break
		}
		if n := min(len(recorded), len(r.sound)); !bytes.Equal(recorded[:n], r.sound[:n]) {
			return &departure{nearest: t, audio: true}
		}
		if len(recorded) > len(r.sound) {
			return nil
		}
		if d := r.compare(recordedRest, rest); d != nil {
			d.nearest = t
			return d
		}
		r.sound = r.sound[len(recorded):]
		r.match(r.awaited, rest)
	}
	// With no message of the client's left, the server ends the session, as it did in mid-stream.
	if t := r.expected(); len(r.sound) > 0 && t != nil && !r.endsInAudio() {
		return &departure{nearest: t, audio: true}
	}
	r.sound = nil
	return nil
}

// endsInAudio reports whether the client's last message is audio, and nothing but audio is
// left. An open microphone sends more or less of that before the client hangs up, and no reply
// depends on it.
func (r *reading) endsInAudio() bool {
	hasAudio := false
	for i, t := range slices.Backward(r.turns) {
		_, _, isAudio := t.Audio()
		switch {
		case i < r.next && t.From == transcript.Client && t.HasData():
			return hasAudio || isAudio
		case !t.done && t.HasData() && !isAudio:
			return false
		}
		hasAudio = hasAudio || isAudio
	}
	return hasAudio
}

func (r *reading) match(i int, live transcript.Message) {
	t := &r.turns[i]
	if !bytes.Equal(t.Data, live.Data) {
		if was, now := match.EventID(t.Message), match.EventID(live); was != "" && now != "" && was != now {
			r.eventIDs[was] = now
		}
	}
	r.latest = t.After
	r.take(i, live)
}

// compare returns nil if a live message matches a recorded one.
func (r *reading) compare(recorded, live transcript.Message) *departure {
	if recorded.Kind == live.Kind && bytes.Equal(recorded.Data, live.Data) {
		return nil
	}
	live = r.policy.Scrubber().Message(r.format, live)
	if recorded.Kind != live.Kind {
		return &departure{}
	}
	recorded = r.policy.Scrubber().Message(r.format, recorded) // the settings may have changed since
	d := &departure{recorded: r.policy.PrepareMessage(r.entry.Exchange, recorded), live: r.policy.PrepareMessage(r.handshake, live)}
	result := r.policy.Compare(d.recorded, d.live, r.bindings)
	if !result.Matches() && r.learns {
		if rules, mended := r.policy.Learn(d.recorded, d.live, r.bindings); len(rules) > 0 {
			r.learnt, result = append(r.learnt, rules...), mended
		}
	}
	d.changes = result.Changes
	if !result.Matches() {
		return d
	}
	r.results = append(r.results, result)
	return nil
}

// catchUp brings a new reading as far as a playback has come with another recording. It
// reports false unless this one would have said the same, and fits what was heard.
func (r *reading) catchUp(said, heard []transcript.Message) bool {
	renamed := renaming{}
	for i := 0; i < len(r.turns) && len(said) > 0; i++ {
		if t := &r.turns[i]; t.From == transcript.Server {
			if !match.Interchangeable(said[0], t.Message, renamed) {
				return false
			}
			t.done, said = true, said[1:]
		}
	}
	if len(said) > 0 {
		return false
	}
	// The client knows the session by the ids that it has been given.
	for i := range r.turns {
		r.turns[i].Message = renamed.apply(r.turns[i].Message)
	}
	r.advance()
	return !slices.ContainsFunc(heard, func(m transcript.Message) bool { return r.hear(m) != nil })
}

// A renaming holds new ids by the old. It is the [rewrite.Rules] that put them in JSON.
type renaming map[string]string

func (ids renaming) apply(m transcript.Message) transcript.Message {
	if len(ids) > 0 && m.IsText() {
		m.Data = rewrite.Text(ids, m.Data)
	}
	return m
}

// Literal renames a whole value. A short one may be there by chance, unless its name says that it is an id.
func (ids renaming) Literal(l *rewrite.Literal) ([]byte, bool) {
	const longEnough = 8
	isID := len(l.Text) >= longEnough || bytes.HasSuffix(bytes.ToLower(l.Name()), []byte("id"))
	if id, ok := ids[string(l.Text)]; ok && isID {
		return []byte(id), true
	}
	return l.Text, true
}

func (renaming) Text([]byte) []splice.Edit { return nil }
