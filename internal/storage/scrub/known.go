package scrub

import (
	"bytes"
	"encoding/binary"
	"html"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/leaf/splice"
)

// A secret is a value known to be a credential.
type secret struct {
	value string
	why   string // for reports, such as "the value of CRM_TOKEN"
	// isID says that it may as well be the id of a record; see [Scrubber.mayBeID].
	isID bool

	indexed   sync.Once   // its spellings are filed, so that it is searched for
	variables []string    // the names of the variables that hold it
	seen      atomic.Bool // it has turned up in traffic
	sent      atomic.Bool // it has been sent as a credential
	standIn   atomic.Pointer[string]
}

// A spelling is one way to write a secret: plain, escaped or in base64.
//
// The search for spellings reads a text in windows of four bytes, at offsets 0, 4, 8 and so
// on, and looks each up in a table. Wherever a spelling stands, one of its last four windows
// falls on such an offset, so it is filed under all four. The cost of a search thus does not
// grow with the number of secrets.
type spelling struct {
	text   []byte
	offset int // in text, of the window that it is filed under
	secret *secret
	base64 bool
}

const (
	// minKnown is the length from which a known secret is searched for.
	minKnown = 8
	window   = 4

	// hashFactor is 2³² over the golden ratio. Multiplying by it mixes a number into the top bits.
	hashFactor = 0x9e3779b1
)

// knowledge is all that a scrubber has learnt.
type knowledge struct {
	keep    map[string]bool
	salt    string       // for the digests of guessable secrets
	unsaved atomic.Bool  // see [knowledge.SkipDigests]
	learnt  atomic.Int64 // see [knowledge.Generation]
	// filter has a bit for the hash of each window in spellings, so that most look-ups need no lock.
	filter    [1 << 13]atomic.Uint32
	fragments fragments
	// inspected says whether each part of a conversation was clean.
	inspected memo.Cache[inspection, bool]

	mu          sync.RWMutex
	secrets     map[string]*secret    // by value
	standIns    map[string]*secret    // by stand-in
	variables   map[string]*secret    // the latest value of each
	spellings   map[uint32][]spelling // by window
	lowerCase   map[string][]string   // the searched secrets in lower case, by their first minKnown bytes
	searched    []*secret             // those that have spellings, in the order they were learnt
	assignments []assignment
}

func newKnowledge(keep []string) *knowledge {
	k := &knowledge{
		keep: map[string]bool{}, salt: randomHex(saltLength), fragments: fragments{set: map[string]bool{}},
		secrets: map[string]*secret{}, standIns: map[string]*secret{}, variables: map[string]*secret{}, spellings: map[uint32][]spelling{},
		lowerCase: map[string][]string{},
	}
	for _, value := range keep {
		k.keep[value] = true
	}
	return k
}

// Generation counts the secrets learnt so far. When it has grown, what was scrubbed
// before needs scrubbing again.
func (k *knowledge) Generation() int64 { return k.learnt.Load() }

// UntilSettled calls work again for as long as secrets are learnt meanwhile, since what it has
// scrubbed may hold those. It returns the generation that the last call worked under.
func (k *knowledge) UntilSettled(work func() error) (generation int64, _ error) {
	for {
		generation = k.Generation()
		if err := work(); err != nil || generation == k.Generation() {
			return generation, err
		}
	}
}

// learnUser learns the credential in a URL's user and password, which may be nil.
func (k *knowledge) learnUser(user *url.Userinfo) {
	value, _ := user.Password()
	if value == "" && MachineMade([]byte(user.Username())) { // a key given as the user
		value = user.Username()
	}
	if known := k.learnUnlessKept(value, "a password"); known != nil {
		known.markSent()
	}
}

func (s *secret) markSent() {
	s.seen.Store(true)
	s.sent.Store(true)
}

// learnUnlessKept is like learn, but returns nil for a value that is no secret.
func (k *knowledge) learnUnlessKept(value, why string) *secret {
	if value == "" || k.keep[value] || strings.Contains(value, Marker) || isTemplate([]byte(value)) {
		return nil
	}
	return k.learn(value, why)
}

// learn makes value a secret. Short values and plain words get a stand-in where they
// are used as credentials, but are not searched for elsewhere.
func (k *knowledge) learn(value, why string) *secret {
	known := k.secretOf(value, why, false)
	if len(value) >= minKnown && !isPlainWord(value) {
		known.indexed.Do(func() { k.index(known) })
	}
	return known
}

