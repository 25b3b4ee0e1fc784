package conversation

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// shortJSON is the most bytes of JSON that go on one line.
const shortJSON = 100

// Spell returns text as it is, and any other value as JSON: on one line if it is short.
func Spell(v any) string {
	if text := jsonval.Text(v); len(text) <= shortJSON || jsonval.Kind(v) == "string" {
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

// OneLine returns a JSON document without its layout, and any other text as it is. Members
// keep their order, and numbers their spelling.
func OneLine(text string) string { return format(text) }

// layOut is like [OneLine], but indents a long document.
func layOut(text string) string {
	if line := OneLine(text); len(line) <= shortJSON {
		return line
	}
	return format(text, jsontext.WithIndent("  "))
}

func format(text string, opts ...jsontext.Options) string {
	const deepest = 64 // indentation grows with the square of the nesting
	if !opensDocument(text) {
		return text
	}
	value := jsontext.Value(text)
	if jsonval.DeeperThan(value, deepest) || value.Format(append(opts, jsontext.AllowDuplicateNames(true))...) != nil {
		return text
	}
	return string(value)
}

func opensDocument(text string) bool { return jsonval.IsDocument([]byte(text[:min(len(text), 64)])) }

// ValueOf returns the object or array that text spells, or else the text.
func ValueOf(text string) any {
	if opensDocument(text) {
		if v, err := jsonval.Parse([]byte(text)); err == nil {
			return v
		}
	}
	return text
}
