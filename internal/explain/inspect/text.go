package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// A Line is some text for a terminal, which may hold newlines.
type Line struct {
	Tone plain.Tone
	Text string
}

// A sheet collects lines. Recorded text is either kept to one line or quoted
// behind a bar, so it cannot pass for a heading.
type sheet struct{ lines []Line }

// add writes one line at an indent, from the parts that are not empty.
func (s *sheet) add(tone plain.Tone, indent int, parts ...string) {
	s.lines = append(s.lines, Line{tone, strings.Repeat(" ", indent) + dotted(parts...)})
}

func (s *sheet) gap() {
	if len(s.lines) > 0 {
		s.add(plain.Normal, 0)
	}
}

// quote writes a label and the text under it, unless there is no text.
func (s *sheet) quote(tone plain.Tone, indent int, label, text string) {
	if text = strings.Trim(text, "\r\n"); text == "" {
		return
	}
	if label != "" {
		s.add(map[bool]plain.Tone{false: plain.Faint, true: plain.Bad}[tone == plain.Bad], indent, label)
	}
	bar := strings.Repeat(" ", indent) + "│ "
	s.lines = append(s.lines, Line{tone, strings.ReplaceAll(bar+strings.ReplaceAll(text, "\n", "\n"+bar), "│ \n", "│\n")})
}

func dotted(parts ...string) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.ReplaceAll(strings.Join(parts, " · "), "\n", `\n`)
}

// when returns the formatted text, or "" unless the condition holds.
func when(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func duration(ms int64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.1f s", float64(ms)/1000)
	}
	return when(ms > 0, "%d ms", ms)
}

// spell returns text as it is, and any other value as JSON: on one line if it is short.
func spell(v any) string {
	const short = 100
	if text := jsonval.Text(v); len(text) <= short || jsonval.Kind(v) == "string" {
		return text
	}
	return strings.TrimSuffix(string(jsonval.Indent(v)), "\n")
}

// excerpt keeps the start of a long text.
func excerpt(text string, lines int) string {
	const perLine = 100
	kept := strings.SplitAfterN(text, "\n", lines+1)
	if short := plain.Cut(strings.Join(kept[:min(lines, len(kept))], ""), lines*perLine); short != text {
		return fmt.Sprintf("%s\n(%s in all; --json has the rest)", strings.TrimSuffix(short, "\n"), humanize.Bytes(uint64(len(text))))
	}
	return text
}
