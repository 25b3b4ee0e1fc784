package scrub

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
)

// A secret is a value known to be a credential.
type secret struct {
	variables []string // the environment variables that hold it
	seen      atomic.Bool
}

// A spelling is one way to write a secret, filed under the window bytes that
// stand at offset in it. Any text of minLength covers a whole window that starts
// at a multiple of window, so a search looks up one window in eight, however
// many secrets are known.
type spelling struct {
	text   []byte
	offset int
	secret *secret
}

const window = 8

// IsCredentialName reports whether an environment variable or a header of that
// name holds a credential.
func IsCredentialName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' })
	if len(words) == 0 || slices.ContainsFunc(words[:len(words)-1], namesNoSecret) {
		return false
	}
	last := words[len(words)-1]
	if len(words) > 1 && (strings.Trim(last, "0123456789") == "" || last == "id" && words[len(words)-2] == "key") {
		last = words[len(words)-2] // API_KEY_2, AWS_ACCESS_KEY_ID
	}
	return slices.Contains([]string{"key", "auth", "authorization", "credential", "credentials", "pass", "passwd", "passphrase", "pat", "jwt"}, last) ||
		slices.ContainsFunc([]string{"apikey", "token", "secret", "password"}, func(end string) bool { return strings.HasSuffix(last, end) }) ||
		slices.Contains(words, "bearer")
}

// namesNoSecret reports whether word marks a key or token as an ordinary value.
func namesNoSecret(word string) bool {
	return slices.Contains([]string{"idempotency", "websocket", "page", "next", "continuation", "cursor", "cache", "partition", "sort"}, word)
}

// LearnEnviron learns the values of credential-named variables, and the
// passwords in variables that hold a URL.
func (s *Scrubber) LearnEnviron(environ []string) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if IsCredentialName(name) && name != "GOOGLE_APPLICATION_CREDENTIALS" { // that one is a path
			s.learn(strings.TrimSpace(value), name)
			continue
		}
		isWebhook := strings.Contains(name, "WEBHOOK")
		if !isWebhook && !strings.Contains(value, "@") {
			continue
		}
		switch u, err := url.Parse(value); {
		case err != nil:
		case isWebhook && u.Host != "":
			s.notice([]byte(path.Base(u.Path))) // whoever has the URL may post to it
		default:
			s.learnUser(u.User)
		}
	}
}

// LearnHeader learns the credentials and cookies in the header of a request or
// a reply.
func (s *Scrubber) LearnHeader(header http.Header) {
	for name, values := range header {
		for _, value := range values {
			switch {
			case strings.EqualFold(name, "Cookie"):
				for cookie := range strings.SplitSeq(value, ";") {
					s.learnCookie(cookie)
				}
			case strings.EqualFold(name, "Set-Cookie"):
				cookie, _, _ := strings.Cut(value, ";")
				s.learnCookie(cookie)
			case IsCredentialName(name):
				s.learnAuthorization(value)
			}
		}
	}
}

func (s *Scrubber) learnCookie(cookie string) {
	_, value, _ := strings.Cut(cookie, "=")
	s.notice([]byte(strings.Trim(value, `" `)))
}

func (s *Scrubber) learnAuthorization(value string) {
	scheme, token, ok := strings.Cut(strings.TrimSpace(value), " ")
	if !ok {
		token = scheme
	}
	if _, rest, signed := strings.Cut(token, "Credential="); signed {
		token, _, _ = strings.Cut(rest, "/") // of a SigV4 signature, only the key id outlives the request
	}
	s.learn(strings.TrimSpace(token), "").markSeen()
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		s.learnUser(url.UserPassword(user, password))
	}
}

func (s *Scrubber) learnUser(user *url.Userinfo) {
	if password, _ := user.Password(); password != "" {
		s.learn(password, "").markSeen()
	} else {
		s.notice([]byte(user.Username())) // a key given as the user
	}
}

// notice takes note of a value that stands where a credential would. Such places
// also hold ordinary words, so only a value that looks generated is learnt.
func (s *Scrubber) notice(value []byte) {
	s.mu.RLock()
	known := s.secrets[string(value)]
	s.mu.RUnlock()
	if known == nil && !bytes.ContainsAny(value, " \t\n") && generated(value) {
		known = s.learn(string(value), "")
	}
	known.markSeen()
}

func (k *secret) markSeen() {
	if k != nil {
		k.seen.Store(true)
	}
}

// learn makes value a secret, held by variable if that is not empty. A short
// value is remembered for its variable's sake, but never searched for.
func (s *Scrubber) learn(value, variable string) *secret {
	s.mu.RLock()
	known := s.secrets[value]
	s.mu.RUnlock()
	if variable == "" && (known != nil || len(value) < minLength) || value == "" || strings.Contains(value, Marker) {
		return known
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known = s.secrets[value]; known == nil {
		known = &secret{}
		s.secrets[value] = known
		if len(value) >= minLength {
			s.index(value, known)
		}
	}
	if variable != "" {
		known.variables = append(known.variables, variable)
		s.fromEnviron = append(s.fromEnviron, known)
	}
	return known
}

func (s *Scrubber) index(value string, known *secret) {
	quoted := jsonval.Compact(value)
	escaped := string(quoted[1 : len(quoted)-1])
	texts := []string{
		value, escaped, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(value), url.PathEscape(value),
		base64.RawStdEncoding.EncodeToString([]byte(value)),
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		spelt := []byte(text)
		// Windows come from the end, because keys of one provider share their start.
		for offset := len(spelt) - 2*window + 1; offset <= len(spelt)-window; offset++ {
			at := binary.LittleEndian.Uint64(spelt[offset:])
			s.spellings[at] = append(s.spellings[at], spelling{spelt, offset, known})
		}
	}
	s.learnt.Add(1)
}

// findLearnt appends an edit for each learnt secret in text.
func (s *Scrubber) findLearnt(edits []splice.Edit, text []byte) []splice.Edit {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := 0; at+window <= len(text); at += window {
		for _, sp := range s.spellings[binary.LittleEndian.Uint64(text[at:])] {
			if start := at - sp.offset; start >= 0 && bytes.HasPrefix(text[start:], sp.text) {
				sp.secret.markSeen()
				edits = append(edits, splice.Edit{Start: start, End: start + len(sp.text), With: Marker})
			}
		}
	}
	return edits
}

// Variables returns the environment variables whose values have turned up in
// traffic, sorted.
func (s *Scrubber) Variables() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var names []string
	for _, known := range s.fromEnviron {
		if known.seen.Load() {
			names = append(names, known.variables...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// StandsIn reports whether a request offers a marker or a placeholder as its
// credential. Such a request must not be sent upstream.
func (s *Scrubber) StandsIn(req *http.Request) bool {
	standIn := func(value string) bool {
		return strings.Contains(value, Marker) || strings.Contains(value, Placeholder)
	}
	for name, values := range req.Header {
		if slices.ContainsFunc(values, standIn) && (IsCredentialName(name) || name == "Cookie") {
			return true
		}
	}
	user, password, _ := req.BasicAuth()
	if standIn(user+password) || standIn(req.URL.Path) {
		return true
	}
	for name, values := range req.URL.Query() {
		if slices.ContainsFunc(values, standIn) && s.isField([]byte(name), true) {
			return true
		}
	}
	return false
}
