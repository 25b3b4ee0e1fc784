package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// leftovers returns the test of which recorded steps a run has shown to be gone: those
// that the workflow no longer has, and items and turns past the last one. A step on a
// branch that the run did not take stays.
func (r *run) leftovers(steps map[string]*ledger.Step) func(step string) bool {
	onDisk := map[string]string{} // the ids that are no file names
	for _, s := range r.root.Steps() {
		onDisk[store.PortableName(s.ID)] = s.ID
	}
	for id := range steps {
		onDisk[store.PortableName(id)] = id
	}
	return func(step string) bool {
		if id, known := onDisk[step]; known {
			step = id
		}
		_, t, err := r.root.taskOf(step)
		if _, unloaded := errors.AsType[unloadedError](err); unloaded {
			return false
		}
		if err != nil || isWhole(step, t) || !slices.Contains(callingVerbs, t.Verb) {
			return true
		}
		path := append(stepid.Outer(step), step)
		for i, outer := range path[:len(path)-1] {
			part := path[i+1]
			isItemOrTurn := !strings.HasPrefix(part, outer+".")
			if whole := steps[outer]; isItemOrTurn && whole != nil && whole.Status == ledger.Completed && steps[part] == nil {
				return true
			}
		}
		return false
	}
}
