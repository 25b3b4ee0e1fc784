package rewrite

import (
	"bytes"
	"maps"
	"slices"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/provider"
)

// A thread is the text that a client would put together from one field of many
// events, such as the content deltas of one choice.
type thread struct {
	text   []byte
	pieces []piece
	// varies is false while each piece is the same long value, such as the reply's id. No
	// client joins those.
	varies bool
}

// A piece is one event's share of a thread.
type piece struct {
	event      int
	start, end int // in the event's data
	length     int // in the thread
	quoted     bool
}

// Stream is like [Text] for the events of a body. A model writes a value a few
// characters at a time, so the rules apply to whole threads. They apply to a single
// event's text only where the thread has left it alone.
func Stream(r Rules, events []provider.Event, body []byte) []byte {
	byEvent := editsOf(r, events)
	outside := func(text []byte) []byte { return Text(r, text) }
	var changes []splice.Edit
	at := 0
	for i, e := range events {
		var raw []byte
		if byEvent[i] != nil {
			raw = e.WithData(byEvent.apply(i, e.Data))
		} else {
			raw = e.Around(outside)
		}
		if !bytes.Equal(raw, e.Raw) {
			changes = append(changes, splice.Edit{Start: at, End: at + len(e.Raw), With: string(raw)})
		}
		at += len(e.Raw)
	}
	return splice.Apply(body, changes)
}

// editsOf returns the edits that some events need, alone and as parts of threads.
func editsOf(r Rules, events []provider.Event) eventEdits {
	g := gatherer{rules: r, threads: map[string]*thread{}, byEvent: eventEdits{}}
	for i, e := range events {
		g.add(i, e.Data)
	}
	for _, t := range g.threads {
		if len(t.pieces) > 1 && t.varies {
			t.spread(edits(r, t.text, 1), g.byEvent)
		}
	}
	return g.byEvent
}

// eventEdits holds the edits to each event's data, by where they start.
type eventEdits map[int]map[int]splice.Edit

func (all eventEdits) set(event int, e splice.Edit) {
	if all[event] == nil {
		all[event] = map[int]splice.Edit{}
	}
	all[event][e.Start] = e
}

// apply returns an event's data with its edits made.
func (all eventEdits) apply(event int, data []byte) []byte {
	own := slices.Collect(maps.Values(all[event]))
	splice.Sort(own)
	return splice.Apply(data, own)
}

// verdicts holds what the rules made of each literal of the last event, in order. Most are
// the same in the next: its members' names, the reply's id and the model.
type verdicts []verdict

type verdict struct {
	name, text, edited []byte
	decided            bool
}

// edit is like [Literal.edit] for the nth literal of an event.
func (all *verdicts) edit(r Rules, l *Literal, n int) (_ []byte, decided bool) {
	if n == len(*all) {
		*all = append(*all, verdict{})
	}
	if l.Label != nil || l.Previous != nil || len(l.Path) > 1 { // then more than its name and text decides
		return l.edit(r, 1)
	}
	v := &(*all)[n]
	if !bytes.Equal(v.text, l.Text) || !bytes.Equal(v.name, l.Name()) {
		v.name, v.text = l.Name(), l.Text
		v.edited, v.decided = l.edit(r, 1)
	}
	return v.edited, v.decided
}

// A gatherer reads the events of a stream in order. It puts their threads together, and finds
// the edits that each event needs alone.
type gatherer struct {
	rules   Rules
	threads map[string]*thread // by a field's name and its event's indexes
	byEvent eventEdits

	last     pattern // of the event before
	verdicts verdicts
	// These hold nothing between events, and are kept for their memory.
	shares       []share
	indexes, key []byte
}

// A share is the text that one field of an event adds to a thread.
type share struct {
	name, text []byte
	piece
}

// add reads the data of the next event.
func (g *gatherer) add(event int, data []byte) {
	g.shares, g.indexes = g.shares[:0], g.indexes[:0]
	read := 0
	if jsonval.IsDocument(data) {
		read = g.readJSON(event, data)
	}
	if rest := data[read:]; len(rest) > 0 {
		if found := g.rules.Text(rest); len(found) > 0 {
			g.byEvent.set(event, splice.Edit{Start: read, End: len(data), With: string(splice.Apply(rest, found))})
		}
		g.shares = append(g.shares, share{text: rest, piece: piece{event: event, start: read, end: len(data), length: len(rest)}})
	}
	for _, s := range g.shares { // only now, since an index may come after the text that it places
		g.key = append(append(g.key[:0], s.name...), g.indexes...)
		t := g.threads[string(g.key)]
		if t == nil {
			t = &thread{}
			g.threads[string(g.key)] = t
		}
		t.add(s.text, s.piece)
	}
}

// readJSON finds the edits, shares and indexes in the JSON that an event's data starts with, and
// returns how much of data it has read.
func (g *gatherer) readJSON(event int, data []byte) (read int) {
	n := 0
	return g.last.read(data, func(l *Literal) {
		edited, decided := g.verdicts.edit(g.rules, l, n)
		n++
		if !bytes.Equal(edited, l.Text) {
			g.byEvent.set(event, l.replace(edited))
		}
		if l.isString && !decided && len(l.Path) > 0 {
			p := piece{event: event, start: l.start, end: l.end, length: len(l.Text), quoted: true}
			g.shares = append(g.shares, share{threadName(l), l.Text, p})
		} else if bytes.HasSuffix(l.Name(), []byte("ndex")) { // index, output_index, contentBlockIndex
			g.indexes = append(append(g.indexes, ' '), l.Text...)
		}
	})
}

// spread turns edits to the thread's text into edits to the events it came from.
func (t *thread) spread(found []splice.Edit, byEvent eventEdits) {
	offset := 0
	for _, p := range t.pieces {
		for len(found) > 0 && found[0].End <= offset {
			found = found[1:]
		}
		if len(found) > 0 && found[0].Start < offset+p.length {
			text := splice.ApplyToPiece(t.text[offset:offset+p.length], offset, found)
			if p.quoted {
				text = jsonval.Compact(string(text))
			}
			byEvent.set(p.event, splice.Edit{Start: p.start, End: p.end, With: string(text)})
		}
		offset += p.length
	}
}

// add appends an event's share. As long as each event says the same, the thread holds only
// the latest few, in case something else follows.
func (t *thread) add(text []byte, p piece) {
	const long, kept = 8, 4
	t.varies = t.varies || len(text) < long || len(t.pieces) > 0 && !bytes.Equal(text, t.text[:t.pieces[0].length])
	if !t.varies && len(t.pieces) == kept {
		t.pieces = append(slices.Delete(t.pieces, 0, 1), p)
		return
	}
	t.text, t.pieces = append(t.text, text...), append(t.pieces, p)
}
