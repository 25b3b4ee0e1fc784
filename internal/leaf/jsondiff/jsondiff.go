// Package jsondiff lists the paths at which two JSON values differ. Misses,
// stale fixtures, goldens and the diff command all report through it.
package jsondiff

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// Kind says on which sides a path exists.
type Kind int

// The kinds of change.
const (
	Changed Kind = iota
	Added
	Removed
)

// A Change is one path at which two values differ.
type Change struct {
	Path     string
	Kind     Kind
	Old, New any
}

// Compare returns the changes from old to updated, sorted by key and index. Each
// path starts with root, which may be empty.
func Compare(root string, old, updated any) []Change {
	return compare(nil, root, old, updated)
}

func compare(changes []Change, path string, old, updated any) []Change {
	side := func(path string, a, b any, inOld, inNew bool) {
		switch {
		case !inOld:
			changes = append(changes, Change{Path: path, Kind: Added, New: b})
		case !inNew:
			changes = append(changes, Change{Path: path, Kind: Removed, Old: a})
		default:
			changes = compare(changes, path, a, b)
		}
	}
	switch old := old.(type) {
	case map[string]any:
		if updated, ok := updated.(map[string]any); ok {
			names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(updated))
			slices.Sort(names)
			for _, name := range slices.Compact(names) {
				a, inOld := old[name]
				b, inNew := updated[name]
				side(Member(path, name), a, b, inOld, inNew)
			}
			return changes
		}
	case []any:
		if updated, ok := updated.([]any); ok {
			for i := range max(len(old), len(updated)) {
				side(path+"["+strconv.Itoa(i)+"]", at(old, i), at(updated, i), i < len(old), i < len(updated))
			}
			return changes
		}
	default:
		if old == updated {
			return changes
		}
	}
	return append(changes, Change{Path: path, Old: old, New: updated})
}

func at(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

// Member returns the path of an object's member.
func Member(path, name string) string {
	odd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	switch {
	case name == "" || unicode.IsDigit(rune(name[0])) || strings.ContainsFunc(name, odd):
		return path + "[" + strconv.Quote(name) + "]"
	case path == "":
		return name
	}
	return path + "." + name
}

const (
	context = 24  // runes shown on each side of the part that differs
	width   = 120 // runes shown of one value
)

// Excerpts returns both values as JSON on one line, cut to the part that
// differs. A side that lacks the path is "(absent)".
func (c Change) Excerpts() (old, updated string) {
	a, oldIsText := c.Old.(string)
	b, newIsText := c.New.(string)
	if oldIsText && newIsText {
		return excerpts([]rune(a), []rune(b))
	}
	show := func(v any, absent bool) string {
		if absent {
			return "(absent)"
		}
		return plain.Cut(string(jsonval.Compact(v)), width)
	}
	return show(c.Old, c.Kind == Added), show(c.New, c.Kind == Removed)
}

// common returns how many runes two texts share at their start and at their end.
func common(a, b []rune) (head, tail int) {
	shared := min(len(a), len(b))
	for head < shared && a[head] == b[head] {
		head++
	}
	for tail < shared-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

func excerpts(a, b []rune) (string, string) {
	head, tail := common(a, b)
	cut := func(text []rune) string {
		from := max(0, head-context)
		to := min(len(text), len(text)-tail+context, from+width)
		part := string(text[from:to])
		if from > 0 {
			part = "…" + part
		}
		if to < len(text) {
			part += "…"
		}
		return string(jsonval.Compact(part))
	}
	return cut(a), cut(b)
}

// OnlyLineEndings reports whether the two values are text that is equal but for
// CRLF against LF.
func (c Change) OnlyLineEndings() bool {
	a, oldIsText := c.Old.(string)
	b, newIsText := c.New.(string)
	return oldIsText && newIsText && strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
}

// Report lays out the first few changes between a recording and what happened
// now, with each line indented.
func Report(changes []Change) string {
	const most = 5
	var lines []string
	for _, c := range changes[:min(most, len(changes))] {
		old, updated := c.Excerpts()
		if c.OnlyLineEndings() {
			c.Path += " (only the line endings differ)"
		}
		lines = append(lines, "  "+c.Path, "    recorded: "+old, "    now:      "+updated)
	}
	if rest := len(changes) - most; rest > 0 {
		lines = append(lines, "  and "+plain.Count(rest, "more difference"))
	}
	return strings.Join(lines, "\n")
}
