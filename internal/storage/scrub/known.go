package scrub

import (
	"bytes"
	"encoding/binary"
	"html"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/leaf/splice"
)

// A secret is a value known to be a credential.
type secret struct {
	value string
	why   string // for reports, such as "the value of CRM_TOKEN"

	variables []string    // that hold it
	seen      atomic.Bool // in any traffic
	sent      atomic.Bool // as a credential
	standIn   atomic.Pointer[string]
}

// A spelling is one way to write a secret, filed under the window bytes that stand at
// offset in it. Any text of minKnown covers a whole window that starts at a multiple of
// window, so a search looks up one window in four, however many secrets are known.
type spelling struct {
	text   []byte
	offset int
	secret *secret
}

const (
	// minKnown is the length from which a known secret is searched for.
	minKnown = 8
	window   = 4
)

// knowledge is all that a scrubber has learnt.
type knowledge struct {
	keep    map[string]bool
	salt    string // for the digests of guessable secrets
	unsaved atomic.Bool
	learnt  atomic.Int64
	// filter has a bit for the hash of each window in spellings.
	filter [1 << 11]atomic.Uint32

	mu        sync.RWMutex
	secrets   map[string]*secret // by value
	standIns  map[string]*secret
	variables map[string]*secret // the latest value of each
	spellings map[uint32][]spelling
}

func newKnowledge(keep []string) *knowledge {
	k := &knowledge{
		keep: map[string]bool{}, salt: randomHex(saltLength),
		secrets: map[string]*secret{}, standIns: map[string]*secret{}, variables: map[string]*secret{}, spellings: map[uint32][]spelling{},
	}
	for _, value := range keep {
		k.keep[value] = true
	}
	return k
}

// Generation counts the secrets learnt so far. When it has grown, what was scrubbed
// before needs scrubbing again.
func (k *knowledge) Generation() int64 { return k.learnt.Load() }

// LearnEnviron learns the credentials among NAME=value pairs: the values of
// credential-named variables, and the passwords in those that hold a URL.
func (k *knowledge) LearnEnviron(environ []string) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		switch isWebhook := strings.Contains(name, "WEBHOOK"); {
		case strings.Contains(value, "://") && (isWebhook || strings.Contains(value, "@")):
			if u, err := url.Parse(value); err == nil {
				k.learnUser(u.User)
				if isWebhook { // whoever has the URL may post to it
					k.LearnPath(u.Path)
				}
			}
		case !strings.Contains(value, "://") && IsCredentialName(name) && !isPath(value):
			k.LearnVariable(name, value)
		}
	}
}

