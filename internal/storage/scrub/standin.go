package scrub

import (
	"bytes"
	"cmp"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/leaf/splice"
)

// A stand-in is one of these. It has no character that JSON, XML or a URL would escape.
//
//	RETAKE_REDACTED_CRM_TOKEN-env       the value of a variable
//	RETAKE_REDACTED_5f0c1e9a77b2d431    any other secret, by its digest
//	RETAKE_REDACTED_5f0c1e9a77b2d431-id one that may as well be an id, and so counts in a match
//	RETAKE_REDACTED                     some secret; see [Bare]
//
// That of a JWT is a JWT with the same claims, a distant expiry, and a stand-in for
// its signature.
const (
	// Marker starts every stand-in.
	Marker = "RETAKE_REDACTED"
	// Placeholder starts the keys that a program is given during replay.
	Placeholder = "retake-placeholder-key"

	variableSuffix, idSuffix = "-env", "-id"
	digestLength, saltLength = 16, 6
)

// standIn returns what is written in place of a secret.
func (k *knowledge) standIn(known *secret) string {
	known.seen.Store(true)
	if text := known.standIn.Load(); text != nil {
		return *text
	}
	text := k.variableStandIn(known.value)
	switch {
	case text != "":
	case known.isID:
		text = Marker + "_" + idDigest(known.value) + idSuffix
	default:
		text = k.jwtHead(known.value) + Marker + "_" + k.digest(known.value)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	known.standIn.CompareAndSwap(nil, &text)
	k.standIns[*known.standIn.Load()] = known
	return *known.standIn.Load()
}

// variableStandIn returns the stand-in of a variable that holds value, or "" if none does.
func (k *knowledge) variableStandIn(value string) string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if known := k.secrets[value]; known != nil && len(known.variables) > 0 {
		return standInFor(slices.Min(known.variables))
	}
	return ""
}

// standInFor returns the stand-in for a variable's value.
func standInFor(variable string) string {
	name := strings.Map(func(c rune) rune {
		if c > unicode.MaxASCII || !isAlnum(byte(c)) {
			return '_'
		}
		return c
	}, variable)
	return Marker + "_" + name + variableSuffix
}

// SkipDigests says that nothing that is scrubbed will be saved, so that the scrubber can
// spare itself the slow digests.
func (k *knowledge) SkipDigests() { k.unsaved.Store(true) }

// digest tells secrets apart without giving them away. One that could be guessed gets a
// slow digest, with the run's salt in front. A long random one cannot be guessed at any
// speed, and gets the same digest in each run.
func (k *knowledge) digest(value string) string {
	switch {
	case !isGuessable(value):
		return Digest(value)
	case k.unsaved.Load():
		return randomHex(digestLength)
	}
	return slowDigest(value, k.salt)
}

// idDigest is the same in each run, so that it can be compared and can name a file.
func idDigest(value string) string {
	if isGuessable(value) {
		return slowDigest(value, strings.Repeat("0", saltLength))
	}
	return Digest(value)
}

func isGuessable(value string) bool {
	const shortestSafe = 20
	return len(value) < shortestSafe || random.Evidence([]byte(value)) < strongEvidence
}

// Digest returns a short, fast digest of a value.
func Digest(value string) string {
	sum := sha256.Sum256([]byte("retake stand-in\x00" + value))
	return hex.EncodeToString(sum[:digestLength/2])
}

func slowDigest(value, salt string) string {
	const rounds = 20_000
	sum, _ := pbkdf2.Key(sha256.New, value, []byte("retake stand-in "+salt), rounds, (digestLength-saltLength)/2) // the lengths are valid
	return salt + hex.EncodeToString(sum)
}

func randomHex(length int) string { return Digest(rand.Text())[:length] }

// jwtHead returns the header and claims that the stand-in for a JWT keeps, since clients
// read them. It returns "" for any other value.
func (k *knowledge) jwtHead(value string) string {
	parts := strings.Split(value, ".")
	if len(parts) != 3 || !strings.HasPrefix(value, "eyJ") {
		return ""
	}
	parsed, _ := jsonval.Parse(decodeBase64(nil, []byte(parts[1]))) // what is not JSON is no object
	claims, ok := parsed.(map[string]any)
	if !ok {
		return ""
	}
	claims["exp"] = 4102444800 // the year 2100
	clean := (&Scrubber{knowledge: k, minLevel: possible}).Bytes(jsonval.Compact(claims))
	return parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(Bare(string(clean)))) + "."
}

// A Span is where a stand-in stands in a text.
type Span struct {
	Start, End int
	// Tag is "NAME-env", a digest, a digest with "-id", or empty.
	Tag string
}

// Variable returns the name of the variable that the stand-in is for, or "".
func (s Span) Variable() string {
	if name, ok := strings.CutSuffix(s.Tag, variableSuffix); ok {
		return name
	}
	return ""
}

