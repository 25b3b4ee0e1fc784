package scrub

import (
	"bytes"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/provider"
)

// A thread is the text that a client would put together from one field of many
// events, such as the content deltas of one choice.
type thread struct {
	text   []byte
	pieces []piece
}

// A piece is one event's share of a thread.
type piece struct {
	event      int
	start, end int // in the event's data
	length     int // in the thread
	quoted     bool
}

// stream scrubs a streamed body. A model writes a key a few characters at a
// time, so secrets are first looked for in whole threads, then in each event.
func (s *Scrubber) stream(events []provider.Event, body []byte) []byte {
	threads, suspect := s.weave(events)
	edits := map[int][]splice.Edit{} // by event
	for _, t := range threads {
		t.spread(s.find(t.text, 1), edits)
	}
	if len(edits) == 0 && !suspect {
		return body
	}
	var out []byte
	for i, e := range events {
		splice.Sort(edits[i])
		if data := s.clean(splice.Apply(e.Data, edits[i]), 1); !bytes.Equal(data, e.Data) {
			out = append(out, e.WithData(data)...)
		} else {
			out = append(out, e.Around(s.Bytes)...)
		}
	}
	return out
}

// weave gathers the threads of a stream. It also reports whether any event has
// a secret of its own, so that a clean stream is read only once.
func (s *Scrubber) weave(events []provider.Event) (threads map[string]*thread, suspect bool) {
	threads = map[string]*thread{}
	var found []literal
	var index, key []byte
	for i, e := range events {
		suspect = suspect || !bytes.Equal(e.Around(s.Bytes), e.Raw)
		found, index = found[:0], index[:0]
		read := 0
		if jsonval.IsDocument(e.Data) {
			read = literals(e.Data, func(l literal) {
				suspect = suspect || !bytes.Equal(s.literal(l, 1), l.text)
				if l.isString && len(l.name) > 0 {
					found = append(found, l)
				} else if bytes.HasSuffix(l.name, []byte("ndex")) { // index, output_index, contentBlockIndex
					index = append(append(index, ' '), l.text...)
				}
			})
		}
		if rest := e.Data[read:]; len(rest) > 0 {
			suspect = suspect || len(s.find(rest, 1)) > 0
			found = append(found, literal{start: read, end: len(e.Data), text: rest})
		}
		for _, l := range found {
			key = append(append(key[:0], l.name...), index...)
			t := threads[string(key)]
			if t == nil {
				t = &thread{}
				threads[string(key)] = t
			}
			t.text = append(t.text, l.text...)
			t.pieces = append(t.pieces, piece{i, l.start, l.end, len(l.text), l.isString})
		}
	}
	return threads, suspect
}

// spread turns edits to the thread's text into edits to the events it came from.
func (t *thread) spread(edits []splice.Edit, byEvent map[int][]splice.Edit) {
	offset := 0
	for _, p := range t.pieces {
		for len(edits) > 0 && edits[0].End <= offset {
			edits = edits[1:]
		}
		if len(edits) > 0 && edits[0].Start < offset+p.length {
			text := splice.ApplyToPiece(t.text[offset:offset+p.length], offset, edits)
			if p.quoted {
				text = jsonval.Compact(string(text))
			}
			byEvent[p.event] = append(byEvent[p.event], splice.Edit{Start: p.start, End: p.end, With: string(text)})
		}
		offset += p.length
	}
}
