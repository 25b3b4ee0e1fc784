// Package plain words messages for people, and keeps other people's text inert
// in them.
package plain

import (
	"fmt"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize/english"
)

// Text spells out each character that a terminal would obey or that reorders
// text, and leaves newlines and tabs.
func Text(s string) string {
	if !strings.ContainsFunc(s, active) {
		return s
	}
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if active(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// active reports whether [Text] spells a character out. Invalid UTF-8 reads as the replacement character.
func active(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r) || r == unicode.ReplacementChar
}

// Line returns s with each run of white space as one space, cut to n runes.
func Line(s string, n int) string { return Cut(strings.Join(strings.Fields(s), " "), n) }

// Brief is like [Line], but never cuts through a word. It is for text that has yet to be
// scrubbed, since half of a secret would not be known for one.
func Brief(s string, n int) string {
	line := strings.Join(strings.Fields(s), " ")
	if cut := Cut(line, n); cut != line {
		return cut[:strings.LastIndexByte(cut, ' ')+1] + "…"
	}
	return line
}

// Cut shortens s to n runes and marks the cut.
func Cut(s string, n int) string {
	for i := range s {
		if n <= 0 {
			return s[:i] + "…"
		}
		n--
	}
	return s
}

// Count returns a number with its noun: "1 miss", "2 misses".
func Count(n int, noun string) string { return english.Plural(n, noun, "") }

// Times returns "once", "twice" or "3 times".
func Times(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return Count(n, "time")
}

// Command returns words as a line that is safe to paste into a shell.
func Command(words ...string) string { return shellescape.QuoteCommand(words) }

// Closest returns the name that word is most likely a slip for, or "".
func Closest(word string, names []string) string {
	best, least := "", len(word)/3+2
	for _, name := range names {
		if max(len(name)-len(word), len(word)-len(name)) >= least {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); d < least && d < len(word) {
			best, least = name, d
		}
	}
	return best
}

// Suggest returns the end of a message about an unknown word: the closest name,
// or else the first few that exist.
func Suggest(word string, names []string) string {
	const most = 32
	if best := Closest(word, names); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	switch {
	case len(names) == 0:
		return "there are none"
	case len(names) > most:
		return "choose from " + strings.Join(names[:most], ", ") + ", …"
	}
	return "choose from " + strings.Join(names, ", ")
}

// A Tone is how a line looks on a terminal. Its value is the terminal's own code.
type Tone int

// The tones.
const (
	Normal  Tone = 0
	Strong  Tone = 1
	Faint   Tone = 2
	Bad     Tone = 31
	Good    Tone = 32
	Warning Tone = 33
)
