package attempt

import (
	"errors"
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/ledger"
)

// replay answers an attempt from its fixture.
func (r *Runner) replay(w *Work) Result {
	id := r.nextID(w.Step)
	f, err := r.read(id, w)
	if failure, ok := errors.AsType[*ledger.Error](err); ok {
		return Result{Failure: failure}
	}
	stale, matched := r.compare(f, w)
	if len(stale) > 0 && !r.mode.AllowStale {
		return Result{Failure: ledger.Errorf(ledger.FixtureStale, "%s: step %q attempt %d was recorded with another input (%s)\n%s",
			ledger.FixtureStale, w.Step, id.Attempt, r.from.Path(id), jsondiff.Report(stale))}
	}
	if r.take != nil && !r.staysInPlace(w) {
		if err := r.copyToTake(id, *f, w, len(stale) == 0); err != nil {
			return Result{Failure: notSaved(id, err)}
		}
	}
	if f.Error != nil {
		return Result{Failure: f.Error, Ms: f.Ms, Fixture: f, Stale: stale}
	}
	if matched != nil && len(stale) == 0 {
		r.bindings.Add(matched)
	}
	return Result{Output: r.session.Policy().FollowValue(f.Output, &r.bindings), Ms: f.Ms, Fixture: f, Stale: stale}
}

// copyToTake adds a replayed attempt to the recording. Its traffic is copied only if
// the fixture is fresh, since otherwise that is not the traffic of this input.
func (r *Runner) copyToTake(id fixtures.ID, f fixtures.Fixture, w *Work, fresh bool) error {
	if f.IsNative() && !fresh {
		f.Input, f.Facts = r.scrubbed(w, w.Input), r.newFixture(w, Result{}).Facts
	}
	if err := r.take.add(id, f); err != nil || !fresh {
		return err
	}
	effects, effectsErr := r.from.Effects(w.recorded(id))
	return errors.Join(effectsErr, r.take.saveEffects(id, effects), r.copyTraffic(r.session.From(), w.recorded(id), id))
}

// isWorthAskingAgain reports whether a top-up calls a step whose recording ends in a failure.
// It does if another call might well succeed: the failure was a passing one, or a model's reply
// was no answer, and the run is not meant to meet that.
func (r *Runner) isWorthAskingAgain(w *Work, failure *ledger.Error) bool {
	noAnswer := []ledger.Code{ledger.ModelRefused, ledger.ModelFiltered, ledger.ModelTruncated, ledger.ModelError, ledger.SchemaMismatch}
	isExpected := r.mode.Expects != nil && r.mode.Expects(failure)
	return fixtures.Transient(failure) || w.Reach == ToModel && slices.Contains(noAnswer, failure.Code) && !isExpected
}
