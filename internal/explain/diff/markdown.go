package diff

import (
	"fmt"
	"strings"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// MaxMarkdown is the most characters that GitHub takes in a comment.
const MaxMarkdown = 65_536

// Markdown returns the differences for a pull request, and "" if there are none. With a line
// end added, it fits in a comment. All recorded text stands in code spans and blocks, where
// it has no effect.
func (c *Comparison) Markdown() string {
	if len(c.Differences) == 0 {
		return ""
	}
	head := fmt.Sprintf("## %s → %s\n\n%s.", codeSpan(c.Old), codeSpan(c.New), c.Summary())
	if c.First != "" {
		head += fmt.Sprintf(" The first divergence is at %s.", codeSpan(c.First))
	}
	if note := c.Hidden.Note(); note != "" {
		head += "\n\nHidden: " + note + "."
	}
	// Room is kept for the last sentence, and for a stand-in that is longer than its secret.
	room, r := MaxMarkdown-1000-len(head), c.report()
	var body string
	var left int
	// Every difference in brief serves a reviewer better than a few in full.
	for i, limits := range []Limits{{}, {Lines: 100, Width: 2000}, {Lines: 20, Width: 800}, {Lines: 4, Width: 300}} {
		if body, left = r.markdown(limits, room); left == 0 {
			return head + body + sheet.When(i > 0, "\n\nLong changes are cut short to fit in a comment; `retake diff` prints them whole.")
		}
	}
	return head + body + fmt.Sprintf("\n\nThis is cut short to fit in a comment, and leaves out %s; `retake diff` prints all.", plain.Count(left, "difference"))
}

// markdown writes as many sections as there is room for, and counts the differences that
// are left out.
func (r report) markdown(limits Limits, room int) (_ string, left int) {
	var b strings.Builder
	add := func(section string, room int) bool {
		fits := b.Len()+len(section) <= room
		if fits {
			b.WriteString(section)
		}
		return fits
	}
	for _, shared := range r.shared {
		title := "\n\n### " + plain.Capital(shared.title())
		// The edits must leave room for their effects.
		if !add(title+codeBlock([]*Change{shared.example}, limits), room/2) {
			left += shared.places
		}
	}
	full := false
	for _, e := range r.entries {
		if full || !add(e.markdown(limits), room) {
			full = true
			left += 1 + len(e.others)
		}
	}
	return b.String(), left
}

func (e *entry) markdown(limits Limits) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n\n### %s: %s", codeSpan(e.Name), e.explanation(codeSpan))
	for _, note := range e.notes(codeSpan) {
		fmt.Fprintf(&b, "\n\n%s.", plain.Capital(note))
	}
	return b.String() + codeBlock(e.Changes(), limits.tighter(e.Limits()))
}

func codeBlock(changes []*Change, limits Limits) string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, "@@ "+sheet.Dotted(change.Path)+" @@")
		for _, line := range change.Show(limits) {
			lines = append(lines, line.String())
		}
	}
	// A change may be in very many places, each within the limit.
	if most := 10 * limits.Lines; most > 0 && len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("@@ and %d more lines", len(lines)-most))
	}
	text := plain.Text(strings.Join(lines, "\n"))
	fence := backticks(text, 3)
	return sheet.When(text != "", "\n\n%sdiff\n%s\n%s", fence, text, fence)
}

func codeSpan(text string) string {
	text = plain.Text(plain.Cut(sheet.Dotted(text), 400))
	ticks, pad := backticks(text, 1), sheet.When(strings.Contains(text, "`"), " ")
	return ticks + pad + text + pad + ticks
}

// backticks returns a run of at least n that is longer than any in text.
func backticks(text string, n int) string {
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '`' }) {
		n = max(n, len(run)+1)
	}
	return strings.Repeat("`", n)
}
