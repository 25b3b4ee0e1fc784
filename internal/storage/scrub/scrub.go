// Package scrub removes secrets from a copy of whatever retake writes or prints.
//
// A secret is a credential that the scrubber has learnt, text in a well-known
// key shape, or the value of a field on a closed list. Each becomes [Marker].
// Scrubbing twice equals scrubbing once.
package scrub

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/provider"
)

const (
	// Marker stands where a secret was. No encoding changes it, and it is too
	// short to be taken for a secret itself.
	Marker = "RETAKE_REDACTED"
	// Placeholder is the key that a program is given during replay.
	Placeholder = "retake-placeholder-key"

	// minLength is the length under which free text is never touched.
	minLength = 16
)

// A Scrubber is safe for concurrent use, and keeps learning as it scrubs.
type Scrubber struct {
	fields map[string]bool // by folded name
	learnt atomic.Int64

	mu          sync.RWMutex
	secrets     map[string]*secret
	spellings   map[uint64][]spelling
	fromEnviron []*secret
}

// New returns a scrubber that also removes the named fields, and the values of
// the credential-named variables in environ.
func New(fields, environ []string) *Scrubber {
	s := &Scrubber{fields: map[string]bool{}, secrets: map[string]*secret{}, spellings: map[uint64][]spelling{}}
	for _, name := range append([]string{"access_token", "refresh_token", "id_token", "api_key", "client_secret", "password"}, fields...) {
		s.fields[string(fold(nil, name))] = true
	}
	s.learn(Placeholder, "")
	s.LearnEnviron(environ)
	return s
}

// Generation counts the secrets learnt so far. When it has grown, what was
// scrubbed before needs scrubbing again.
func (s *Scrubber) Generation() int64 { return s.learnt.Load() }

// fold appends name in a form that equates api_key, apiKey and API-KEY.
func fold[Text string | []byte](dst []byte, name Text) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case 'A' <= c && c <= 'Z':
			dst = append(dst, c|0x20)
		case c != '_' && c != '-':
			dst = append(dst, c)
		}
	}
	return dst
}

// isField reports whether the value under name is always a secret. In a URL's
// query, more names are.
func (s *Scrubber) isField(name []byte, inQuery bool) bool {
	folded := fold(make([]byte, 0, 64), name)
	if inQuery {
		switch string(folded) {
		case "key", "token", "auth", "authtoken", "apitoken", "secret", "sig", "signature", "subscriptionkey",
			"xamzsignature", "xamzcredential", "xamzsecuritytoken", "xgoogsignature", "xgoogcredential":
			return true
		}
	}
	return s.fields[string(folded)]
}

// Text returns text without its secrets.
func (s *Scrubber) Text(text string) string { return string(s.Bytes([]byte(text))) }

// Bytes is like [Scrubber.Text]. It returns text itself if that holds no secret.
func (s *Scrubber) Bytes(text []byte) []byte { return s.clean(text, 0) }

// Offsets returns where each secret in text starts, in order.
func (s *Scrubber) Offsets(text []byte) (offsets []int) {
	for _, e := range s.find(text, 0) {
		offsets = append(offsets, e.Start)
	}
	return offsets
}

// Value returns a JSON value without its secrets. It returns v itself if that
// holds none.
func (s *Scrubber) Value(v any) any {
	if !s.holdsSecret(nil, v) {
		return v
	}
	list, err := jsonval.Parse(s.Bytes(jsonval.Compact([]any{v})))
	if err != nil { // two keys were secrets, and are now one
		return Marker
	}
	return list.([]any)[0]
}

// holdsSecret looks at a value under name as it stands, which costs far less than
// writing it out.
func (s *Scrubber) holdsSecret(name []byte, v any) bool {
	changes := func(name []byte, text string) bool {
		return (len(name) > 0 || len(text) >= minLength || jsonval.IsDocument([]byte(text))) &&
			string(s.literal(literal{name: name, text: []byte(text)}, 0)) != text
	}
	switch v := v.(type) {
	case nil, bool:
		return false
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return s.holdsSecret(nil, item) })
	case map[string]any:
		for key, member := range v {
			if changes(nil, key) || s.holdsSecret([]byte(key), member) {
				return true
			}
		}
		return false
	case int:
		return changes(name, strconv.Itoa(v))
	}
	return changes(name, jsonval.Text(v))
}

// Body returns an HTTP body without its secrets, still valid for its type.
func (s *Scrubber) Body(contentType string, body []byte) []byte {
	for {
		clean := s.body(contentType, body)
		if bytes.Equal(clean, body) {
			return body
		}
		body = clean // a field that was removed may also stand earlier in the body
	}
}

func (s *Scrubber) body(contentType string, body []byte) []byte {
	if events := provider.Events(contentType, body); events != nil {
		return s.stream(events, body)
	}
	if m, ok := httpbody.Split(contentType, body); ok {
		body = s.parts(m, body)
	} else if httpbody.IsForm(contentType) && !jsonval.IsDocument(body) {
		body = []byte(s.pairs(string(body), false))
	}
	return s.Bytes(body)
}

func (s *Scrubber) parts(m httpbody.Multipart, body []byte) []byte {
	changed := false
	for i, part := range m.Parts {
		clean := s.field([]byte(part.Name), part.Body, false)
		changed = changed || !bytes.Equal(clean, part.Body)
		m.Parts[i].Body = clean
	}
	if changed {
		return m.Join()
	}
	return body
}

// field returns the scrubbed form of a value that stands under name.
func (s *Scrubber) field(name, value []byte, inQuery bool) []byte {
	if len(value) > 0 && s.isField(name, inQuery) {
		s.notice(value)
		return []byte(Marker)
	}
	return s.Bytes(value)
}

// pairs scrubs a query or a form, and leaves other pairs as they were spelt.
func (s *Scrubber) pairs(text string, inQuery bool) string {
	pairs := strings.Split(text, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		value = unescape(value, url.QueryUnescape)
		if clean := string(s.field([]byte(unescape(name, url.QueryUnescape)), []byte(value), inQuery)); clean != value {
			pairs[i] = name + "=" + url.QueryEscape(clean)
		}
	}
	return strings.Join(pairs, "&")
}

func unescape(text string, with func(string) (string, error)) string {
	if plain, err := with(text); err == nil {
		return plain
	}
	return text
}

// URL returns a URL without its secrets, which include its user and password.
func (s *Scrubber) URL(address string) string {
	address, fragment, hasFragment := strings.Cut(address, "#")
	address, query, hasQuery := strings.Cut(address, "?")
	if hasQuery {
		query = "?" + s.pairs(query, true)
	}
	if hasFragment {
		query += "#" + s.pairs(fragment, true)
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
