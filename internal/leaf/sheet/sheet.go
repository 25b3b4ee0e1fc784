// Package sheet lays out reports for a terminal, in which recorded text cannot pass for
// the report's own words.
package sheet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/plain"
)

// A Line is some text for a terminal, which may hold newlines.
type Line struct {
	Tone plain.Tone
	Text string
}

// A Sheet collects lines. Recorded text is either kept to one line or quoted
// behind a bar, so it cannot pass for a heading.
type Sheet struct {
	Lines []Line
	// Print, if set, is given each line in place of Lines, so that a long report takes no memory.
	Print func(Line)

	begun bool
}

func (s *Sheet) put(line Line) {
	s.begun = true
	if s.Print != nil {
		s.Print(line)
		return
	}
	s.Lines = append(s.Lines, line)
}

// Add writes one line at an indent, from the parts that are not empty.
func (s *Sheet) Add(tone plain.Tone, indent int, parts ...string) {
	s.put(Line{tone, strings.Repeat(" ", indent) + Dotted(parts...)})
}

// Gap writes an empty line, unless it would be the first.
func (s *Sheet) Gap() {
	if s.begun {
		s.Add(plain.Normal, 0)
	}
}

// Quote writes a label and the text under it, unless there is no text.
func (s *Sheet) Quote(tone plain.Tone, indent int, label, text string) {
	text = strings.Trim(text, "\r\n")
	if text == "" {
		return
	}
	switch {
	case label != "" && tone == plain.Bad:
		s.Add(plain.Bad, indent, label)
	case label != "":
		s.Add(plain.Faint, indent, label)
	}
	bar := strings.Repeat(" ", indent) + "│ "
	s.put(Line{tone, strings.ReplaceAll(bar+strings.ReplaceAll(text, "\n", "\n"+bar), "│ \n", "│\n")})
}

// Dotted joins the parts that are not empty into one line.
func Dotted(parts ...string) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.ReplaceAll(strings.Join(parts, " · "), "\n", `\n`)
}

// When returns the formatted text, or "" unless the condition holds.
func When(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// Duration words some milliseconds. It is empty for none.
func Duration(ms int64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.1f s", float64(ms)/1000)
	}
	return When(ms > 0, "%d ms", ms)
}