func isPath(value string) bool {
	rooted := strings.HasPrefix(strings.TrimLeft(value, ".~"), "/") || strings.HasPrefix(value[min(1, len(value)):], `:\`)
	isFile := slices.Contains([]string{".json", ".pem", ".key", ".p12", ".txt"}, path.Ext(value))
	// A key in base64 may start with a slash too, but has no dots or dashes.
	return isFile || rooted && (len(value) < 32 || strings.ContainsAny(value, ".-_") || random.Evidence([]byte(value)) < 35)
}

// LearnVariable learns a variable's value, whatever its name.
func (k *knowledge) LearnVariable(name, value string) {
	if value == "" || k.keep[value] || strings.Contains(value, Marker) {
		return
	}
	known := k.learn(value, "the value of "+name)
	k.mu.Lock()
	defer k.mu.Unlock()
	if old := k.variables[name]; old != nil && old != known && !strings.HasPrefix(value, Placeholder) {
		// A variable's stand-in must mean one value.
		old.variables = slices.DeleteFunc(old.variables, func(other string) bool { return other == name })
		old.standIn.Store(nil)
	}
	known.variables = append(known.variables, name)
	k.variables[name] = known
}

// LearnPath learns the machine-made segments of a base URL's path.
func (k *knowledge) LearnPath(path string) {
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) >= 16 && MachineMade([]byte(segment)) && !k.keep[segment] {
			k.learn(segment, "part of a base URL")
		}
	}
}

func (k *knowledge) learnUser(user *url.Userinfo) {
	value, _ := user.Password()
	if value == "" && MachineMade([]byte(user.Username())) { // a key given as the user
		value = user.Username()
	}
	if value != "" && !k.keep[value] && !strings.Contains(value, Marker) {
		k.learn(value, "a password").markSent()
	}
}

func (s *secret) markSent() {
	s.seen.Store(true)
	s.sent.Store(true)
}

// learn makes value a secret. Short values and plain words get a stand-in where they
// are used as credentials, but are not searched for elsewhere.
func (k *knowledge) learn(value, why string) *secret {
	k.mu.RLock()
	known := k.secrets[value]
	k.mu.RUnlock()
	if known != nil {
		return known
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.secrets[value] == nil {
		k.secrets[value] = &secret{value: value, why: why}
		if len(value) >= minKnown && !isPlainWord(value) {
			k.index(k.secrets[value])
		}
	}
	return k.secrets[value]
}

func (k *knowledge) index(known *secret) {
	quoted := jsonval.Compact(known.value)
	escaped := string(quoted[1 : len(quoted)-1])
	texts := []string{
		known.value, escaped, strings.ReplaceAll(escaped, "/", `\/`),
		url.QueryEscape(known.value), url.PathEscape(known.value), html.EscapeString(known.value),
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		spelt := []byte(text)
		// Windows come from the end, because keys of one provider share their start.
		for offset := len(spelt) - 2*window + 1; offset <= len(spelt)-window; offset++ {
			at := binary.LittleEndian.Uint32(spelt[offset:])
			k.spellings[at] = append(k.spellings[at], spelling{spelt, offset, known})
			word, bit := k.filterBit(at)
			word.Or(bit)
		}
	}
	k.learnt.Add(1)
}

func (k *knowledge) filterBit(window uint32) (*atomic.Uint32, uint32) {
	hash := window * 0x9e3779b1 >> 16
	return &k.filter[hash>>5], 1 << (hash & 31)
}

// findKnown appends an edit for each known secret in text.
func (k *knowledge) findKnown(edits []splice.Edit, text []byte) []splice.Edit {
	for at := 0; at+window <= len(text); at += window {
		w := binary.LittleEndian.Uint32(text[at:])
		if word, bit := k.filterBit(w); word.Load()&bit == 0 {
			continue
		}
		k.mu.RLock()
		spellings := k.spellings[w]
		k.mu.RUnlock()
		for _, sp := range spellings {
			if start := at - sp.offset; start >= 0 && bytes.HasPrefix(text[start:], sp.text) {
				edits = append(edits, splice.Edit{Start: start, End: start + len(sp.text), With: k.standIn(sp.secret)})
			}
		}
	}
	return edits
}

// Variables returns the variables whose values have turned up in traffic, sorted: those
// that were sent as credentials, and those that were only quoted.
func (k *knowledge) Variables() (sent, quoted []string) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for name, known := range k.variables {
		if known.sent.Load() {
			sent = append(sent, name)
		} else if known.seen.Load() {
			quoted = append(quoted, name)
		}
	}
	slices.Sort(sent)
	slices.Sort(quoted)
	return sent, quoted
}

// Keeps reports whether the settings say that value is no secret.
func (k *knowledge) Keeps(value string) bool { return k.keep[value] }

// InName reports whether a file's path gives away a secret. A name may hold one in lower
// case, with dashes for its other characters, and cut short.
func (s *Scrubber) InName(path string) bool {
	const telling = 16 // characters of a secret that cannot be there by chance
	letters := func(text string) string {
		return strings.Map(func(c rune) rune {
			if c < utf8.RuneSelf && isAlnum(byte(c)) {
				return unicode.ToLower(c)
			}
			return -1
		}, text)
	}
	for part := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		for at := range len(part) { // a key may follow a dash, where text has a space
			if (at == 0 || part[at-1] == '-' || part[at-1] == '_') && s.Text(part[at:]) != part[at:] {
				return true
			}
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	name := letters(path)
	for value := range s.secrets {
		if tail := letters(value); len(tail) >= telling && random.Looks([]byte(value)) && strings.Contains(name, tail[len(tail)-telling:]) {
			return true
		}
	}
	return false
}
