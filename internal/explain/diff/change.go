package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
)

// A Change is one part of a question or an answer that differs. The differences that have
// the same change share one.
type Change struct {
	Path string `json:"path"`
	// Lines is a unified diff.
	Lines []Line `json:"lines"`
	// Edits lists what was replaced by what. It is empty if only one side has the part.
	Edits []Edit `json:"edits,omitempty"`

	id     int  // tells it from the others of its comparison
	isCall bool // it is to a model's call of a tool
	turn   int  // as in field
}

// An Edit replaces some words or lines. Either side may be empty.
type Edit struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// The marks of lines.
const (
	Minus   = '-'
	Plus    = '+'
	Context = ' '
	Gap     = '@' // stands for lines that are left out
)

// A Line is one of a diff.
type Line struct {
	Mark byte
	Text string

	// changed holds the words that differ, unless most of them do.
	changed []span
}

// MarshalJSONTo writes the line as one string, which is "@@" for a gap.
func (l Line) MarshalJSONTo(enc *jsontext.Encoder) error {
	if l.Mark == Gap {
		return json.MarshalEncode(enc, "@@")
	}
	return json.MarshalEncode(enc, string(l.Mark)+l.Text)
}

// A changeLog holds the changes between each two fields that have been compared.
type changeLog struct {
	byFields map[[2]Digest][]*Change
	count    int
}

// between compares fields by name, in the order of the new ones.
func (log *changeLog) between(old, updated fields) (list []*Change) {
	was := make(map[string]*field, len(old))
	for _, f := range old {
		was[f.name] = f
	}
	for _, f := range updated {
		list = append(list, log.of(was[f.name], f)...)
		delete(was, f.name)
	}
	for _, f := range old {
		if was[f.name] != nil {
			list = append(list, log.of(f, nil)...)
		}
	}
	return list
}

// of compares two fields, of which one may be nil.
func (log *changeLog) of(old, updated *field) []*Change {
	var key [2]Digest
	for i, f := range []*field{old, updated} {
		if f != nil {
			key[i] = f.sum
		}
	}
	list, known := log.byFields[key]
	if known || key[0] == key[1] {
		return list
	}
	var found []jsondiff.Change
	f := cmp.Or(updated, old)
	switch {
	case old == nil:
		found = []jsondiff.Change{{Path: f.name, Kind: jsondiff.Added, New: f.shown()}}
	case updated == nil:
		found = []jsondiff.Change{{Path: f.name, Kind: jsondiff.Removed, Old: f.shown()}}
	default:
		found = jsondiff.Compare(f.name, old.shown(), updated.shown())
	}
	for _, c := range found {
		change := newChange(c)
		log.count++
		change.id, change.isCall, change.turn = log.count, f.written != "", f.turn
		list = append(list, change)
	}
	log.byFields[key] = list
	return list
}

func (f *field) shown() any {
	if f.written != "" {
		return f.written
	}
	return f.value()
}

func newChange(c jsondiff.Change) *Change {
	linesOf := func(v any, absent bool) []string {
		switch {
		case absent:
			return nil
		case c.OnlyLineEndings() || c.Kind == jsondiff.Changed && conversation.Spell(c.Old) == conversation.Spell(c.New):
			return []string{string(jsonval.Compact(v))} // as plain text, the two would look alike
		}
		return strings.Split(conversation.Spell(v), "\n")
	}
	old, updated := linesOf(c.Old, c.Kind == jsondiff.Added), linesOf(c.New, c.Kind == jsondiff.Removed)
	change := &Change{Path: c.Path}
	const around = 3 // lines of context
	done := 0
	for i, d := range lcs.DiffLines(old, updated) {
		between := old[done:d.Start]
		switch n := len(between); {
		case i == 0:
			between = between[max(0, n-around):]
		case n > 2*around:
			change.Lines = append(append(change.Lines, marked(Context, between[:around])...), Line{Mark: Gap})
			between = between[n-around:]
		}
		removed, added := marked(Minus, old[d.Start:d.End]), marked(Plus, updated[d.ReplStart:d.ReplEnd])
		if c.Kind == jsondiff.Changed {
			change.Edits = append(change.Edits, markWords(removed, added)...)
		}
		change.Lines = slices.Concat(change.Lines, marked(Context, between), removed, added)
		done = d.End
	}
	change.Lines = append(change.Lines, marked(Context, old[done:min(len(old), done+around)])...)
	return change
}

func marked(mark byte, texts []string) []Line {
	lines := make([]Line, len(texts))
	for i, text := range texts {
		lines[i] = Line{Mark: mark, Text: text}
	}
	return lines
}
