package scrub

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/retake/retake/internal/leaf/splice"
)

// rules are a scrubber as package rewrite uses it.
type rules struct{ *Scrubber }

// A sighting is a place in a text where a value stands that its format or its name
// shows to be a secret.
type sighting struct {
	start, end int
	why        string // for reports
	mayBeID    bool   // see [Scrubber.mayBeID]
}

// found is false for the zero sighting, which is what a search returns if it finds nothing.
func (s sighting) found() bool { return s.start < s.end }

// Text implements [rewrite.Rules].
func (r rules) Text(text []byte) []splice.Edit {
	if len(text) < minKnown {
		return nil
	}
	found, encoded := r.findKnown(text)
	for _, seen := range r.findNamed(findPublished(text), text) {
		if value := text[seen.start:seen.end]; !HoldsStandIn(value) && !r.isKept(text, seen.start, seen.end) {
			known := r.learnAs(seen.mayBeID, string(value), seen.why)
			found = append(found, splice.Edit{Start: seen.start, End: seen.end, With: r.standIn(known)})
		}
	}
	found = outsideStandIns(found, text)
	if len(found) > 0 {
		return disjoint(found) // base64 waits for the next pass, since a key may itself be some
	}
	return findInBase64(text, encoded, r.decoded)
}

// isKept reports whether text[start:end] is, or is part of, a value that is no secret.
func (k *knowledge) isKept(text []byte, start, end int) bool {
	for value := range k.keep {
		if len(value) >= end-start && bytes.Contains(text[max(0, end-len(value)):min(len(text), start+len(value))], []byte(value)) {
			return true
		}
	}
	return false
}

// disjoint sorts edits, and joins those that overlap. The one that starts first, or is
// longer, gives the replacement.
func disjoint(edits []splice.Edit) []splice.Edit {
	slices.SortStableFunc(edits, func(a, b splice.Edit) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	joined := edits[:0]
	for _, e := range edits {
		if last := len(joined) - 1; last >= 0 && e.Start < joined[last].End {
			joined[last].End = max(joined[last].End, e.End)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// outsideStandIns drops the edits that lie within a stand-in, which may hold the name
// of a variable or a token's claims.
func outsideStandIns(edits []splice.Edit, text []byte) []splice.Edit {
	if len(edits) == 0 {
		return nil
	}
	spans := FindStandIns(string(text))
	return slices.DeleteFunc(edits, func(e splice.Edit) bool {
		i, _ := slices.BinarySearchFunc(spans, e.End, func(s Span, end int) int { return s.End - end })
		return i < len(spans) && spans[i].Start <= e.Start
	})
}

// occurrences yields the offset of each sep in text.
func occurrences(text []byte, sep string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(sep) {
			n := bytes.Index(text[at:], []byte(sep))
			if n < 0 || !yield(at+n) {
				return
			}
			at += n
		}
	}
}
