package match

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/rewrite"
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
// recorded ones. The zero value is empty, and so is nil. They are safe for concurrent use.
type Bindings struct {
	mu      sync.RWMutex
	byStart map[string][]binding // the longest first
	liveIDs map[string]bool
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
	if b == nil || len(text) < indexLength {
		return nil
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.byStart[text[:indexLength]]
}

func (b *Bindings) isLiveID(value string) bool {
	if b == nil {
		return false
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.liveIDs[value]
}

// rename takes a recorded id for a live one. It reports false if the recorded one stands
// for another already, or if two ids of one request would become one.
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
	c.found, c.Renames = append(c.found, binding{recorded, live, true}), true
	c.Doubtful = c.Doubtful || c.earlier.isLiveID(live)
	return true
}

// Follow returns a recorded reply as the live run should get it: with the run's own ids
// and folders, and with its own credentials for their stand-ins. With none of those to
// put in, the reply is returned as it is.
func (p *Policy) Follow(r exchange.Response, b *Bindings) exchange.Response {
	f := p.follower(b)
	for name, values := range r.Header {
		for i, value := range values {
			if followed := string(splice.Apply([]byte(value), f.Text([]byte(value)))); followed != value && !strings.ContainsAny(followed, "\r\n") {
				r.Header = r.Header.Clone()
				r.Header[name][i] = followed
			}
		}
	}
	if !f.bound && !scrub.HoldsStandIn(r.Body) {
		return r
	}
	if events := provider.Events(r.ContentType(), r.Body); events != nil {
		r.SetBody(rewrite.Stream(f, events, r.Body))
	} else if utf8.Valid(r.Body) {
		r.SetBody(rewrite.Text(f, r.Body))
	}
	return r
}

// FollowValue is like [Policy.Follow] for a JSON value, such as a step's output.
func (p *Policy) FollowValue(v any, b *Bindings) any {
	text := jsonval.Compact([]any{v})
	if f := p.follower(b); f.bound || scrub.HoldsStandIn(text) {
		if list, err := jsonval.Parse(rewrite.Text(f, text)); err == nil {
			return list.([]any)[0]
		}
	}
	return v
}

// A follower is the [rewrite.Rules] behind [Policy.Follow].
type follower struct {
	bindings *Bindings
	bound    bool // there is at least one
	scrubber *scrub.Scrubber
}

func (p *Policy) follower(b *Bindings) follower {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return follower{b, len(b.byStart) > 0, p.scrubber}
}

// Literal leaves reasoning alone, since its provider has signed it and will check it when
// it is sent back. It also leaves what the provider counts.
func (follower) Literal(l *rewrite.Literal) ([]byte, bool) {
	return l.Text, slices.ContainsFunc(l.Path, func(name []byte) bool {
		switch string(name) {
		case "thinking", "signature", "thoughtSignature", "thought_signature", "encrypted_content", "reasoning_details", "reasoningContent", "thinking_blocks", "usage":
			return true
		}
		return false
	})
}

func (f follower) Text(data []byte) (edits []splice.Edit) {
	text := string(data)
	standIns := scrub.FindStandIns(text)
	for at := 0; at < len(text) && (f.bound || len(standIns) > 0); at++ {
		recorded, live := "", ""
		for _, b := range f.bindings.startingWith(text[at:]) {
			if strings.HasPrefix(text[at:], b.recorded) && standsAlone(text, at, at+len(b.recorded)) {
				recorded, live = b.recorded, b.live
				break
			}
		}
		if len(standIns) > 0 && standIns[0].Start <= at {
			if standIn := text[at:max(at, standIns[0].End)]; recorded == "" {
				if value, ok := f.scrubber.Reveal(standIn); ok {
					recorded, live = standIn, value
				}
			}
			standIns = standIns[1:]
		}
		if recorded != "" {
			edits = append(edits, splice.Edit{Start: at, End: at + len(recorded), With: live})
			at += len(recorded) - 1
		}
	}
	return edits
}

// standsAlone reports whether text[start:end] is not part of a longer id or path. An id
// too long to turn up by chance always does.
func standsAlone(text string, start, end int) bool {
	isPath := strings.ContainsAny(text[start:end], `/\`)
	if end-start >= 32 && !isPath {
		return true
	}
	escaped := start > 1 && text[start-2] == '\\' // the n of \n
	if start > 0 && isAlnum(text[start-1]) && !escaped || end < len(text) && isAlnum(text[end]) {
		return false
	}
	return !isPath || end+1 >= len(text) || !strings.ContainsAny(text[end:end+1], "-_") || !isAlnum(text[end+1])
}
