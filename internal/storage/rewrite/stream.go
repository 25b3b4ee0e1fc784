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
	varies bool // its pieces are not all one long value, as the reply's id is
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
		if own := byEvent[i]; own != nil {
			raw = e.WithData(splice.Apply(e.Data, slices.SortedFunc(maps.Values(own), func(a, b splice.Edit) int { return a.Start - b.Start })))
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
	threads, byEvent := weave(r, events)
	for _, t := range threads {
		if len(t.pieces) > 1 && t.varies {
			t.spread(edits(r, t.text, 1), byEvent)
		}
	}
	return byEvent
}

// eventEdits holds the edits to each event's data, by where they start.
type eventEdits map[int]map[int]splice.Edit

func (all eventEdits) set(event int, e splice.Edit) {
	if all[event] == nil {
		all[event] = map[int]splice.Edit{}
	}
	all[event][e.Start] = e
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

// weave gathers the threads of a stream, and the edits that each event needs alone.
func weave(r Rules, events []provider.Event) (map[string]*thread, eventEdits) {
	type share struct {
		name, text []byte
		piece
	}
	threads, byEvent := map[string]*thread{}, eventEdits{}
	var shares []share
	var index, key []byte
	var previous verdicts
	var last pattern
	for i, e := range events {
		shares, index = shares[:0], index[:0]
		read := 0
		if jsonval.IsDocument(e.Data) {
			n := 0
			read = last.read(e.Data, func(l *Literal) {
				edited, decided := previous.edit(r, l, n)
				n++
				if !bytes.Equal(edited, l.Text) {
					byEvent.set(i, l.replace(edited))
				}
				if l.isString && !decided && len(l.Path) > 0 {
					shares = append(shares, share{threadName(l), l.Text, piece{i, l.start, l.end, len(l.Text), true}})
				} else if bytes.HasSuffix(l.Name(), []byte("ndex")) { // index, output_index, contentBlockIndex
					index = append(append(index, ' '), l.Text...)
				}
			})
		}
		if rest := e.Data[read:]; len(rest) > 0 {
			if found := r.Text(rest); len(found) > 0 {
				byEvent.set(i, splice.Edit{Start: read, End: len(e.Data), With: string(splice.Apply(rest, found))})
			}
			shares = append(shares, share{nil, rest, piece{i, read, len(e.Data), len(rest), false}})
		}
		for _, s := range shares {
			key = append(append(key[:0], s.name...), index...)
			t := threads[string(key)]
			if t == nil {
				t = &thread{}
				threads[string(key)] = t
			}
			t.add(s.text, s.piece)
		}
	}
	return threads, byEvent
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
