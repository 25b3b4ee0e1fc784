package diff

import (
	"strings"
	"unicode"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/similar"
)

// A Change is one part of a question or an answer that differs.
type Change struct {
	Path string `json:"path"`
	// Lines is a unified diff: each starts with "-", "+" or a space, and "@@"
	// stands between two hunks.
	Lines []string `json:"lines"`

	echo bool
}

// changes compares fields by name, in the order of the new ones.
func changes(old, updated fields) (list []Change) {
	add := func(found []jsondiff.Change, echo bool) {
		for _, c := range found {
			list = append(list, Change{c.Path, diffLines(c), echo})
		}
	}
	was := make(map[string]field, len(old))
	for _, f := range old {
		was[f.name] = f
	}
	for _, f := range updated {
		if before, ok := was[f.name]; ok {
			add(jsondiff.Compare(f.name, before.value, f.value), f.echo && before.echo)
		} else {
			add([]jsondiff.Change{{Path: f.name, Kind: jsondiff.Added, New: f.value}}, f.echo)
		}
		delete(was, f.name)
	}
	for _, f := range old {
		if _, gone := was[f.name]; gone {
			add([]jsondiff.Change{{Path: f.name, Kind: jsondiff.Removed, Old: f.value}}, f.echo)
		}
	}
	return list
}

func diffLines(c jsondiff.Change) (lines []string) {
	side := func(v any, absent bool) []byte {
		switch {
		case absent:
			return nil
		case c.OnlyLineEndings() || c.Kind == jsondiff.Changed && conversation.Spell(c.Old) == conversation.Spell(c.New):
			return append(jsonval.Compact(v), '\n') // as plain text, the two would look alike
		}
		return []byte(conversation.Spell(v) + "\n")
	}
	const header = 4 // lines, up to that of the first hunk
	unified := diff.Diff("", side(c.Old, c.Kind == jsondiff.Added), "", side(c.New, c.Kind == jsondiff.Removed))
	for line := range strings.Lines(string(unified)) {
		if strings.HasPrefix(line, "@@") {
			line = "@@"
		}
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines[min(header, len(lines)):]
}

// words is a set of words.
type words = similar.Set[string]

func wordsOf(texts []string) words {
	return similar.NewSet(strings.FieldsFunc(strings.Join(texts, " "), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }))
}

// An edit is the words on the lines that some changes removed and added.
type edit struct{ removed, added words }

func editOf(list []Change) edit {
	byMark := map[byte][]string{}
	for _, c := range list {
		for _, line := range c.Lines {
			byMark[line[0]] = append(byMark[line[0]], line)
		}
	}
	return edit{wordsOf(byMark['-']), wordsOf(byMark['+'])}
}

// net returns the edit without the words that are on both sides.
func (e edit) net() edit { return edit{e.removed.Without(e.added), e.added.Without(e.removed)} }

// within reports whether other removes and adds all the words that e does.
func (e edit) within(other edit) bool {
	return len(e.added.Without(other.added)) == 0 && len(e.removed.Without(other.removed)) == 0
}

// A quoteIndex finds the changed answer that a changed question quotes. It shows
// what followed from what where there is no graph to say so.
type quoteIndex map[string]*changedAnswer // the latest, by each word that it gained

type changedAnswer struct {
	name string
	edit
}

func (q quoteIndex) add(name string, answer []Change) {
	changed := &changedAnswer{name, editOf(answer)}
	for _, word := range changed.net().added {
		q[word] = changed
	}
}

// source returns the name of an answer that lost and gained all the words that the
// question did, or "".
func (q quoteIndex) source(question []Change) (name string) {
	e := editOf(question).net()
	if len(e.removed) == 0 {
		return "" // a few words more are as likely an edit to the prompt
	}
	tried := map[*changedAnswer]bool{nil: true}
	for _, word := range e.added {
		if answer := q[word]; !tried[answer] && e.within(answer.edit) {
			name = max(name, answer.name) // any will do, but always the same one
		}
		tried[q[word]] = true
	}
	return name
}
