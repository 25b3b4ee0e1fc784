package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// lineWidth is how many bytes of a line a reader takes in at a glance.
const lineWidth = 160

// Limits say how much to show of a change. Zero is no limit.
type Limits struct {
	// Lines applies to each run of removed or added lines, and Width to each line, in characters.
	Lines, Width int
}

// tighter returns the lower of each limit.
func (l Limits) tighter(other Limits) Limits {
	lower := func(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return Limits{lower(l.Lines, other.Lines), lower(l.Width, other.Width)}
}

// An Excerpt is a line of a diff as it is shown: a long one loses what lies far from its
// changed words.
type Excerpt struct {
	Mark byte
	// Pieces are by turns unchanged and changed, starting with unchanged.
	Pieces []string
}

// Show returns the lines of a change for reading.
func (c *Change) Show(limits Limits) (shown []Excerpt) {
	for rest := c.Lines; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Mark == rest[0].Mark {
			n++
		}
		run := rest[:n]
		if limits.Lines > 0 && n > limits.Lines+1 && rest[0].Mark != Context {
			run = run[:limits.Lines]
		}
		for _, line := range run {
			shown = append(shown, line.excerpt(limits.Width))
		}
		if len(run) < n {
			shown = append(shown, Excerpt{Gap, []string{fmt.Sprintf("and %d more lines", n-len(run))}})
		}
		rest = rest[n:]
	}
	return shown
}

func (l Line) excerpt(width int) Excerpt {
	if l.Mark == Context {
		width = lineWidth
	}
	var pieces []string
	done := 0
	for _, s := range l.changed {
		pieces = append(pieces, l.shorten(done, s.start), l.Text[s.start:s.end])
		done = s.end
	}
	pieces = append(pieces, l.shorten(done, len(l.Text)))
	if width == 0 {
		return Excerpt{l.Mark, pieces}
	}
	for i, piece := range pieces {
		pieces[i] = plain.Cut(piece, width)
		if pieces[i] != piece {
			return Excerpt{l.Mark, pieces[:i+1]}
		}
		width -= utf8.RuneCountInString(piece)
	}
	return Excerpt{l.Mark, pieces}
}

// shorten returns a stretch of the line that did not change, with only its words that are
// near a change.
func (l Line) shorten(start, end int) string {
	const near = 50
	text := l.Text[start:end]
	if len(l.Text) <= lineWidth || l.changed == nil || len(text) <= 2*near+10 {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:near], ""), strings.ToValidUTF8(text[len(text)-near:], "")
	if i := strings.LastIndexByte(head, ' '); i > near/2 {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail, ' '); 0 <= i && i < near/2 {
		tail = tail[i:]
	}
	return sheet.When(start > 0, "%s", head) + "…" + sheet.When(end < len(l.Text), "%s", tail)
}

// String returns the line as plain text. In a line too long to compare by eye, it marks
// the changed words as git's word diff does: [-old-] and {+new+}.
func (e Excerpt) String() string {
	const short = 60
	text := strings.Join(e.Pieces, "")
	if len(e.Pieces) > 1 && (len(text) > short || strings.Contains(text, "…")) {
		format := map[byte]string{Minus: "[-%s-]", Plus: "{+%s+}"}[e.Mark]
		pieces := slices.Clone(e.Pieces)
		for i := 1; i < len(pieces); i += 2 {
			pieces[i] = sheet.When(pieces[i] != "", format, pieces[i])
		}
		text = strings.Join(pieces, "")
	}
	return string(e.Mark) + sheet.When(e.Mark == Gap, "@") + sheet.When(text != "", " %s", text)
}
