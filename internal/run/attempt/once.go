package attempt

import (
	"errors"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/ledger"
)

// An effect is the result of a `retake step once` command. It is recorded beside its attempt's
// cassettes, and a replay serves it and does not run the command.

// recordedOnce returns what the recording has for the once commands of the attempt.
func (x execution) recordedOnce() (once stepdir.Once, _ *ledger.Error) {
	if x.how == offline || x.how == live {
		return once, nil
	}
	w, id := x.work, x.work.recorded(x.id)
	once.NoNew = x.how != toppedUp
	if x.how == fromCassettes && x.lacksEffects() {
		once.Confined, once.Recorded = true, w.Once.Recorded // what the attempts before this one printed
		return once, nil
	}
	if item := x.recordedRun.Items[id.Step]; item != "" && item != w.Item && !x.mode.AllowStale {
		return once, nil // they are another item's
	}
	for n := id.Attempt; n > 0; n-- {
		effects, err := x.from.Effects(fixtures.ID{Step: id.Step, Attempt: n})
		if failure, ok := errors.AsType[*ledger.Error](err); ok {
			return once, failure
		}
		for _, e := range effects {
			if n < id.Attempt {
				e.Requests = nil // they are in that attempt's cassettes
			}
			// A command that failed is run again, except by a replay of that very attempt.
			if (e.Exit == 0 || n == id.Attempt && x.how == fromCassettes) && x.isFresh(e) {
				once.Recorded = append(once.Recorded, stepdir.Effect{Effect: e})
			}
		}
	}
	return once, nil
}

// isFresh reports whether an effect was recorded for the work's present input. In a repeated
// run the input is meant to vary, and the key alone says that the effect is the same.
func (x execution) isFresh(e fixtures.Effect) bool {
	return x.how == repeated || x.mode.AllowStale || !x.isStale(&fixtures.Fixture{Input: e.Input, Facts: e.Facts}, givenOf(x.work))
}

// givenOf returns work whose input is what the effects of w are compared by.
func givenOf(w *Work) *Work { return &Work{Reach: ToPlatform, Input: map[string]any{"given": w.Given}} }

// lacksEffects reports whether the replayed folder is from before effects were recorded. Of a
// command it has only the HTTP, among that of its step.
func (r *Runner) lacksEffects() bool { return r.recordedRun.Version > 0 && !r.recordedRun.Once }

// refusedOnce returns the failure of an attempt whose once command was refused.
func (x execution) refusedOnce() *ledger.Error {
	step, key := x.work.Step, x.work.Once.Refused
	switch {
	case x.how == repeated:
		return ledger.Errorf(ledger.NotRepeated, "once %s was not run: no earlier take ran it, and it has an effect", key)
	case x.lacksEffects():
		return ledger.Errorf(ledger.FixtureMissing, "%s: step %q has no recording of once %s, as the first version of retake kept none; recording it runs the command one last time",
			ledger.FixtureMissing, step, key)
	}
	return ledger.Errorf(ledger.FixtureMissing, "%s: step %q attempt %d has no recording of once %s with this input (%s), so that was not run",
		ledger.FixtureMissing, step, x.id.Attempt, key, x.id.EffectsFile())
}

// effects returns the effects that the attempt asked for, as the take saves them. Each names
// those of the attempt's requests that were made while its command ran.
func (x execution) effects(calls []session.Call) (effects []fixtures.Effect) {
	for _, e := range x.work.Once.Asked {
		for _, c := range calls {
			if c.At.After(e.Began) && c.At.Before(e.Ended) {
				e.Requests = append(e.Requests, c.Name)
			}
		}
		if x.session.Scrubber().Text(e.Key) != e.Key {
			e.Key = stepdir.Digest(e.Key)
		}
		if (e.Input == nil || x.how == repeated) && len(x.work.Given) > 0 {
			given := x.newFixture(givenOf(x.work), Result{})
			e.Input, e.Facts = given.Input, given.Facts
		}
		effects = append(effects, e.Effect)
	}
	return effects
}