// lookUp returns the secret with that value, or nil.
func (k *knowledge) lookUp(value string) *secret {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.secrets[value]
}

// secretOf returns the secret with that value, and adds it if it is new. It starts no search for it.
func (k *knowledge) secretOf(value, why string, isID bool) *secret {
	if known := k.lookUp(value); known != nil {
		return known
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.secrets[value] == nil {
		k.secrets[value] = &secret{value: value, why: why, isID: isID}
	}
	return k.secrets[value]
}

// index files the spellings of a secret, so that it is found from now on.
func (k *knowledge) index(known *secret) {
	plain := append(spellingsOf(known.value), inUTF16(known.value))
	var encoded []string
	for _, text := range plain {
		encoded = append(encoded, base64Spellings(text)...)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, text := range slices.Concat(plain, slices.Compact(encoded)) {
		spelt := []byte(text)
		// Windows come from the end, because keys of one provider share their start.
		for offset := len(spelt) - 2*window + 1; offset <= len(spelt)-window; offset++ {
			at := binary.LittleEndian.Uint32(spelt[offset:])
			k.spellings[at] = append(k.spellings[at], spelling{text: spelt, offset: offset, secret: known, base64: i >= len(plain)})
			word, bit := k.filterBit(at)
			word.Or(bit)
		}
	}
	if lower := strings.ToLower(known.value); len(lower) >= minKnown {
		k.lowerCase[lower[:minKnown]] = append(k.lowerCase[lower[:minKnown]], lower)
	}
	k.searched = append(k.searched, known)
	k.learnt.Add(1)
}

// spellingsOf returns value as it is, and as common libraries escape it.
func spellingsOf(value string) []string {
	if consistsOf([]byte(value), wordChars|dots) {
		return []string{value}
	}
	quoted := jsonval.Compact(value)
	inJSON, inQuery, inHTML := string(quoted[1:len(quoted)-1]), url.QueryEscape(value), html.EscapeString(value)
	inPath := strings.ReplaceAll(inQuery, "+", "%20")
	lowerHex := []byte(inQuery)
	for at := range occurrences(lowerHex, "%") {
		copy(lowerHex[at:], bytes.ToLower(lowerHex[at:at+3]))
	}
	texts := []string{
		value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), inQuery, inPath, string(lowerHex), url.PathEscape(value), inHTML,
		strings.ReplaceAll(inPath, "%2F", "/"), // Python's quote
		strings.NewReplacer("%21", "!", "%2A", "*", "%27", "'", "%28", "(", "%29", ")").Replace(inPath), // JavaScript's encodeURIComponent
		strings.NewReplacer("&#34;", "&quot;", "&#39;", "&apos;").Replace(inHTML),                       // XML
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// inUTF16 returns the bytes that ASCII text has in UTF-16 of either byte order: its
// characters, with a zero between each two.
func inUTF16(text string) string { return strings.Join(strings.Split(text, ""), "\x00") }

// filterBit returns the word of the filter that has a window's bit, and that bit.
func (k *knowledge) filterBit(window uint32) (*atomic.Uint32, uint32) {
	hash := window * hashFactor >> 14 // its top 18 bits
	return &k.filter[hash>>5], 1 << (hash & 31)
}

// findKnown returns an edit for each known secret in text, and the places of those that
// stand in base64.
func (k *knowledge) findKnown(text []byte) (plain, encoded []splice.Edit) {
	for at := 0; at+window <= len(text); at += window {
		w := binary.LittleEndian.Uint32(text[at:])
		if word, bit := k.filterBit(w); word.Load()&bit == 0 {
			continue
		}
		k.mu.RLock()
		spellings := k.spellings[w]
		k.mu.RUnlock()
		for _, sp := range spellings {
			start := at - sp.offset
			switch end := start + len(sp.text); {
			case start < 0 || !bytes.HasPrefix(text[start:], sp.text):
			case sp.base64:
				encoded = append(encoded, splice.Edit{Start: start, End: end})
			case !k.isKept(text, start, end):
				plain = append(plain, splice.Edit{Start: start, End: end, With: k.standIn(sp.secret)})
			}
		}
	}
	return plain, encoded
}

// Keeps reports whether the settings say that value is no secret.
func (k *knowledge) Keeps(value string) bool { return k.keep[value] }
