// Package rewrite edits the text that a body carries, wherever a client would read it:
// in JSON strings, in JSON inside those, and split across the events of a stream. The
// body stays valid, and every byte that is not edited stays as it was.
package rewrite

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/provider"
)

// Rules say what to edit.
type Rules interface {
	// Text returns the edits for plain text, sorted and not overlapping.
	Text(text []byte) []splice.Edit
	// Literal decides a JSON string or number as a whole. If it reports false, the
	// literal is read as text.
	Literal(l *Literal) (text []byte, decided bool)
}

// A Literal is a string or number in a JSON text: a value, or a member's name.
type Literal struct {
	// Text is its content, unquoted.
	Text []byte
	// Path holds the names of the members that it stands in, the innermost last. It is
	// empty for a member's name.
	Path [][]byte
	// Label is the value of an earlier member of its object that is called "name" or "key",
	// as in {"name": "API_KEY", "value": "…"}. For a "value", it may also be the next member.
	Label []byte
	// Previous is the literal just before it in an array, as in ["X-Api-Key", "…"].
	Previous []byte
	// Arrays is how many arrays it stands in.
	Arrays int

	start, end int
	isString   bool
}

// Name returns the name of the member that l is the value of, or is listed in.
func (l *Literal) Name() []byte {
	if len(l.Path) == 0 {
		return nil
	}
	return l.Path[len(l.Path)-1]
}

// maxNesting is how many levels of JSON inside a JSON string are read as JSON.
const maxNesting = 4

// Text returns text with the rules applied once. It returns text itself if none applies.
func Text(r Rules, text []byte) []byte { return splice.Apply(text, Edits(r, text)) }

// Edits returns the edits that [Text] would make.
func Edits(r Rules, text []byte) []splice.Edit { return edits(r, text, 0) }

func edits(r Rules, text []byte, nesting int) (found []splice.Edit) {
	read := 0
	if nesting < maxNesting && jsonval.IsDocument(text) {
		read = literals(text, func(l *Literal) {
			if edited, _ := l.edit(r, nesting); !bytes.Equal(edited, l.Text) {
				found = append(found, l.replace(edited))
			}
		})
	}
	for _, e := range r.Text(text[read:]) {
		found = append(found, splice.Edit{Start: e.Start + read, End: e.End + read, With: e.With})
	}
	return found
}

// edit returns the literal's new text, and whether the rules decided it as a whole.
func (l *Literal) edit(r Rules, nesting int) (_ []byte, decided bool) {
	if text, decided := r.Literal(l); decided {
		return text, true
	}
	if nesting == 0 && isStream(l.Text) { // a step's output may be a whole one
		return Stream(r, provider.Events("", l.Text), l.Text), false
	}
	return splice.Apply(l.Text, edits(r, l.Text, nesting+1)), false
}

// isStream reports whether text is server-sent events, as opposed to a data: URL.
func isStream(text []byte) bool {
	opensEvent := bytes.HasPrefix(text, []byte("data:")) || bytes.HasPrefix(text, []byte("event:"))
	return opensEvent && (bytes.IndexByte(text, '\n') > 0 || bytes.IndexByte(text, '\r') > 0)
}

func (l *Literal) replace(text []byte) splice.Edit {
	if !l.isString && len(text) > 0 && text[0]-'0' <= 9 && jsonval.Valid(text) { // a number stays one if it can
		return splice.Edit{Start: l.start, End: l.end, With: string(text)}
	}
	return splice.Edit{Start: l.start, End: l.end, With: string(jsonval.Compact(string(text)))}
}

// A reader holds what reading one JSON text needs, so that it can be used again.
type reader struct {
	jsontext.Decoder
	buffer  bytes.Buffer
	literal Literal
	path    [][]byte // the latest name in each object that is open
	labels  [][]byte // the labels of the objects around the innermost
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// literals visits the literals of the JSON value that text starts with, and returns how
// much of text it has read. A value that is cut short is read as far as it goes. The
// literal is valid only during the visit.
func literals(text []byte, visit func(*Literal)) (read int) {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.buffer, r.path, r.labels = *bytes.NewBuffer(text), r.path[:0], r.labels[:0]
	r.Reset(&r.buffer, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var label, previous []byte
	for read == 0 || r.StackDepth() > 0 {
		kind := r.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := r.ReadToken(); err != nil {
				break
			}
			read, previous = int(r.InputOffset()), nil
			switch kind {
			case '{':
				r.path, r.labels = append(r.path, nil), append(r.labels, label)
				label = nil
			case '}':
				outer := len(r.path) - 1
				label = r.labels[outer]
				r.path, r.labels = r.path[:outer], r.labels[:outer]
			}
			continue
		}
		raw, err := r.ReadValue()
		if err != nil {
			break
		}
		read = int(r.InputOffset())
		l := &r.literal
		*l = Literal{Arrays: r.StackDepth() - len(r.path), start: read - len(raw), end: read, isString: kind == '"'}
		l.Text = unquote(text[l.start:l.end])
		container, n := r.StackIndex(r.StackDepth())
		if container == '[' {
			l.Previous, previous = previous, l.Text
		}
		if container == '{' && n%2 == 1 {
			r.path[len(r.path)-1] = l.Text
		} else {
			l.Path, l.Label = r.path, label
			switch name := l.Name(); {
			case givesLabel(name):
				label = l.Text
			case label == nil && l.isString && bytes.EqualFold(name, []byte("value")):
				l.Label = labelAhead(text[read:])
			}
		}
		visit(l)
	}
	return read
}

var labelMember = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*,\s*"(?i:name|key)"\s*:\s*"([^"\\]*)"`)
})

// labelAhead returns the value of the member that rest goes on with, if that is a label.
func labelAhead(rest []byte) []byte {
	const reach = 200
	if member := labelMember().FindSubmatch(rest[:min(len(rest), reach)]); member != nil {
		return member[1]
	}
	return nil
}

// givesLabel reports whether the value of a member is the [Literal.Label] of those after it.
func givesLabel(name []byte) bool {
	return bytes.EqualFold(name, []byte("name")) || bytes.EqualFold(name, []byte("key"))
}

func unquote(raw []byte) []byte {
	switch {
	case raw[0] != '"':
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // its only error is invalid UTF-8, which it mends
	return text
}
