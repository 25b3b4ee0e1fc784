package scrub

import (
	"bytes"

	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/rewrite"
)

// Suspect reports each machine-made value that stands just after a credential word, as
// in "the token is 9fKq2LmZx81Vb0RtAa7Hh3Jd". The rules let such a value pass.
func (s *Scrubber) Suspect(text []byte, report func(word string, offset int)) {
	const reach = 24 // bytes between the word and the value
	var name, previous []byte
	nameEnd := 0
	for at := 0; at < len(text); at++ {
		value := text[at : at+countLeading(text[at:], wordChars)]
		if len(value) == 0 {
			continue
		}
		switch {
		case name != nil && at-nameEnd <= reach && isSuspect(name, text[nameEnd:at], value) && !s.isKept(text, at, at+len(value)):
			report(string(name), at)
		case levelOf(value) == ordinary || !isAlnum(value[len(value)-1]) || random.Looks(value): // no credential word
		case isBareName(value) && ordinaryKinds.has(string(fold(nil, previous))): // as in "page token"
		default:
			name, nameEnd = value, at+len(value)
		}
		previous = value
		at += len(value)
	}
}

// isSuspect judges a value by the credential word before it, and by what stands between.
func isSuspect(name, gap, value []byte) bool {
	isApart := bytes.ContainsAny(gap, ",{}[]\n./") || bytes.Contains(gap, []byte(`\n`))
	if isApart || !MachineMade(value) || isIdentifier(value) || bytes.HasPrefix(value, []byte("eyJ")) {
		return false
	}
	words := bytes.Trim(gap, " :='\"`*\\")
	switch {
	case len(words) == 0 && bytes.ContainsAny(gap, ":="): // the rules have judged this assignment
		return false
	case string(words) == "is" && (levelOf(name) > possible || bytes.EqualFold(name, []byte("token"))):
		return random.Looks(value)
	}
	return isKeyLike(value) && !isObjectID(value)
}

// isObjectID reports whether value starts as the ids of most APIs do: req_…, msg_…, call_….
func isObjectID(value []byte) bool {
	prefix, _, found := bytes.Cut(value, []byte("_"))
	return found && wordSet(" req msg call toolu resp run file thread user org proj ").has(string(prefix))
}

// SuspectInStream is like [Scrubber.Suspect] for the text that a stream's events spell out.
func (s *Scrubber) SuspectInStream(contentType string, body []byte, report func(word string)) {
	rewrite.Stream(suspicion{s, report}, provider.Events(contentType, body), body)
}

// suspicion is [rewrite.Rules] that only read.
type suspicion struct {
	scrubber *Scrubber
	report   func(word string)
}

func (suspicion) Literal(*rewrite.Literal) ([]byte, bool) { return nil, false }

func (s suspicion) Text(text []byte) []splice.Edit {
	s.scrubber.Suspect(text, func(word string, _ int) { s.report(word) })
	return nil
}
