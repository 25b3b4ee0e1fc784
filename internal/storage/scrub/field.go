package scrub

import (
	"bytes"
	"strconv"

	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/storage/rewrite"
)

// A place is where a named value stands.
type place int

const (
	inField place = iota // of JSON, XML or a form
	inQuery
	inHeader
	inProse   // an assignment in free text, such as source code
	inLiteral // such an assignment, of a value in quotes or after NAME=
)

// Literal implements [rewrite.Rules].
func (r rules) Literal(l *rewrite.Literal) ([]byte, bool) {
	if len(l.Text) >= minRandom && levelOf(l.Previous) >= credential && isSurelyRandom(l.Text) { // ["X-Api-Key", …]
		return r.field(l.Previous, l.Text, inField)
	}
	anyLengthCounts := r.service || len(r.fields) > 0
	if len(l.Path) == 0 || len(l.Text) < minRandom && !anyLengthCounts {
		return nil, false
	}
	name := l.Name()
	var parent []byte
	if len(l.Path) > 1 {
		parent = l.Path[len(l.Path)-2]
	}
	switch {
	case isCookieName(name) && !r.isListed(name):
		return r.cookies("Cookie: ", l.Text)
	case isCookieName(parent) && isValueName(name): // {"cookies": [{"name": "sid", "value": …}]}
		return r.cookies("Cookie: "+string(l.Label)+"=", l.Text)
	case isCookieName(parent) && isSessionCookie(string(name)) && MachineMade(l.Text): // {"cookies": {"sid": …}}
		return r.cookies("Cookie: "+string(name)+"=", l.Text)
	case isValueName(name):
		if standIn, ok := r.field(l.Label, l.Text, inField); ok {
			return standIn, true
		}
		if standIn, ok := r.field(parent, l.Text, inField); ok {
			return standIn, true
		}
	case isAmong(name, "data", "plaintext", "raw") && levelOf(parent) >= credential: // {"secret": {"data": …}}
		if standIn, ok := r.field(parent, l.Text, inField); ok {
			return standIn, true
		}
	case isBareName(name) && !r.isListed(name) && ordinaryKinds.has(string(fold(nil, parent))): // {"next": {"token": …}}
		return nil, false
	}
	return r.field(name, l.Text, inField)
}

// cookies cleans text as the end of a header's line, which starts with lead.
func (s *Scrubber) cookies(lead string, text []byte) (clean []byte, decided bool) {
	return bytes.CutPrefix(s.Bytes(append([]byte(lead), text...)), []byte(lead))
}

// field returns the stand-in for a value, if its name makes it a secret.
func (s *Scrubber) field(name, value []byte, at place) (standIn []byte, isSecret bool) {
	if !s.isNamedSecret(name, value, at) {
		if n := schemeLength(value); n > 0 && s.isNamedSecret(name, value[n:], inProse) { // "Basic KEY" keeps its scheme
			standIn, _ = s.field(name, value[n:], inProse)
			return append(value[:n:n], standIn...), true
		}
		return nil, false
	}
	// The value may hold a known secret, whose own stand-in says more, as by naming its variable.
	// That will do if nothing else in the value looks random.
	cleaned := s.Bytes(value)
	mustGoWhole := s.isListed(name) || signsURL(name)
	if HoldsStandIn(cleaned) && !mustGoWhole && !random.Looks([]byte(WithoutStandIns(string(cleaned)))) {
		return cleaned, true
	}
	known := s.learnAs(s.mayBeID(name, value, at), string(value), "the field "+strconv.Quote(string(name)))
	return []byte(s.standIn(known)), true
}

// schemeLength returns the length of the "Bearer " or the like that text starts with, or 0.
func schemeLength(text []byte) int {
	const reach = 8
	n := countLeading(firstBytes(text, reach), letters)
	if n < len(text) && text[n] == ' ' && wordSet(" bearer basic token apikey key bot ").has(string(fold(nil, text[:n]))) {
		return n + 1
	}
	return 0
}

// isListed reports whether the settings name a field.
func (s *Scrubber) isListed(name []byte) bool {
	return len(s.fields) > 0 && s.fields[string(fold(make([]byte, 0, 64), name))]
}

// isNamedSecret reports whether a name makes its value a secret. The first case that applies decides.
func (s *Scrubber) isNamedSecret(name, value []byte, at place) bool {
	level, listed := levelOf(name), s.isListed(name)
	if at == inQuery && isSignature(name) {
		level = certain
	}
	isWhole := at != inProse && at != inLiteral // in free text, the value's end is a guess
	switch {
	case level < s.minLevel && !listed, len(value) == 0, s.keep[string(value)], IsStandIn(string(value)), isTemplate(value):
		return false
	case isWhole && (listed || signsURL(name) || s.service && level == password && !isSwitch(value)):
		return true
	case isWhole && s.service && level == certain && consistsOf(value, unbroken) && !isPlainWord(string(value)):
		return true // such as api_key=test-1, for which another run has another key
	case (level == possible || string(name) == linkParameter) && !listed && isPublicName(value):
		return false
	case at != inProse && level >= credential && mayBeMachineMade(value, sureOdds):
		return true
	case isWhole && isAmong(name, "token") && mayBeMachineMade(value, tokenOdds):
		return true
	case !MachineMade(value):
		return false
	case level == possible && at != inQuery && !listed:
		// Under "key" alone there are mostly the ids of records, which are often hex.
		return !bytes.Contains(bytes.ToLower(name), []byte("key")) || isKeyLike(value)
	}
	return true
}

// isSwitch reports whether value turns something on or off, as in require_password=true.
func isSwitch(value []byte) bool { return isAmong(value, "true", "false", "yes", "no", "on", "off") }

// isTemplate reports whether value only names its secret, as "${{ env.TOKEN }}" does.
func isTemplate(value []byte) bool {
	return bytes.HasSuffix(value, []byte("}")) && bytes.Contains(value, []byte("${"))
}
