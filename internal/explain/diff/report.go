package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// loneLines is how much is shown of each part of a step that only one side has.
const loneLines = 12

// explanation words the verdict. Quote sets off a name.
func (d *Difference) explanation(quote func(string) string) string {
	text := map[Verdict]string{
		Diverged: "same input, different output", Edited: "the input changed", Followed: "follows from ",
		Added: "only in the new recording", Removed: "only in the old recording",
	}[d.Verdict]
	switch {
	case d.Verdict == Followed:
		text += quote(d.After)
	case d.After != "":
		text += ", after " + quote(d.After) + " differed"
	}
	return text + sheet.When(len(d.Output) == 0 && (d.Verdict == Edited || d.Verdict == Followed), "; the output is the same")
}

// Changes returns what is worth reading. A step that ran or did not because of an
// earlier difference needs no more than its name.
func (d *Difference) Changes() []Change {
	lone := d.Verdict == Added || d.Verdict == Removed
	if lone && d.After != "" {
		return nil
	}
	list := slices.Concat(d.Input, d.Output)
	for i, c := range list {
		if rest := len(c.Lines) - loneLines; lone && rest > 1 {
			list[i].Lines = append(slices.Clip(c.Lines[:loneLines]), fmt.Sprintf("@@ and %d more lines", rest))
		}
	}
	return list
}

func (c *Comparison) Summary() string {
	counts := map[Verdict]int{}
	for _, d := range c.Differences {
		counts[d.Verdict]++
	}
	var parts []string
	for _, v := range []Verdict{Diverged, Edited, Followed, Added, Removed} {
		if counts[v] > 0 {
			parts = append(parts, humanize.Comma(int64(counts[v]))+" "+string(v))
		}
	}
	return plain.Count(len(c.Differences), "difference") + ": " + strings.Join(parts, ", ")
}

const keptNote = "compared with the nearest old request, which is still recorded in "

// Lines returns the differences for a terminal, and nothing if there are none.
func (c *Comparison) Lines() []sheet.Line {
	if len(c.Differences) == 0 {
		return nil
	}
	var s sheet.Sheet
	s.Add(plain.Bad, 0, "--- "+c.Old)
	s.Add(plain.Good, 0, "+++ "+c.New)
	for _, d := range c.Differences {
		s.Gap()
		s.Add(plain.Strong, 0, d.Name, d.explanation(unquoted))
		if d.Kept != "" {
			s.Add(plain.Faint, 2, keptNote+d.Kept)
		}
		for _, change := range d.Changes() {
			s.Add(plain.Faint, 2, change.Path)
			for _, line := range change.Lines {
				s.Add(map[byte]plain.Tone{'-': plain.Bad, '+': plain.Good, '@': plain.Faint}[line[0]], 2, spaced(line))
			}
		}
	}
	s.Gap()
	s.Add(plain.Normal, 0, c.Summary())
	if c.First != "" {
		s.Add(plain.Warning, 0, "first divergence: "+c.First)
	}
	return s.Lines
}

// spaced sets the mark of a diff's line apart from its text.
func spaced(line string) string {
	if line[0] == '@' {
		return line
	}
	return line[:1] + sheet.When(len(line) > 1, " ") + line[1:]
}

// Markdown returns the differences for a pull request, and "" if there are none.
// All recorded text stands in code spans and blocks, where it has no effect.
func (c *Comparison) Markdown() string {
	if len(c.Differences) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "## %s → %s\n\n%s.", codeSpan(c.Old), codeSpan(c.New), c.Summary())
	if c.First != "" {
		fmt.Fprintf(&b, " The first divergence is at %s.", codeSpan(c.First))
	}
	for _, d := range c.Differences {
		fmt.Fprintf(&b, "\n\n### %s: %s", codeSpan(d.Name), d.explanation(codeSpan))
		if d.Kept != "" {
			fmt.Fprintf(&b, "\n\nIt is %s%s.", keptNote, codeSpan(d.Kept))
		}
		var lines []string
		for _, change := range d.Changes() {
			lines = append(lines, "@@ "+sheet.Dotted(change.Path)+" @@")
			for _, line := range change.Lines {
				lines = append(lines, spaced(line))
			}
		}
		if text := plain.Text(strings.Join(lines, "\n")); text != "" {
			fence := backticks(text, 3)
			fmt.Fprintf(&b, "\n\n%sdiff\n%s\n%s", fence, text, fence)
		}
	}
	return b.String()
}

func unquoted(name string) string { return name }

func codeSpan(text string) string {
	text = plain.Text(sheet.Dotted(text))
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

// Explanation words the verdict.
func (d *Difference) Explanation() string { return d.explanation(unquoted) }
