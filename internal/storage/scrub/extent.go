package scrub

import (
	"bytes"
	"slices"
	"strconv"
)

// A candidate is the text after a credential's name in prose or code. It may start with a
// secret, but nothing says where that ends.
type candidate struct {
	name  []byte
	level level
	head  []byte // the start of the text, past any quote and scheme
	quote byte   // the quote that opens it, or 0
}

// valueAt returns the value that starts at text[start], past any quote and scheme, if its
// name makes it a secret. The label is the name as the text has it.
func (s *Scrubber) valueAt(text []byte, start int, name, label []byte) sighting {
	c := candidate{name: name, level: levelOf(name)}
	if c.level == ordinary && !s.isListed(name) {
		return sighting{}
	}
	if n := quoteLength(text[start:]); n > 0 {
		start += n
		c.quote = text[start-1]
	}
	start += schemeLength(text[start:])
	c.head = firstBytes(text[start:], longestHead)

	if n := s.argumentLength(c, text); n > 0 {
		return sighting{start: start, end: start + n, why: "the argument " + strconv.Quote(string(label))}
	}
	n := s.secretLength(c, text[:start])
	if n == 0 {
		return sighting{}
	}
	if n >= longestHead-2 { // it may go on past the head
		n = max(n, TokenLength(text[start:]))
	}
	at := inProse
	if c.isInLink() {
		at = inQuery
	}
	mayBeID := isAmong(name, string(label), linkParameter) && s.mayBeID(label, text[start:start+n], at)
	return sighting{start: start, end: start + n, why: "a value after " + strconv.Quote(string(label)), mayBeID: mayBeID}
}

func (c candidate) isInLink() bool { return string(c.name) == linkParameter }

// argumentLength returns the length of the password that c starts with, if the text around it
// is a GraphQL request such as mutation { login(password: "x") }. Otherwise it returns 0.
func (s *Scrubber) argumentLength(c candidate, text []byte) int {
	if c.quote == 0 || !s.service || c.level != password || !isGraphQL(text) {
		return 0
	}
	value, _, isClosed := bytes.Cut(c.head, []byte(`"`))
	if !isClosed || !s.isNamedSecret(c.name, value, inField) {
		return 0
	}
	return len(value)
}

// secretLength returns the length of the secret that c starts with, or 0. before is the text
// that leads up to c.
func (s *Scrubber) secretLength(c candidate, before []byte) int {
	const longestOperator = 4
	const shortestCutKey = 16 // what is left of a key that is cut short, and is still a secret
	operator := lastBytes(before, countTrailing(lastBytes(before, longestOperator), escapes|punctuation|syntax))
	// After NAME= as a shell has it, and in a link, a bare word is the value itself and no variable.
	isLiteral := c.quote != 0 || bytes.HasPrefix(operator, []byte("=")) && (c.isInLink() || !slices.ContainsFunc(c.name, isLower))
	mayBeMinified := !isLiteral && bytes.ContainsAny(operator, ":=") // as in password:a.b(c),d
	if c.level >= credential && !c.isInLink() && !mayBeMinified {
		if n := generatedLength(c.head, c.quote); n > 0 {
			return n
		}
	}
	at := inProse
	if isLiteral && c.level >= credential {
		at = inLiteral
	}
	for _, n := range c.lengths() {
		value, rest := c.head[:n], c.head[n:]
		if !MachineMade(value) && (at != inLiteral || !mayBeMachineMade(value, sureOdds)) {
			continue
		}
		isCall := c.quote == 0 && len(rest) > 0 && (rest[0] == '(' || rest[0] == '[')
		isName := isCall || (!isLiteral || bytes.IndexByte(value, '.') > 0) && isIdentifier(value)
		trailsOff := n < shortestCutKey && bytes.HasPrefix(rest, []byte("...")) // as an example does
		if !isName && !trailsOff && s.isNamedSecret(c.name, value, at) {
			return n
		}
	}
	return 0
}

// lengths returns where the value may end, the likeliest first: at its closing quote, and then
// before or after its punctuation. A password is likelier to hold that than a key is.
func (c candidate) lengths() (lengths []int) {
	n := countLeading(c.head, unbroken)
	isClosed := c.quote != 0 && n < len(c.head) && (isQuote(c.head[n]) || c.head[n] == '\\')
	if isClosed && !bytes.ContainsAny(c.head[:n], "={") {
		lengths = append(lengths, n)
	}
	short, long := TokenLength(c.head), len(bytes.TrimRight(c.head[:countLeading(c.head, tokenChars|punctuation)], ".:"))
	if c.level == password {
		return slices.Compact(append(lengths, long, short))
	}
	return slices.Compact(append(lengths, short, long))
}

// quoteLength returns the length of the opening quote that text starts with, which may be
// escaped, or that of Python's bytes.
func quoteLength(text []byte) int {
	const reach = 8
	opening := firstBytes(text, reach)
	if len(opening) > 1 && opening[0] == 'b' && (opening[1] == '"' || opening[1] == '\'') {
		return 2
	}
	return len(opening) - len(bytes.TrimLeft(opening, "\\\"'`"))
}

// isGraphQL reports whether text is an operation, whose arguments are a request's fields.
func isGraphQL(text []byte) bool {
	text = bytes.TrimSpace(text)
	keyword := string(text[:countLeading(firstBytes(text, len("mutation")+1), alnum)])
	return (keyword == "mutation" || keyword == "query") && bytes.HasSuffix(text, []byte("}"))
}
