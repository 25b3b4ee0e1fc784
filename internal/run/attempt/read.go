package attempt

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/ledger"
)

// read returns a fixture of the work. Only the fields that a fixture's input has are
// compared, so one that is misspelt would hide every change, and is an error. Fields
// that resemble none of the work's are another tool's.
func (r *Runner) read(id fixtures.ID, w *Work) (*fixtures.Fixture, error) {
	f, err := r.from.Read(w.recorded(id))
	if err != nil || f.IsNative() {
		return f, err
	}
	for _, name := range slices.Sorted(maps.Keys(f.Input)) {
		if _, known := w.Input[name]; known {
			continue
		}
		for _, meant := range slices.Sorted(maps.Keys(w.Input)) {
			if _, has := f.Input[meant]; !has && isSlip(name, meant) {
				return nil, ledger.Errorf(ledger.FixtureDamaged, "%s has input.%s, which step %q does not; did you mean %q?", r.from.Path(id), name, w.Step, meant)
			}
		}
	}
	return f, nil
}

// isSlip reports whether name is meant with one letter wrong, two swapped, or a capital.
// It is stricter than a suggestion, since another tool's "total" is no "tool", and its
// "maxTokens" no mistake.
func isSlip(name, meant string) bool {
	name = strings.ToLower(name)
	if name != meant && name == strings.ReplaceAll(meant, "_", "") {
		return false
	}
	distance := levenshtein.ComputeDistance(name, meant)
	sameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(name))), slices.Sorted(slices.Values([]byte(meant))))
	return distance <= 1 || distance == 2 && sameLetters
}

// hasFixture reports whether the run replays a folder with a file for the work's next attempt.
func (r *Runner) hasFixture(w *Work) bool {
	if r.from == nil {
		return false
	}
	_, err := r.from.Read(r.peekID(w.Step))
	failure, failed := errors.AsType[*ledger.Error](err)
	return !failed || failure.Code != ledger.FixtureMissing
}
