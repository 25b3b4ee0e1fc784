package attempt

import (
	"cmp"
	"errors"
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/ledger"
)

// replay answers an attempt from its fixture.
func (r *Runner) replay(w *Work) Result {
	id := r.nextID(w.Step, 1)
	f, err := r.from.Read(id)
	if failure, ok := errors.AsType[*ledger.Error](err); ok {
		return Result{Failure: failure}
	}
	stale := r.differences(f, w)
	if len(stale) > 0 && !r.allowsStale() {
		return Result{Failure: ledger.Errorf(ledger.FixtureStale, "%s: step %q attempt %d was recorded with another input (%s)\n%s",
			ledger.FixtureStale, w.Step, id.Attempt, r.from.Path(id), jsondiff.Report(stale))}
	}
	if r.take != nil && !r.inPlace {
		if err := r.copyToTake(id, *f, w, len(stale) == 0); err != nil {
			return notSaved(id, err)
		}
	}
	if f.Error != nil {
		return Result{Failure: f.Error, Ms: f.Ms, Fixture: f, Stale: stale}
	}
	return Result{Output: f.Output, Ms: f.Ms, Fixture: f, Stale: stale}
}

// copyToTake adds a replayed attempt to the recording. Its traffic is copied only if
// the fixture is fresh, since otherwise that is not the traffic of this input.
func (r *Runner) copyToTake(id fixtures.ID, f fixtures.Fixture, w *Work, fresh bool) error {
	if f.IsNative() {
		f.Input = w.Input
	}
	if err := cmp.Or(r.take.begin(id), r.take.save(id, f)); err != nil || !fresh {
		return err
	}
	entries, err := r.session.From().Entries(id.Scope())
	for _, entry := range entries {
		err = errors.Join(err, r.session.Take().Add(exchange.Scope{Name: id.Scope()}, entry.Exchange))
	}
	return err
}

func (r *Runner) allowsStale() bool { return r.mode.AllowStale || r.mode.RedoModels }

func (r *Runner) differences(f *fixtures.Fixture, w *Work) []jsondiff.Change {
	changes := differences(r.session.Policy(), f, w.Input)
	if w.Tolerates == nil {
		return changes
	}
	return slices.DeleteFunc(changes, w.Tolerates)
}
