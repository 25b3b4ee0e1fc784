package history

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/ledger"
)

// Progress keeps the ledger of a run up to date while it runs, in case it is killed.
//
// Writing all of the ledger for each step would take quadratic time. So the file has blank
// room in its steps and its effects. A change is written into that room, and the entry that
// it replaces is blanked, which leaves the file plain JSON. [ledger.Read] mends one whose
// run was killed in the middle of that.
type Progress struct {
	// Copy, if set, is the path of a second file to keep.
	Copy string

	whole          *ledger.Ledger
	paths          []string // of the files, once they have been written
	steps, effects object
}

// An object knows where the members of one JSON object lie in the file.
type object struct {
	members map[string]span
	first   string // it has no comma, so it cannot be blanked
	room    span
}

type span struct{ start, end int }

// An edit overwrites a part of the file.
type edit struct {
	at   int
	text []byte
}

// Add saves an update, as [ledger.Ledger.Merge] takes one.
func (p *Progress) Add(update *ledger.Ledger) error {
	if p.whole == nil {
		p.whole = update
	}
	isSmall := p.paths != nil && update.Graph == nil && reflect.DeepEqual(update.State, p.whole.State)
	p.whole.Merge(update)
	if isSmall {
		// Effects come first, so that no step is finished without its own.
		effects, effectsFit := editsFor(&p.effects, update.Effects)
		steps, stepsFit := editsFor(&p.steps, update.Steps)
		if effectsFit && stepsFit && p.apply(append(effects, steps...)) == nil {
			return nil
		}
	}
	return p.rewrite()
}

// rewrite writes all of the ledger, with new room.
func (p *Progress) rewrite() error {
	head := jsonval.Compact(struct {
		*ledger.Ledger
		Steps   struct{} `json:"steps,omitzero"`
		Effects struct{} `json:"effects,omitzero"`
	}{Ledger: p.whole})
	text := bytes.TrimSuffix(head, []byte("}"))
	text, p.effects = appendObject(text, "effects", p.whole.Effects)
	text, p.steps = appendObject(text, "steps", p.whole.Steps)
	text = append(text, "}\n"...)

	paths, err := []string{pathOf(p.whole.RunID)}, save(p.whole.RunID, text)
	if info, statErr := os.Lstat(p.Copy); p.Copy != "" && (statErr != nil || info.Mode().IsRegular()) { // a pipe gets only the final ledger
		paths, err = append(paths, p.Copy), errors.Join(err, files.Write(p.Copy, text))
	}
	p.paths = nil
	if err == nil {
		p.paths = paths
	}
	return err
}

// appendObject appends an object with a line for each member, and thrice as much room, since
// each step is written when it begins and again when it ends.
func appendObject[V any](text []byte, name string, values map[string]V) ([]byte, object) {
	const leastRoom = 16 << 10
	text = append(text, ",\n\""+name+"\":{"...)
	o, start := object{members: map[string]span{}}, len(text)
	for i, key := range slices.Sorted(maps.Keys(values)) {
		line := memberLine(key, values[key])
		if i == 0 {
			o.first, line = key, bytes.Replace(line, []byte(","), nil, 1)
		}
		o.members[key] = span{len(text), len(text) + len(line)}
		text = append(text, line...)
	}
	if len(values) > 0 {
		o.room = span{len(text), len(text) + max(leastRoom, 3*(len(text)-start))}
		text = append(text, blank(o.room)...)
	}
	return append(text, "\n}"...), o
}

const indent = "\n\t"

func memberLine(key string, value any) []byte {
	return slices.Concat([]byte(indent+","), jsonval.Compact(key), []byte(":"), jsonval.Compact(value))
}

func blank(s span) []byte { return bytes.Repeat([]byte(" "), s.end-s.start) }

// editsFor returns what puts values into the object, and reports whether edits can do that.
func editsFor[V any](o *object, values map[string]V) (edits []edit, fit bool) {
	for key, value := range values {
		line := memberLine(key, value)
		if key == o.first || len(line) > o.room.end-o.room.start {
			return nil, false
		}
		edits = append(edits, edit{o.room.start, line})
		if old, ok := o.members[key]; ok {
			old.start += len(indent)
			edits = append(edits, edit{old.start, blank(old)})
		}
		o.members[key] = span{o.room.start, o.room.start + len(line)}
		o.room.start += len(line)
	}
	return edits, true
}

func (p *Progress) apply(edits []edit) error {
	for _, path := range p.paths {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		for _, e := range edits {
			if _, err = f.WriteAt(e.text, int64(e.at)); err != nil {
				break
			}
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}
