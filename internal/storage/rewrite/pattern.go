package rewrite

import (
	"bytes"
	"slices"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// A pattern is a JSON text that has been read. The events of a stream mostly differ from the
// one before in a value or two, and holding an event against that one is much quicker than
// parsing it. The zero value fits nothing.
type pattern struct {
	text     []byte
	literals []Literal
	fitted   []Literal // room for those of the next text
}

// read is like [literals], and makes text the pattern if it is one whole value.
func (p *pattern) read(text []byte, visit func(*Literal)) (read int) {
	if p.fit(text) {
		p.text, p.literals, p.fitted = text, p.fitted, p.literals
		for i := range p.literals {
			visit(&p.literals[i])
		}
		return len(text)
	}
	p.text, p.literals = nil, p.literals[:0]
	read = literals(text, func(l *Literal) {
		kept := *l
		kept.Path = slices.Clone(l.Path)
		p.literals = append(p.literals, kept)
		visit(l)
	})
	if read == len(text) {
		p.text = text
	}
	return read
}

// fit reports whether text is the pattern with other values, and finds its literals.
func (p *pattern) fit(text []byte) bool {
	if p.text == nil {
		return false
	}
	p.fitted = p.fitted[:0]
	// The pattern agrees with text up to its offset same. From its last literal that differs, text
	// is shift bytes further on.
	same, shift := commonPrefix(p.text, text), 0
	for _, l := range p.literals {
		start, end := l.start, l.end
		switch {
		case end < same: // a number may go on, so the byte after it counts too
			l.start, l.end = start+shift, end+shift
		case start > same || len(l.Path) == 0 || givesLabel(l.Name()): // more than a value differs
			return false
		default:
			raw := leadingLiteral(text[start+shift:], l.isString)
			if !jsonval.Valid(raw) {
				return false
			}
			l.Text, l.start, l.end = unquote(raw), start+shift, start+shift+len(raw)
			shift = l.end - end
			same = end + commonPrefix(p.text[end:], text[l.end:])
		}
		if l.Previous != nil {
			l.Previous = p.fitted[len(p.fitted)-1].Text
		}
		p.fitted = append(p.fitted, l)
	}
	return same == len(p.text) && same+shift == len(text)
}

func commonPrefix(a, b []byte) (n int) {
	const stride = 16
	for n+stride <= min(len(a), len(b)) && [stride]byte(a[n:]) == [stride]byte(b[n:]) {
		n += stride
	}
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// leadingLiteral returns the string or the number that text seems to start with, or nil.
func leadingLiteral(text []byte, isString bool) []byte {
	if !isString {
		return text[:len(text)-len(bytes.TrimLeft(text, "0123456789+-.eE"))]
	}
	if !bytes.HasPrefix(text, []byte(`"`)) {
		return nil
	}
	for at := 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case '"':
			return text[:at+1]
		}
	}
	return nil
}
