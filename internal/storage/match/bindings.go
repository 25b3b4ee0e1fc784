package match

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/retake/retake/internal/storage/scrub"
)

// A binding says which live value stands for a recorded one.
type binding struct {
	recorded, live string
	isID           bool
}

// indexLength is how many bytes of a recorded value it is filed under. A shorter one
// would turn up by chance, and does not follow the live run.
const indexLength = 4

// Bindings hold the ids, folders and credentials of one scope that differ from the
// recorded ones. The zero value is empty. They are safe for concurrent use.
type Bindings struct {
	// Learning says that ids may be bound under rules that are yet to be written.
	Learning bool

	mu      sync.RWMutex
	byStart map[string][]binding // the longest first
	liveIDs map[string]bool

	issued idSet // from the replies served so far
	missed idSet // from the requests that even new rules would not match
}

// Add binds what a match has found.
func (b *Bindings) Add(r *Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, found := range r.found {
		if len(found.recorded) < indexLength {
			continue
		}
		if b.byStart == nil {
			b.byStart, b.liveIDs = map[string][]binding{}, map[string]bool{}
		}
		found.recorded, found.live = strings.Clone(found.recorded), strings.Clone(found.live) // not the whole request
		start := found.recorded[:indexLength]
		list := slices.DeleteFunc(slices.Clone(b.byStart[start]), func(old binding) bool { return old.recorded == found.recorded })
		list = append(list, found)
		slices.SortStableFunc(list, func(a, b binding) int { return len(b.recorded) - len(a.recorded) })
		b.byStart[start], b.liveIDs[found.live] = list, found.isID
	}
}

// startingWith returns the bindings whose recorded value may be the start of text.
func (b *Bindings) startingWith(text string) []binding {
	if len(text) < indexLength {
		return nil
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.byStart[text[:indexLength]]
}

func (b *Bindings) isLiveID(value string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.liveIDs[value]
}

// NoteMiss says that a request had no recording. Its ids stay unbound, so the requests that
// repeat them miss too, and must not be taken for a reason to learn a rule.
func (b *Bindings) NoteMiss(live *Request) {
	b.missed.add(live.URL + " " + strings.ReplaceAll(string(live.body()), `\n`, " "))
}

// An idSet holds what may be ids in some texts. The zero value is empty.
type idSet struct{ tokens sync.Map }

// add adds each token that has a digit, and each end of it that follows a prefix such as "ord_".
func (set *idSet) add(text string) {
	const shortest, longest = 6, 128
	for token := range strings.FieldsFuncSeq(text, func(c rune) bool { return c >= utf8.RuneSelf || !isInToken(byte(c)) }) {
		for len(token) >= shortest && len(token) <= longest && strings.ContainsAny(token, "0123456789") && !set.has(token) {
			set.tokens.Store(strings.Clone(token), true)
			token = token[strings.IndexAny(token, "-_")+1:] // with no prefix it stays, and ends the loop
		}
	}
}

func (set *idSet) has(id string) bool {
	_, ok := set.tokens.Load(id)
	return ok
}

// rename takes a recorded id for a live one. It reports false if the recorded one stands
// for another already, or if two ids of one request would become one. It also does if both
// came from replies: those are the same in each run, so the program has picked another.
func (c *comparison) rename(recorded, live string) bool {
	for _, b := range c.earlier.startingWith(recorded) {
		if b.recorded == recorded && b.isID {
			return b.live == live
		}
	}
	for _, b := range c.found {
		if b.isID && (b.recorded == recorded || b.live == live) {
			return b.recorded == recorded && b.live == live
		}
	}
	if c.earlier.issued.has(recorded) && c.earlier.issued.has(live) {
		return false
	}
	c.found = append(c.found, binding{recorded, live, true})
	c.Renames = true
	c.Doubtful = c.Doubtful || c.earlier.isLiveID(live)
	return true
}

// areBoundDigests reports whether two digests in a header are those of a recorded id and
// of the live one that stands for it.
func (c *comparison) areBoundDigests(recorded, live string) bool {
	known := slices.Clone(c.found)
	c.earlier.mu.RLock()
	defer c.earlier.mu.RUnlock()
	for _, list := range c.earlier.byStart {
		known = append(known, list...)
	}
	return slices.ContainsFunc(known, func(b binding) bool {
		return b.isID && recorded == scrub.DigestPrefix+scrub.Digest(b.recorded) && live == scrub.DigestPrefix+scrub.Digest(b.live)
	})
}
