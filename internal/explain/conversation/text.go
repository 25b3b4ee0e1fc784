package conversation

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// Spell returns text as it is, and any other value as JSON: on one line if it is short.
func Spell(v any) string {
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
