package scrub

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
)

// maxNesting is how many levels of JSON inside a JSON string are read as JSON.
const maxNesting = 4

// clean edits text until nothing is left to edit, since a replacement can put
// the two halves of another secret side by side.
func (s *Scrubber) clean(text []byte, nesting int) []byte {
	for {
		edits := s.find(text, nesting)
		if len(edits) == 0 {
			return text
		}
		text = splice.Apply(text, edits)
	}
}

// find returns the edits that text needs, in order and not overlapping. As far
// as text is JSON, they leave it JSON.
func (s *Scrubber) find(text []byte, nesting int) (edits []splice.Edit) {
	read := 0
	if nesting < maxNesting && jsonval.IsDocument(text) {
		read = literals(text, func(l literal) {
			if clean := s.literal(l, nesting); !bytes.Equal(clean, l.text) {
				edits = append(edits, l.replace(clean))
			}
		})
	}
	rest := text[read:]
	if len(rest) < minLength {
		return edits
	}
	free := s.findShapes(s.findLearnt(nil, rest), rest)
	splice.Sort(free)
	for _, e := range free {
		e.Start, e.End = e.Start+read, e.End+read
		if last := len(edits) - 1; last >= 0 && e.Start < edits[last].End {
			edits[last].End = max(edits[last].End, e.End)
		} else {
			edits = append(edits, e)
		}
	}
	return edits
}

// literal returns the scrubbed text of a JSON literal.
func (s *Scrubber) literal(l literal, nesting int) []byte {
	if len(l.text) > 0 && len(l.name) > 0 && s.isField(l.name, false) {
		s.notice(l.text)
		return []byte(Marker)
	}
	// A step's output may be a whole stream, with a key split across its events.
	if nesting == 0 && (bytes.HasPrefix(l.text, []byte("data:")) || bytes.HasPrefix(l.text, []byte("event:"))) && bytes.IndexByte(l.text, '\n') > 0 {
		return s.Body("", l.text)
	}
	return s.clean(l.text, nesting+1)
}

// A literal is a string or number in a JSON text: a value, or a member's name.
type literal struct {
	start, end int
	text       []byte // unquoted
	name       []byte // of the member whose value it is, if any
	isString   bool
}

func (l literal) replace(text []byte) splice.Edit {
	return splice.Edit{Start: l.start, End: l.end, With: string(jsonval.Compact(string(text)))}
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// literals visits the literals of the JSON value that text starts with, and
// returns how much of text it has read. A value that is cut short is read as
// far as it goes.
func literals(text []byte, visit func(literal)) (read int) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var name []byte
	for read == 0 || dec.StackDepth() > 0 {
		kind := dec.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := dec.ReadToken(); err != nil {
				break
			}
			name, read = nil, int(dec.InputOffset())
			continue
		}
		raw, err := dec.ReadValue()
		if err != nil {
			break
		}
		read = int(dec.InputOffset())
		l := literal{start: read - len(raw), end: read, name: name, isString: kind == '"'}
		switch l.text = text[l.start:l.end]; {
		case l.isString && bytes.IndexByte(raw, '\\') >= 0:
			l.text, _ = jsontext.AppendUnquote(nil, l.text) // its only error is invalid UTF-8, which it mends
		case l.isString:
			l.text = l.text[1 : len(l.text)-1]
		}
		visit(l)
		if container, n := dec.StackIndex(dec.StackDepth()); container == '{' && n%2 == 1 {
			name = l.text
		} else {
			name = nil
		}
	}
	return read
}