// FindStandIns returns the stand-ins in text, in order.
func FindStandIns(text string) (spans []Span) {
	for at := 0; ; {
		i := strings.Index(text[at:], Marker)
		if i < 0 {
			return spans
		}
		s := Span{Start: at + i, End: at + i + len(Marker)}
		if rest, ok := strings.CutPrefix(text[s.End:], "_"); ok {
			s.Tag = leadingTag(rest)
		}
		if s.Tag != "" {
			s.End += 1 + len(s.Tag)
			s.Start -= jwtHeadLength(text[at:s.Start])
		}
		spans = append(spans, s)
		at = s.End
	}
}

// leadingTag returns the [Span.Tag] that text starts with, or "".
func leadingTag(text string) string {
	const longestVariable = 200
	n := 0
	for n < min(len(text), longestVariable) && (isAlnum(text[n]) || text[n] == '_') {
		n++
	}
	switch {
	case strings.HasPrefix(text[n:], variableSuffix) && !strings.Contains(text[:n], Marker):
		return text[:n+len(variableSuffix)]
	case n < digestLength || strings.Trim(text[:digestLength], "0123456789abcdef") != "":
		return ""
	case strings.HasPrefix(text[digestLength:], idSuffix):
		return text[:digestLength+len(idSuffix)]
	}
	return text[:digestLength]
}

// jwtHeadLength returns the length of the "header.claims." that text ends with, or 0.
func jwtHeadLength(text string) int {
	start := len(text)
	for range 2 {
		if start == 0 || text[start-1] != '.' {
			return 0
		}
		end := start - 1
		for start = end; start > 0 && classes[text[start-1]]&wordChars != 0; {
			start--
		}
		i := strings.Index(text[start:end], "eyJ")
		if i < 0 {
			return 0
		}
		start += i
	}
	return len(text) - start
}

// HoldsStandIn reports whether text has a stand-in anywhere.
func HoldsStandIn(text []byte) bool { return bytes.Contains(text, []byte(Marker)) }

// IsStandIn reports whether text is one stand-in and nothing else.
func IsStandIn(text string) bool {
	spans := FindStandIns(text)
	return len(spans) == 1 && spans[0].Start == 0 && spans[0].End == len(text)
}

// ReplaceStandIns returns text with each stand-in put through with.
func ReplaceStandIns(text string, with func(standIn string) string) string {
	var edits []splice.Edit
	for _, s := range FindStandIns(text) {
		edits = append(edits, splice.Edit{Start: s.Start, End: s.End, With: with(text[s.Start:s.End])})
	}
	if edits == nil {
		return text
	}
	return string(splice.Apply([]byte(text), edits))
}

// Bare returns text with the stand-in of each credential cut down to [Marker], so that
// texts which differ only in their credentials are equal. Those of ids stay.
func Bare(text string) string {
	return ReplaceStandIns(text, func(standIn string) string {
		if strings.HasSuffix(standIn, idSuffix) {
			return standIn
		}
		return Marker
	})
}

// WithoutStandIns returns what text holds apart from its stand-ins.
func WithoutStandIns(text string) string {
	return ReplaceStandIns(text, func(string) string { return " " })
}

// BareBytes is like [Bare]. It returns text itself if that has no stand-in.
func BareBytes(text []byte) []byte {
	if !HoldsStandIn(text) {
		return text
	}
	return []byte(Bare(string(text)))
}

// Reveal returns the value that a stand-in has in this run: its variable's, or that of
// the secret that this scrubber gave it to.
func (k *knowledge) Reveal(standIn string) (value string, ok bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	known := k.standIns[standIn]
	for name, held := range k.variables {
		if standIn == standInFor(name) {
			known = held
		}
	}
	if known == nil {
		return "", false
	}
	return known.value, true
}

// StandsFor reports whether a stand-in, perhaps from another run, is that of value.
func (k *knowledge) StandsFor(standIn, value string) bool {
	if own, ok := k.Reveal(standIn); ok {
		return own == value
	}
	spans := FindStandIns(standIn)
	if len(spans) != 1 || spans[0].Tag == "" || spans[0].Variable() != "" {
		return false
	}
	digest := spans[0].Tag[:digestLength]
	if digest != Digest(value) && (!isGuessable(value) || digest != slowDigest(value, digest[:saltLength])) {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.standIns[standIn] = cmp.Or(k.secrets[value], &secret{value: value}) // so that it is worked out once
	return true
}

// Reasons says what each stand-in in text replaced, without repeats.
func (k *knowledge) Reasons(text []byte) (reasons []string) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, s := range FindStandIns(string(text)) {
		if known := k.standIns[string(text[s.Start:s.End])]; known != nil && !slices.Contains(reasons, known.why) {
			reasons = append(reasons, known.why)
		}
	}
	return reasons
}
