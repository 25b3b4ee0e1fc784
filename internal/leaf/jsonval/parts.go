package jsonval

import "bytes"

// A Part is a value within a JSON text, as it is written there.
type Part struct {
	// Name is that of the member which it is, or is listed in, with its quotes.
	Name []byte
	Text []byte

	start int
}

// Members returns the members of an object, or the items of an array.
//
// It finds where each ends several times as fast as a parser would, because it checks only
// the punctuation between them. It returns nil if that punctuation is wrong. The parts
// themselves, and the members' names, may be invalid JSON.
func Members(text []byte) []Part { return divide(text, false) }

// Parts is like [Members] for an object, with the items of each array that starts with an
// object in place of that array. Those of a request to a model are its settings, its tools
// and its messages.
func Parts(text []byte) []Part { return divide(text, true) }

// ReplaceParts returns text with what with gives in place of each of its parts. With no
// parts, that is text itself.
func ReplaceParts(text []byte, parts []Part, with func(i int, p Part) []byte) []byte {
	return SpliceParts(text, parts, with).Join()
}

// Segments are a text whose bytes lie in several places.
type Segments [][]byte

// Join returns the text. It copies nothing if that is in one place already.
func (s Segments) Join() []byte {
	if len(s) == 1 {
		return s[0]
	}
	return bytes.Join(s, nil)
}

// SpliceParts is like [ReplaceParts], and copies nothing.
func SpliceParts(text []byte, parts []Part, with func(i int, p Part) []byte) Segments {
	segments, done := make(Segments, 0, 2*len(parts)+1), 0
	for i, p := range parts {
		segments = append(segments, text[done:p.start], with(i, p))
		done = p.start + len(p.Text)
	}
	return append(segments, text[done:])
}

func divide(text []byte, opensLists bool) []Part {
	const fewParts, usualSize = 8, 1 << 10
	d := divider{text: text, opensLists: opensLists, parts: make([]Part, 0, fewParts+min(len(text)/usualSize, 1<<10))}
	var ok bool
	switch {
	case d.skip('{'):
		ok = d.until('}', d.member)
	case !opensLists && d.skip('['):
		ok = d.items(nil)
	}
	d.skipSpace()
	if !ok || d.at < len(text) || len(d.parts) == 0 {
		return nil
	}
	return d.parts
}

// A divider reads a text from the left. Its methods report whether they found what they are named for.
type divider struct {
	text       []byte
	at         int
	opensLists bool
	parts      []Part
}

func (d *divider) skipSpace() {
	for d.at < len(d.text) && isSpace(d.text[d.at]) {
		d.at++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// skip passes over a mark with the space before it, or stays where it is.
func (d *divider) skip(mark byte) bool {
	start := d.at
	d.skipSpace()
	if d.at < len(d.text) && d.text[d.at] == mark {
		d.at++
		return true
	}
	d.at = start
	return false
}

// until reads the elements of an object or an array, and its closing mark.
func (d *divider) until(closing byte, element func() bool) bool {
	if d.skip(closing) {
		return true
	}
	for element() {
		if !d.skip(',') {
			return d.skip(closing)
		}
	}
	return false
}

func (d *divider) member() bool {
	if !d.skip('"') {
		return false
	}
	start := d.at - 1
	if !d.restOfString() {
		return false
	}
	name := d.text[start:d.at]
	if !d.skip(':') {
		return false
	}
	if d.opensLists && d.isAtListOfObjects() {
		return d.skip('[') && d.items(name)
	}
	return d.part(name)
}

func (d *divider) isAtListOfObjects() bool {
	ahead := divider{text: d.text, at: d.at}
	return ahead.skip('[') && ahead.skip('{')
}

func (d *divider) items(name []byte) bool {
	return d.until(']', func() bool { return d.part(name) })
}

// part reads up to the first comma, space or closing bracket that is outside any string or
// bracket of its own.
func (d *divider) part(name []byte) bool {
	d.skipSpace()
	start := d.at
	for depth := 0; d.at < len(d.text); {
		c := d.text[d.at]
		if depth == 0 && (c == ',' || c == '}' || c == ']' || isSpace(c)) {
			d.parts = append(d.parts, Part{name, d.text[start:d.at:d.at], start})
			return d.at > start
		}
		d.at++
		switch c {
		case '"':
			if !d.restOfString() {
				return false
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return false
}

// restOfString reads past the first quote that no backslash escapes.
func (d *divider) restOfString() bool {
	for {
		n := bytes.IndexByte(d.text[d.at:], '"')
		if n < 0 {
			return false
		}
		isEscaped := false
		for before := d.at + n - 1; d.text[before] == '\\'; before-- { // it stops at the quote before, if no sooner
			isEscaped = !isEscaped
		}
		d.at += n + 1
		if !isEscaped {
			return true
		}
	}
}
