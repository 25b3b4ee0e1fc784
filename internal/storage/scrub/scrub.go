// Package scrub removes secrets from a copy of whatever retake writes or prints.
//
// A secret is one of three things, and nothing else is touched:
//
//   - known: the value of a credential header or a credential-named variable;
//   - published: a key in a format that its issuer uses;
//   - named: a machine-made value under a credential's name.
//
// Each becomes a stand-in, which starts with [Marker] and differs for different
// secrets. Scrubbing twice equals scrubbing once.
//
// [Scrubber.Body] picks a reader for the body's type, and package rewrite walks JSON and
// streams. Each JSON value is first judged by its field's name (field.go). All other text
// is searched for known secrets (known.go), published formats (published.go) and values
// that follow a name (named.go), and then for base64 that holds any of those. Names are
// judged in names.go, and values in value.go.
package scrub

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/rewrite"
)

// Options configure a [Scrubber].
type Options struct {
	// Fields names more fields whose values are secrets, whatever they look like.
	Fields []string
	// Keep lists values that are no secret.
	Keep []string
}

// A Scrubber is safe for concurrent use, and keeps learning as it scrubs.
type Scrubber struct {
	*knowledge
	fields map[string]bool // by folded name
	// service says that the text is a request to a service; see [Scrubber.ForService].
	service bool
	// minLevel is the lowest level at which a name makes its value a secret.
	minLevel level
}

// New returns a scrubber that knows the credentials among the NAME=value pairs of environ.
func New(opts Options, environ []string) *Scrubber {
	s := &Scrubber{knowledge: newKnowledge(opts.Keep), fields: map[string]bool{}, minLevel: possible}
	for _, name := range opts.Fields {
		s.fields[string(fold(nil, []byte(name)))] = true
	}
	s.LearnEnviron(environ)
	return s
}

// ForService returns the same scrubber for a request to a service, as opposed to a
// conversation with a model. There a password field is a secret whatever its value.
func (s *Scrubber) ForService() *Scrubber {
	same := *s
	same.service = true
	return &same
}

// ForUnstructured returns the same scrubber for text whose structure is unknown, such as the
// inside of base64. There "token" and "key" alone announce nothing, since a paging cursor
// has those.
func (s *Scrubber) ForUnstructured() *Scrubber {
	return &Scrubber{knowledge: s.knowledge, fields: s.fields, minLevel: credential}
}

// Text returns text without its secrets.
func (s *Scrubber) Text(text string) string { return string(s.Bytes([]byte(text))) }

// Bytes is like [Scrubber.Text]. It returns text itself if that holds no secret.
func (s *Scrubber) Bytes(text []byte) []byte {
	return untilStable(text, func(text []byte) []byte { return rewrite.Text(rules{s}, text) })
}

// untilStable cleans text until nothing changes. One pass may learn a secret that also
// stands earlier, or put the two halves of another side by side.
func untilStable(text []byte, clean func([]byte) []byte) []byte {
	const maxPasses = 8
	for range maxPasses {
		cleaned := clean(text)
		if bytes.Equal(cleaned, text) {
			break
		}
		text = cleaned
	}
	return text
}

// Offsets returns where each secret in text starts, in order.
func (s *Scrubber) Offsets(text []byte) (offsets []int) {
	for _, e := range rewrite.Edits(rules{s}, text) {
		offsets = append(offsets, e.Start)
	}
	return offsets
}

// Value returns a JSON value without its secrets. It returns v itself if that holds none.
func (s *Scrubber) Value(v any) any {
	if !s.mayHoldSecret(v) {
		return v
	}
	text := jsonval.Compact([]any{v}) // in a list, a lone string is read as JSON too
	clean := s.Bytes(text)
	if bytes.Equal(clean, text) {
		return v
	}
	list, err := jsonval.Parse(clean)
	if err != nil { // two members' names were secrets, and now have the same stand-in
		return Marker
	}
	return list.([]any)[0]
}

