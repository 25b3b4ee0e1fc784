package attempt

import (
	"cmp"
	"regexp"
	"sync"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
)

// Recordings are filed by an item's index, which changes when its list does. This file
// finds an item's recording at its old index, so that a top-up does not call it again.

var itemIndex = regexp.MustCompile(`\[\d+]`)

// family returns "mail[].send" for "mail[2].send", and so is the same for all items of a for_each.
func family(step string) string { return itemIndex.ReplaceAllString(step, "[]") }

// A recordedItem is a step of a for_each that the folder has a fixture for.
type recordedItem struct{ step, input string }

// itemsIn returns what reads the items that a folder has now, by family.
func itemsIn(from *fixtures.Folder) func() map[string][]recordedItem {
	ids, _ := from.List() // with no list, no item has moved
	return sync.OnceValue(func() map[string][]recordedItem {
		items := map[string][]recordedItem{}
		for _, id := range ids {
			if name := family(id.Step); id.Attempt == 1 && name != id.Step {
				if f, err := from.Read(id); err == nil && f.IsNative() {
					items[name] = append(items[name], recordedItem{id.Step, bareText(f.Input)})
				}
			}
		}
		return items
	})
}

// bareText returns the JSON of a scrubbed value, which is the same whichever secrets it had.
func bareText(clean any) string { return scrub.Bare(string(jsonval.Compact(clean))) }

// recorded returns the id under which the replayed folder has an attempt of the work.
func (w *Work) recorded(id fixtures.ID) fixtures.ID {
	return fixtures.ID{Step: cmp.Or(w.movedFrom, id.Step), Attempt: id.Attempt}
}

// staysInPlace reports whether the work's recordings are already where the take needs them.
func (r *Runner) staysInPlace(w *Work) bool { return r.session.InPlace() && w.movedFrom == "" }

// findFixtures is like isRecorded, but also looks at the other indexes of an item. Each
// recording stands for one item only.
func (r *Runner) findFixtures(w *Work) bool {
	if r.claim(w, w.Step) {
		return true
	}
	if family(w.Step) == w.Step || r.mode.AllowStale {
		return false
	}
	items, input := r.items()[family(w.Step)], bareText(r.scrubbed(w, w.Input))
	for _, item := range items {
		if item.input == input && r.claim(w, item.step) {
			return true
		}
	}
	// Comparing under the match rules is slow, so a long list is not searched to its end.
	const mostCompared = 24
	left := mostCompared
	for _, item := range items {
		if _, taken := r.claimed.Load(item.step); !taken && left > 0 {
			left--
			if r.claim(w, item.step) {
				return true
			}
		}
	}
	return false
}

// claim gives the work the fixtures of a step, if they fit it and no other work has them.
func (r *Runner) claim(w *Work, step string) bool {
	if step != w.Step {
		w.movedFrom = step
	}
	if r.isRecorded(w) {
		if owner, _ := r.claimed.LoadOrStore(step, w.Step); owner == w.Step {
			return true
		}
	}
	w.movedFrom = ""
	return false
}

// findCassettes points code, which has no input to compare, to the recordings of its item.
func (r *Runner) findCassettes(w *Work) {
	if w.Item == "" || r.recordedRun.Items[w.Step] == w.Item {
		return
	}
	for step, item := range r.recordedRun.Items {
		if item == w.Item {
			w.movedFrom = max(w.movedFrom, step)
		}
	}
}
