package ledger

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
)

// Read reads a ledger file, also one whose run was killed while it was being updated.
func Read(path string) (*Ledger, error) {
	data, err := files.ReadText(path)
	if err != nil {
		return nil, err
	}
	l := new(Ledger)
	if err := jsonval.Decode(data, l); err != nil {
		l = new(Ledger)
		if jsonval.Decode(mend(data), l) != nil {
			return nil, fmt.Errorf("%s is no ledger: %w", path, err)
		}
	}
	switch {
	case l.Version > Version:
		return nil, fmt.Errorf("%s has ledger version %d; upgrade retake to read it", path, l.Version)
	case l.RunID == "" || l.Steps == nil:
		return nil, fmt.Errorf("%s is no ledger: it has no runId or no steps; write one with --ledger-out", path)
	}
	for id, step := range l.AllSteps() {
		if step == nil {
			return nil, fmt.Errorf("%s is no ledger: step %q is null", path, id)
		}
	}
	return l, nil
}

// mend removes what an interrupted update leaves behind. While a run lasts, each step and
// effect in its ledger is a line that starts with a tab, and an update adds a line and then
// blanks the one that it replaces. So one line may be incomplete, or two may have one name.
func mend(data []byte) (mended []byte) {
	var members map[string]any // of "steps" or "effects", while inside one of those
	for line := range bytes.Lines(data) {
		switch member, isMember := bytes.CutPrefix(line, []byte("\t")); {
		case isMember && members != nil:
			v, _ := jsonval.Parse(fmt.Appendf(nil, "{%s}", bytes.TrimPrefix(member, []byte(",")))) // an incomplete line adds nothing
			added, _ := v.(map[string]any)
			maps.Copy(members, added)
		case members != nil: // the line has the object's closing brace
			mended = append(mended, bytes.TrimSuffix(jsonval.Compact(members), []byte("}"))...)
			mended = append(mended, line...)
			members = nil
		case string(line) == "\"steps\":{\n" || string(line) == "\"effects\":{\n":
			mended = append(mended, bytes.TrimSuffix(line, []byte("{\n"))...)
			members = map[string]any{}
		default:
			mended = append(mended, line...)
		}
	}
	return mended
}
