// Package splice replaces parts of a text and leaves every other byte as it is.
package splice

import (
	"cmp"
	"slices"
)

// An Edit replaces text[Start:End] with With.
type Edit struct {
	Start, End int
	With       string
}

// Sort puts edits in the order of their starts.
func Sort(edits []Edit) {
	slices.SortFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Start, b.Start) })
}

// Apply returns text with the edits made. They must be sorted and not overlap.
// With none it returns text itself.
func Apply(text []byte, edits []Edit) []byte {
	if len(edits) == 0 {
		return text
	}
	return ApplyToPiece(text, 0, edits)
}

// ApplyToPiece is like [Apply] for the piece of a longer text that starts at offset.
// An edit that spans several pieces puts its replacement in the first of them.
func ApplyToPiece(piece []byte, offset int, edits []Edit) []byte {
	out, at := make([]byte, 0, len(piece)), 0
	for _, e := range edits {
		start, end := e.Start-offset, e.End-offset
		if start >= len(piece) {
			break
		}
		if start >= 0 {
			out = append(append(out, piece[at:start]...), e.With...)
		}
		at = max(at, min(end, len(piece)))
	}
	return append(out, piece[at:]...)
}
