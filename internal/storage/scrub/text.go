package scrub

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/rewrite"
)

// rules are a scrubber as package rewrite uses it.
type rules struct{ *Scrubber }

// A place is where a named value stands.
type place int

const (
	inField place = iota // of JSON, XML or a form
	inQuery
	inProse // an assignment in free text, such as source code
)

// Literal implements [rewrite.Rules].
func (r rules) Literal(l *rewrite.Literal) ([]byte, bool) {
	if len(l.Path) == 0 || len(l.Text) < minRandom && !r.service && len(r.fields) == 0 {
		return nil, false
	}
	name := l.Name()
	if bytes.EqualFold(name, []byte("value")) { // it is named by its label, or by what holds it
		if l.Label != nil {
			name = l.Label
		} else if len(l.Path) > 1 {
			name = l.Path[len(l.Path)-2]
		}
	}
	return r.field(name, l.Text, inField)
}

// field returns the stand-in for a value, if its name makes it a secret.
func (s *Scrubber) field(name, value []byte, at place) (standIn []byte, isSecret bool) {
	if !s.isNamedSecret(name, value, at) {
		return nil, false
	}
	if cleaned := s.Bytes(value); HoldsStandIn(cleaned) && !s.fields[string(fold(nil, name))] { // "Bearer KEY" keeps its scheme
		return cleaned, true
	}
	return []byte(s.standIn(s.learn(string(value), "the field "+strconv.Quote(string(name))))), true
}

func (s *Scrubber) isNamedSecret(name, value []byte, at place) bool {
	level := levelOf(name)
	listed := len(s.fields) > 0 && s.fields[string(fold(make([]byte, 0, 64), name))]
	if at == inQuery && isSignature(name) {
		level = credential
	}
	switch {
	case level == ordinary && !listed, len(value) == 0, s.keep[string(value)], IsStandIn(string(value)), bytes.Contains(value, []byte("${")): // a template names its secret
		return false
	case at != inProse && (listed || s.service && (level == password || level == credential && !isPlainWord(string(value)))):
		return true
	case !MachineMade(value):
		return false
	case level == possible && at != inQuery && !listed:
		// Under "key" alone there are mostly the ids of records, which are often hex.
		return !bytes.HasSuffix(bytes.ToLower(name), []byte("key")) || isKeyLike(value)
	}
	return true
}

// minRandom is the length under which nothing counts as machine-made.
const minRandom = 12

// MachineMade reports whether value is one token that no person would have typed.
func MachineMade(value []byte) bool {
	return len(value) >= minRandom && run(value, token|punctuation) == len(value) && !HoldsStandIn(value) &&
		!bytes.Contains(value, []byte("://")) && (run(value, digits|dots|dashes) < len(value) || run(value, digits) > 20) && random.Looks(value)
}

// isKeyLike reports whether a machine-made value is too long and too mixed for a
// UUID, a hash or a path.
func isKeyLike(value []byte) bool {
	return len(value) >= 24 && run(value, word) == len(value) && run(value, hexDigits|dashes) < len(value) && random.Evidence(value) > 25 &&
		bytes.Count(value, []byte("-")) < 4
}

// isPlainWord reports whether value is a word or a number, such as "postgres" or "8080".
func isPlainWord(value string) bool {
	rest := []byte(value[min(1, len(value)):])
	isWord := !slices.ContainsFunc(rest, func(c byte) bool { return !isLower(c) }) || !slices.ContainsFunc(rest, func(c byte) bool { return !isUpper(c) })
	return isWord && run([]byte(value), letters) == len(value) && !random.Looks([]byte(value)) || run([]byte(value), digits|dots) == len(value) && len(value) <= 20
}

// A class is a set of characters.
type class uint8

const (
	digits class = 1 << iota
	hexLetters
	otherLetters
	dashes // - and _
	dots
	slashes     // the rest of base64: + and /
	escapes     // base64's padding, and the rest of URL escapes
	punctuation // what else generated passwords hold

	hexDigits = digits | hexLetters
	letters   = hexLetters | otherLetters
	word      = digits | letters | dashes
	token     = word | dots | slashes | escapes
)

var classes = func() (table [256]class) {
	for class, chars := range map[class]string{
		digits: "0123456789", hexLetters: "ABCDEFabcdef", otherLetters: "GHIJKLMNOPQRSTUVWXYZghijklmnopqrstuvwxyz",
		dashes: "-_", dots: ".", slashes: "+/", escapes: "=%~", punctuation: "!#$*@^|:",
	} {
		for _, c := range chars {
			table[c] = class
		}
	}
	return table
}()

// run returns the length of the characters of a class that text starts with.
func run(text []byte, chars class) int {
	for i, c := range text {
		if classes[c]&chars == 0 {
			return i
		}
	}
	return len(text)
}

// TokenLength returns the length of the token that text starts with, less any full stop
// that ends its sentence.
func TokenLength(text []byte) int { return len(bytes.TrimRight(text[:run(text, token)], ".")) }

// Text implements [rewrite.Rules].
func (r rules) Text(text []byte) []splice.Edit {
	if len(text) < minKnown {
		return nil
	}
	found := r.findKnown(nil, text)
	for at := 0; at < len(text); {
		n := run(text[at:], word)
		if n == 0 {
			at++
			continue
		}
		e, ok := r.secretAt(text, at, at+n)
		if !ok && at > 0 { // in `\nsk-…` and `%20sk-…`, an escape runs into the key
			if text[at-1] == '\\' && n > 1 {
				e, ok = r.secretAt(text, at+1, at+n)
			} else if text[at-1] == '%' && n > 2 {
				e, ok = r.secretAt(text, at+2, at+n)
			}
		}
		if ok && e.With != "" {
			found = append(found, e)
		}
		at = max(at+n, e.End)
	}
	if len(found) > 0 {
		return disjoint(outsideStandIns(found, text))
	}
	return r.findInBase64(text)
}

