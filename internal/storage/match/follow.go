package match

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/rewrite"
	"github.com/retake/retake/internal/storage/scrub"
)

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
	if !f.bound && !f.notesIDs && !scrub.HoldsStandIn(r.Body) {
		return r
	}
	if events := provider.Events(r.ContentType(), r.Body); events != nil {
		r.SetBody(rewrite.Stream(f, events, r.Body))
	} else if utf8.Valid(r.Body) {
		r.SetBody(rewrite.Text(f, r.Body))
	}
	return r
}

// FollowJSON is like [Policy.Follow] for the text of a JSON value, such as a tool's result.
func (p *Policy) FollowJSON(text []byte, b *Bindings) []byte {
	f := p.follower(b)
	if !f.bound && !f.notesIDs && !scrub.HoldsStandIn(text) {
		return text
	}
	list := rewrite.Text(f, slices.Concat([]byte("["), text, []byte("]"))) // so that any value is a document
	if !jsonval.Valid(list) {
		return text
	}
	return list[1 : len(list)-1]
}

// FollowValue is like [Policy.FollowJSON] for a parsed value.
func (p *Policy) FollowValue(v any, b *Bindings) any {
	text := jsonval.Compact(v)
	if followed := p.FollowJSON(text, b); !bytes.Equal(followed, text) {
		if changed, err := jsonval.Parse(followed); err == nil {
			return changed
		}
	}
	return v
}

// A follower is the [rewrite.Rules] behind [Policy.Follow].
type follower struct {
	bindings *Bindings
	bound    bool // there is at least one
	notesIDs bool // a rule may take one id for another, so those in replies must be known
	scrubber *scrub.Scrubber
}

func (p *Policy) follower(b *Bindings) follower {
	b.mu.RLock()
	defer b.mu.RUnlock()
	hasMasks := slices.ContainsFunc(p.rules, func(r rule) bool { return len(r.masks) > 0 })
	return follower{bindings: b, bound: len(b.byStart) > 0, notesIDs: hasMasks || b.Learning, scrubber: p.scrubber}
}

// signed names the members that hold a model's reasoning. Its provider has signed that, and
// checks it when it is sent back.
var signed = []string{"thinking", "thinking_blocks", "thoughtSignature", "thought_signature", "encrypted_content", "reasoning_details", "reasoningContent"}

// Literal leaves signed reasoning alone, and also the counts of tokens, which may equal a
// port or a process id by chance.
func (follower) Literal(l *rewrite.Literal) ([]byte, bool) {
	isSummary := len(l.Path) >= 2 && string(l.Path[len(l.Path)-2]) == "summary" && string(l.Name()) == "text" // of OpenAI's reasoning
	isCount := bytes.HasSuffix(l.Name(), []byte("okens")) || bytes.HasSuffix(l.Name(), []byte("okenCount"))
	isSigned := slices.ContainsFunc(l.Path, func(name []byte) bool { return slices.Contains(signed, string(name)) })
	return l.Text, isSigned || isSummary || isCount
}

// Text puts live values in place of the recorded ones.
func (f follower) Text(data []byte) (edits []splice.Edit) {
	text := string(data)
	if f.notesIDs {
		f.bindings.issued.add(text)
	}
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

// standsAlone reports whether text[start:end] is not part of a longer id, number or path.
// An id too long to turn up by chance always does.
func standsAlone(text string, start, end int) bool {
	value, rest := text[start:end], text[end:]
	isPath := strings.ContainsAny(value, `/\`)
	// joins reports whether the value goes on past one of some separators.
	joins := func(separators string) bool {
		return len(rest) >= 2 && strings.ContainsAny(rest[:1], separators) && isAlnum(rest[1])
	}
	switch {
	case len(value) >= 32 && !isPath:
		return true
	case rest != "" && isAlnum(rest[0]):
		return false
	case isPath:
		return startsPath(text, start) && !joins("-_")
	case isNumber(value) && (joins(".") && isDigit(rest[1]) || start > 1 && text[start-1] == '.' && isDigit(text[start-2])):
		return false
	}
	isEscape := start > 1 && text[start-2] == '\\' // the n of \n
	return start == 0 || !isAlnum(text[start-1]) || isEscape
}
