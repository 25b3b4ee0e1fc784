package player

import (
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

// A splitSecret follows a secret that may span several of a client's messages. The recording
// has the stand-in at the end of the first, and lacks the other pieces. So none of them
// matches by itself, and they are compared together.
type splitSecret struct {
	// recorded and live are the messages since one that holds a stand-in.
	recorded, live []transcript.Message
	// unproven is how the first of them differs, until the secret's last piece has come.
	unproven *departure
}

// mostPieces is how many messages one secret may span.
const mostPieces = 256

// add notes a message of the client's that has matched a recorded one.
func (s *splitSecret) add(recorded, live transcript.Message) {
	mayStart := scrub.HoldsStandIn(recorded.Data)
	if mayStart || len(s.live) >= mostPieces {
		s.recorded, s.live = nil, nil
	}
	if mayStart || len(s.live) > 0 {
		s.recorded, s.live = append(s.recorded, recorded), append(s.live, live)
	}
}

// hearPiece takes a message that matches nothing if it is a piece of a secret. Otherwise it
// returns d.
func (r *reading) hearPiece(m transcript.Message, d *departure) *departure {
	t, s := r.expected(), &r.secret
	if t == nil || t.Kind != m.Kind {
		return d
	}
	s.recorded, s.live = append(s.recorded, t.Message), append(s.live, m)
	switch {
	case r.areOneText(s.recorded, s.live):
		s.unproven = nil
	case r.mayBeUnfinished(m):
		s.unproven = d
	default:
		return d
	}
	r.match(r.awaited, m)
	return nil
}

// areOneText reports whether live messages, scrubbed together, differ from the recorded ones
// only in where a stand-in is cut.
func (r *reading) areOneText(recorded, live []transcript.Message) bool {
	var was, now strings.Builder
	for i, m := range r.policy.Scrubber().Messages(r.format, live) {
		d := r.compare(recorded[i], m)
		if d == nil {
			continue
		}
		old, updated, isText := changedText(d.changes)
		if !isText {
			return false
		}
		was.WriteString(old)
		now.WriteString(updated)
	}
	return was.Len()+now.Len() == 0 || scrub.HoldsStandIn([]byte(was.String())) && scrub.Bare(was.String()) == scrub.Bare(r.policy.Scrubber().Text(now.String()))
}

// mayBeUnfinished reports whether a message differs from the awaited one only by the start or
// the middle of a secret, which the client's next message would go on with.
func (r *reading) mayBeUnfinished(m transcript.Message) bool {
	rest := r.turns[r.awaited+1:]
	next := slices.IndexFunc(rest, func(t turn) bool { return t.From == transcript.Client })
	d := r.compare(r.expected().Message, m)
	if next < 0 || !rest[next].HasData() || d == nil {
		return false
	}
	was, piece, fits := changedText(d.changes)
	spans := scrub.FindStandIns(was)
	switch {
	case !fits:
	case len(spans) > 0 && spans[len(spans)-1].End == len(was):
		piece, fits = strings.CutPrefix(piece, was[:spans[len(spans)-1].Start])
	default:
		fits = was == "" && r.secret.unproven != nil
	}
	return fits && !strings.ContainsAny(piece, " \n")
}

// changedText returns both sides of the only change, if that is of a text.
func changedText(changes []jsondiff.Change) (was, now string, ok bool) {
	if len(changes) != 1 {
		return "", "", false
	}
	was, wasText := changes[0].Old.(string)
	now, nowText := changes[0].New.(string)
	return was, now, wasText && nowText
}
