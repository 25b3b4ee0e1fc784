package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/plain"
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
	return text + when(len(d.Output) == 0 && (d.Verdict == Edited || d.Verdict == Followed), "; the output is the same")
}

// changes returns what is worth reading. A step that ran or did not because of an
// earlier difference needs no more than its name.
func (d *Difference) changes() []Change {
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

func (c *Comparison) summary() string {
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
func (c *Comparison) Lines() []Line {
	if len(c.Differences) == 0 {
		return nil
	}
	var s sheet
	s.add(plain.Bad, 0, "--- "+c.Old)
	s.add(plain.Good, 0, "+++ "+c.New)
	for _, d := range c.Differences {
		s.gap()
		s.add(plain.Strong, 0, d.Name, d.explanation(unquoted))
		if d.Kept != "" {
			s.add(plain.Faint, 2, keptNote+d.Kept)
		}
		for _, change := range d.changes() {
			s.add(plain.Faint, 2, change.Path)
			for _, line := range change.Lines {
				s.add(map[byte]plain.Tone{'-': plain.Bad, '+': plain.Good, '@': plain.Faint}[line[0]], 2, spaced(line))
			}
		}
	}
	s.gap()
	s.add(plain.Normal, 0, c.summary())
	if c.First != "" {
		s.add(plain.Warning, 0, "first divergence: "+c.First)
	}
	return s.lines
}

// spaced sets the mark of a diff's line apart from its text.
func spaced(line string) string {
	if line[0] == '@' {
		return line
	}
	return line[:1] + when(len(line) > 1, " ") + line[1:]
}

// Markdown returns the differences for a pull request, and "" if there are none.
// All recorded text stands in code spans and blocks, where it has no effect.
func (c *Comparison) Markdown() string {
	if len(c.Differences) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "## %s → %s\n\n%s.", codeSpan(c.Old), codeSpan(c.New), c.summary())
	if c.First != "" {
		fmt.Fprintf(&b, " The first divergence is at %s.", codeSpan(c.First))
	}
	for _, d := range c.Differences {
		fmt.Fprintf(&b, "\n\n### %s: %s", codeSpan(d.Name), d.explanation(codeSpan))
		if d.Kept != "" {
			fmt.Fprintf(&b, "\n\nIt is %s%s.", keptNote, codeSpan(d.Kept))
		}
		var lines []string
		for _, change := range d.changes() {
			lines = append(lines, "@@ "+dotted(change.Path)+" @@")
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
	text = plain.Text(dotted(text))
	ticks, pad := backticks(text, 1), when(strings.Contains(text, "`"), " ")
	return ticks + pad + text + pad + ticks
}

// backticks returns a run of at least n that is longer than any in text.
func backticks(text string, n int) string {
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '`' }) {
		n = max(n, len(run)+1)
	}
	return strings.Repeat("`", n)
}