// mayHoldSecret rules out most values without writing them as JSON.
func (s *Scrubber) mayHoldSecret(v any) bool {
	switch v := v.(type) {
	case nil, bool, int, float64:
		return false
	case string:
		isLabel := levelOf([]byte(v)) >= credential // as in ["X-Api-Key", …]
		mayBeStream := strings.HasPrefix(v, "data:") || strings.HasPrefix(v, "event:")
		return isLabel || mayBeStream || len(rewrite.Edits(rules{s}, []byte(v))) > 0
	case json.Number:
		return s.mayHoldSecret(string(v))
	case []any:
		return slices.ContainsFunc(v, s.mayHoldSecret)
	case map[string]any:
		for key, member := range v {
			name := []byte(key)
			mayNameSecret := mayBeCredential(name) || isValueName(name) || isSignature(name) || isCookieName(name) || s.isListed(name)
			if mayNameSecret || len(key) >= minKnown && s.mayHoldSecret(key) || s.mayHoldSecret(member) {
				return true
			}
		}
		return false
	}
	return true
}

// Body returns an HTTP body without its secrets, still valid for its type.
func (s *Scrubber) Body(contentType string, body []byte) []byte {
	return untilStable(body, func(body []byte) []byte {
		if clean, isSession := s.transcript(contentType, body); isSession {
			return clean
		}
		if events := provider.Events(contentType, body); events != nil {
			return rewrite.Stream(rules{s}, events, body)
		}
		if m, ok := httpbody.Split(contentType, body); ok {
			return s.multipart(m, body)
		}
		if isBinary(contentType, body) {
			return s.binary(body)
		}
		if httpbody.IsForm(contentType) && !jsonval.IsDocument(body) {
			body = []byte(s.pairs(string(body), inField))
		}
		return rewrite.Text(rules{s}, body)
	})
}

// isBinary reports whether a body may hold lengths and offsets that an edit would break.
func isBinary(contentType string, body []byte) bool {
	isText := strings.HasPrefix(contentType, "text/") || httpbody.IsForm(contentType) || jsonval.IsDocument(body)
	hasLengths := strings.Contains(contentType, "proto") || strings.Contains(contentType, "grpc") || isPacked(body)
	return hasLengths && !isText || bytes.IndexByte(body, 0) >= 0 || !isText && !utf8.Valid(body)
}

// multipart returns body itself if it holds no secret.
func (s *Scrubber) multipart(m httpbody.Multipart, body []byte) []byte {
	outside := m.Outside(body)
	changed := !bytes.Equal(s.Bytes(outside), outside)
	for i, part := range m.Parts {
		for _, reading := range part.Readings() {
			if clean := s.partBody(reading); !bytes.Equal(clean, reading.Body) {
				reading.Body = clean // it is not broken into lines again, which could split a stand-in
				m.Parts[i], changed = reading, true
				break
			}
		}
		for _, values := range m.Parts[i].Header {
			for j, value := range values {
				values[j] = s.Text(value)
				changed = changed || values[j] != value
			}
		}
	}
	if changed {
		return m.Join()
	}
	return body
}

func (s *Scrubber) partBody(part httpbody.Part) []byte {
	if clean, decided := s.field([]byte(part.Name), part.Body, inField); decided {
		return clean
	}
	return s.Body(part.Header.Get("Content-Type"), part.Body)
}

// pairs scrubs a query or a form. The pairs that hold no secret stay as they were spelt.
func (s *Scrubber) pairs(text string, at place) string {
	pairs := strings.Split(text, "&")
	for i, pair := range pairs {
		name, escaped, _ := strings.Cut(pair, "=")
		value := []byte(unescape(escaped))
		clean, decided := s.field([]byte(unescape(name)), value, at)
		if !decided {
			clean = s.Bytes(value)
		}
		if !bytes.Equal(clean, value) {
			pairs[i] = name + "=" + url.QueryEscape(string(clean))
		}
	}
	return strings.Join(pairs, "&")
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// URL returns a URL without its secrets, which include its user and password.
func (s *Scrubber) URL(address string) string {
	address, fragment, hasFragment := strings.Cut(address, "#")
	address, query, hasQuery := strings.Cut(address, "?")
	if hasQuery {
		query = "?" + s.ForService().pairs(query, inQuery)
	}
	if hasFragment {
		query += "#" + s.ForService().pairs(fragment, inQuery)
	}
	if strings.ContainsAny(address, "@%") {
		if u, err := url.Parse(address); err == nil {
			s.learnUser(u.User)
			if path := s.Text(u.Path); u.User != nil || path != u.Path {
				u.User, u.Path = nil, path
				address = u.String()
			}
		}
	}
	return s.Text(address + query)
}