// disjoint sorts edits, and joins those that overlap. The one that starts first, or is
// longer, gives the replacement.
func disjoint(edits []splice.Edit) []splice.Edit {
	slices.SortStableFunc(edits, func(a, b splice.Edit) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	joined := edits[:0]
	for _, e := range edits {
		if last := len(joined) - 1; last >= 0 && e.Start < joined[last].End {
			joined[last].End = max(joined[last].End, e.End)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// outsideStandIns drops the edits that lie within a stand-in, which may hold the name
// of a variable or a token's claims.
func outsideStandIns(edits []splice.Edit, text []byte) []splice.Edit {
	spans := FindStandIns(string(text))
	return slices.DeleteFunc(edits, func(e splice.Edit) bool {
		i, _ := slices.BinarySearchFunc(spans, e.End, func(s Span, end int) int { return s.End - end })
		return i < len(spans) && spans[i].Start <= e.Start
	})
}

// secretAt returns the edit for the secret that the word text[from:to] opens or
// announces. For a value that is kept, the edit has no replacement.
func (s *Scrubber) secretAt(text []byte, from, to int) (_ splice.Edit, ok bool) {
	name, rest := text[from:to], text[to:]
	if len(name) < minRandom && (len(rest) < 2 || rest[0] == ' ' && rest[1] != '=' && rest[1] != ':' && len(name) != len("Bearer") && name[0] != '-') {
		return splice.Edit{}, false // an ordinary word
	}
	start, end, why := publishedAt(text, from, to)
	if start == end {
		start, end, why = s.namedAt(text, from, to)
	}
	if start == end {
		return splice.Edit{}, false
	}
	if value := text[start:end]; !s.keep[string(value)] && !HoldsStandIn(value) {
		return splice.Edit{Start: start, End: end, With: s.standIn(s.learn(string(value), why))}, true
	}
	return splice.Edit{End: end}, true
}

// namedAt returns where the secret stands that the word text[from:to] announces, as in
// `Bearer KEY`, `api_key = "KEY"`, `<Token>KEY</Token>` and `://user:KEY@`.
func (s *Scrubber) namedAt(text []byte, from, to int) (start, end int, why string) {
	name, rest := text[from:to], text[to:]
	if len(rest) < 2 {
		return 0, 0, ""
	}
	opened := bytes.TrimRight(text[max(0, from-16):from], "abcdefghijklmnopqrstuvwxyz0123456789:") // past a namespace
	switch {
	case rest[0] == ' ' && string(name) == "Bearer":
		name, start = []byte("authorization"), to+1
	case rest[0] == ':' && bytes.HasSuffix(text[:from], []byte("://")):
		if n := TokenLength(rest[1:]); bytes.HasPrefix(rest[1+n:], []byte("@")) {
			name, start = []byte("password"), to+1
		}
	case (rest[0] == '>' || rest[0] == ' ') && bytes.HasSuffix(opened, []byte("<")):
		head := rest[:min(len(rest), 256)]
		if n := bytes.IndexByte(head, '>'); n >= 0 {
			content, after, _ := bytes.Cut(rest[n+1:], []byte("<"))
			if value := bytes.TrimSpace(content); bytes.HasPrefix(after, []byte("/")) && s.isNamedSecret(name, value, inField) {
				start = to + n + 1 + bytes.Index(content, value)
				return start, start + len(value), "the element <" + string(name) + ">"
			}
		}
	default:
		gap := len(rest) - len(bytes.TrimLeft(rest, `\"' :=>`))
		if bytes.ContainsAny(rest[:gap], ":=") {
			start = to + gap
		}
	}
	if start == 0 || !mayBeCredential(name) && len(s.fields) == 0 && !bytes.Contains(name, []byte("ig")) {
		return 0, 0, ""
	}
	if from > 0 && bytes.ContainsAny(text[from-1:from], "?&;") && IsCredentialParameter(string(name)) {
		name = []byte("credential") // in a link's query, "key" and "sig" are enough
	}
	// The start of a value decides, so that a chain of assignments is not read to its
	// end once for each link.
	head := text[start:min(start+256, len(text))]
	n := TokenLength(head)
	if isCall := n < len(head) && head[n] == '('; isCall || !s.isNamedSecret(name, head[:n], inProse) {
		return 0, 0, ""
	}
	return start, start + TokenLength(text[start:]), "a value after " + strconv.Quote(string(text[from:to]))
}

// Suspect reports each machine-made value that stands just after a credential word, as
// in "the token is 9fKq2LmZx81Vb0RtAa7Hh3Jd". The rules let such a value pass.
func (s *Scrubber) Suspect(text []byte, report func(word string, offset int)) {
	const reach = 16 // bytes between the word and the value
	var last []byte
	lastEnd := 0
	for at := 0; at < len(text); at++ {
		value := text[at : at+run(text[at:], word)]
		switch {
		case last != nil && at-lastEnd <= reach && MachineMade(value) && isKeyLike(value) && !s.keep[string(value)] &&
			!bytes.ContainsAny(text[lastEnd:at], ",{}[]\n.") && !bytes.HasPrefix(value, []byte("eyJ")):
			report(string(last), at)
		case levelOf(value) != ordinary && !HoldsStandIn(value):
			last, lastEnd = value, at+len(value)
		}
		at += len(value)
	}
}
