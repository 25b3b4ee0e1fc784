package conversation

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/similar"
	"github.com/retake/retake/internal/storage/provider"
)

// A gist is the hash of what a conversation has said so far. It counts only what a client
// is sure to send back as it came.
type gist [sha256.Size]byte

func (g gist) then(m provider.Message) gist {
	text := fmt.Appendf(g[:], "%s %q", m.Role, strings.Join(strings.Fields(m.Text), ""))
	for _, c := range m.Calls {
		text = append(append(text, c.Name...), jsonval.Compact(ValueOf(c.Arguments))...)
	}
	if m.Role != provider.Assistant {
		text = fmt.Append(text, m.Results, m.Attachments)
	}
	return sha256.Sum256(text)
}

// A point is a place in a conversation.
type point struct{ system, turns gist }

// A question is all of a request but its settings.
type question struct {
	url, model, follows, thread string
	system, turns               *provider.History
}

// A linker finds the earlier exchange that each call to a model repeats or carries on.
type linker struct {
	gists map[*provider.History]gist
	// These hold exchanges by how far their conversation had come: with the request, with
	// the reply, and with the reply under any system prompt.
	asked    map[point]*Exchange
	answered map[point][]*Exchange
	byTurns  map[gist][]*Exchange

	byID, byThread map[string]*Exchange
	byQuestion     map[question][]*Exchange
}

// link numbers the exchanges of an attempt or a scope, and links their turns.
func link(exchanges []*Exchange) {
	l := linker{
		gists: map[*provider.History]gist{}, asked: map[point]*Exchange{}, answered: map[point][]*Exchange{}, byTurns: map[gist][]*Exchange{},
		byID: map[string]*Exchange{}, byThread: map[string]*Exchange{}, byQuestion: map[question][]*Exchange{},
	}
	for i, e := range exchanges {
		e.Number = i + 1
		if e.Turn != nil {
			l.place(e)
			l.remember(e)
		}
	}
}

func (l *linker) gist(h *provider.History) gist {
	g, known := l.gists[h]
	if !known && h != nil {
		g = l.gist(h.Earlier).then(h.Message)
		l.gists[h] = g
	}
	return g
}

func questionOf(e *Exchange) question {
	r := e.Turn.Request
	return question{e.URL, r.Model, r.Follows, r.Thread, r.System, r.Turns}
}

// recent returns the last few of some exchanges, which bounds the search among them.
func recent(exchanges []*Exchange) []*Exchange { return exchanges[max(0, len(exchanges)-32):] }

// place links a turn to the earlier one that it continues or repeats.
func (l *linker) place(e *Exchange) {
	t := e.Turn
	t.previous, t.Shown = l.previous(t.Request)
	if t.previous != nil {
		t.Continues = t.previous.Number
	}
	for _, same := range recent(l.byQuestion[questionOf(e)]) {
		// In a thread, the same words after another reply are another question.
		if slices.Equal(same.Turn.Request.Settings, t.Request.Settings) && (t.Request.Thread == "" || same.Turn.previous == t.previous) {
			t.Repeats = same.Number
			return
		}
	}
	t.showsSystem = t.previous == nil || l.gist(t.previous.Turn.Request.System) != l.gist(t.Request.System)
}

// previous returns the exchange that accounts for the most turns of a request, and how many.
func (l *linker) previous(r provider.Request) (*Exchange, int) {
	switch {
	case r.Follows != "":
		return l.byID[r.Follows], 0
	case r.Thread != "":
		return l.byThread[r.Thread], 0
	}
	system := l.gist(r.System)
	for h := range r.Turns.Backward() {
		if h.Role != provider.Assistant {
			continue
		}
		if same := l.answered[point{system, l.gist(h)}]; same != nil {
			return likeliest(recent(same), h.Message, nil), h.Len()
		}
		// The client has reworded the reply.
		if earlier := l.asked[point{system, l.gist(h.Earlier)}]; earlier != nil {
			return earlier, h.Len() - 1
		}
		// The system prompt has changed: it tells the time, or another agent has taken over.
		if others := l.byTurns[l.gist(h)]; others != nil {
			return likeliest(recent(others), h.Message, r.System), h.Len()
		}
	}
	return nil, 0
}

// likeliest chooses among exchanges that came to the same reply. The ids of its calls
// decide, then the system prompt if one is given, and then the latest wins.
func likeliest(candidates []*Exchange, reply provider.Message, system *provider.History) (best *Exchange) {
	if len(candidates) == 1 {
		return candidates[0]
	}
	words, highest := wordsOf(system), 0.0
	for _, e := range candidates {
		score := 0.0
		if calls := e.Turn.Reply.Calls; len(calls) > 0 && calls[0].ID == reply.Calls[0].ID {
			score = 2
		}
		if system != nil {
			score += words.Likeness(wordsOf(e.Turn.Request.System))
		}
		if score >= highest {
			best, highest = e, score
		}
	}
	return best
}

func wordsOf(h *provider.History) similar.Set[string] {
	var words []string
	for at := range h.Backward() {
		words = append(words, strings.Fields(at.Text)...)
	}
	return similar.NewSet(words)
}

// remember lets later turns be linked to this one.
func (l *linker) remember(e *Exchange) {
	t := e.Turn
	if t.Repeats == 0 {
		l.byQuestion[questionOf(e)] = append(l.byQuestion[questionOf(e)], e)
	}
	l.byID[t.Reply.ID] = e
	if e.Error == "" {
		l.byThread[t.Request.Thread] = e
	}
	at := point{l.gist(t.Request.System), l.gist(t.Request.Turns)}
	l.asked[at] = e
	at.turns = at.turns.then(t.Reply.Message())
	l.answered[at] = append(l.answered[at], e)
	l.byTurns[at.turns] = append(l.byTurns[at.turns], e)
}
