package attempt

import (
	"errors"
	"maps"
	"net/url"
	"path"
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// recordedOnce returns what the recording has for the `retake step once` commands of an attempt.
func (r *Runner) recordedOnce(w *Work, id fixtures.ID, how Method) (once stepdir.Once, _ *ledger.Error) {
	if how == offline || how == live {
		return once, nil
	}
	id = w.recorded(id)
	run := r.recordedRun
	once.NoNew = how != toppedUp
	if how == fromCassettes && r.lacksEffects() {
		once.Confined, once.Recorded = true, w.Once.Recorded // what the attempts before this one printed
		return once, nil
	}
	if item := run.Items[id.Step]; item != "" && item != w.Item && !r.mode.AllowStale {
		return once, nil // they are another item's
	}
	for n := id.Attempt; n > 0; n-- {
		effects, err := r.from.Effects(fixtures.ID{Step: id.Step, Attempt: n})
		if failure, ok := errors.AsType[*ledger.Error](err); ok {
			return once, failure
		}
		for _, e := range effects {
			// In a repeated run the input is meant to vary, and the key says that the effect is the same.
			if how != repeated && !r.mode.AllowStale && r.isStale(&fixtures.Fixture{Input: e.Input, Facts: e.Facts}, givenOf(w)) {
				continue
			}
			if n < id.Attempt {
				e.Requests = nil // they are in that attempt's cassettes
			}
			if e.Exit == 0 || n == id.Attempt && how == fromCassettes {
				once.Recorded = append(once.Recorded, stepdir.Effect{Effect: e})
			}
		}
	}
	return once, nil
}

// givenOf returns work whose input is what the effects of w are compared by.
func givenOf(w *Work) *Work { return &Work{Reach: ToPlatform, Input: map[string]any{"given": w.Given}} }

// lacksEffects reports whether the replayed folder is from before effects were recorded. Of a
// command it has only the HTTP, among that of its step.
func (r *Runner) lacksEffects() bool { return r.recordedRun.Version > 0 && !r.recordedRun.Once }

// refusedOnce returns the failure of an attempt whose once command was refused.
func (r *Runner) refusedOnce(w *Work, id fixtures.ID, how Method) *ledger.Error {
	key := w.Once.Refused
	switch {
	case how == repeated:
		return ledger.Errorf(ledger.NotRepeated, "once %s was not run: no earlier take ran it, and it has an effect", key)
	case r.lacksEffects():
		return ledger.Errorf(ledger.FixtureMissing, "%s: step %q has no recording of once %s, as the first version of retake kept none; recording it runs the command one last time",
			ledger.FixtureMissing, w.Step, key)
	}
	return ledger.Errorf(ledger.FixtureMissing, "%s: step %q attempt %d has no recording of once %s with this input (%s), so that was not run", ledger.FixtureMissing, w.Step, id.Attempt, key, id.EffectsFile())
}

// endOnce follows a program's run. It saves the program's effects, and checks that a
// replay has done what was recorded.
func (r *Runner) endOnce(w *Work, id fixtures.ID, how Method, calls []session.Call, succeeded bool) *ledger.Error {
	if w.Once.Refused != "" {
		return r.refusedOnce(w, id, how)
	}
	var effects []fixtures.Effect
	skipped := map[string]int{} // the requests of the commands that did not run
	for _, e := range w.Once.Asked {
		for _, name := range e.Requests {
			skipped[name]++
		}
		for _, c := range calls {
			if c.At.After(e.Began) && c.At.Before(e.Ended) {
				e.Requests = append(e.Requests, c.Name)
			}
		}
		if r.session.Scrubber().Text(e.Key) != e.Key {
			e.Key = stepdir.Digest(e.Key)
		}
		if r.take != nil && (e.Input == nil || how == repeated) && len(w.Given) > 0 {
			given := r.newFixture(givenOf(w), Result{})
			e.Input, e.Facts = given.Input, given.Facts
		}
		effects = append(effects, e.Effect)
	}
	mustWrite := how == fromCassettes && succeeded && !r.mode.AllowStale
	if mustWrite || len(skipped) > 0 {
		for _, entry := range r.unasked(w, id, calls) {
			switch name := session.CallName(entry.Request); {
			case skipped[name] > 0:
				skipped[name]--
				if path.Dir(entry.File) == w.recorded(id).Scope() { // the calls inside the command go, with their cassettes
					r.keep(w, id, entry)
				}
			case mustWrite && isWrite(entry.Exchange):
				return ledger.Errorf(ledger.FixtureStale, "%s: a recorded write was not made: step %q no longer sends %s (%s)", ledger.FixtureStale, w.Step, name, r.session.From().Path(entry.File))
			}
		}
	}
	if r.take == nil {
		return nil
	}
	if reachedOut(w, calls) && w.Reach == ToCode {
		r.take.noteItem(id.Step, w.Item)
	}
	if err := r.take.saveEffects(id, effects); err != nil {
		return notSaved(id, err).Failure
	}
	return nil
}

// unasked returns the attempt's recordings that none of the calls was served, other than
// those inside a tool that was replayed.
func (r *Runner) unasked(w *Work, id fixtures.ID, calls []session.Call) (entries []store.Entry) {
	served := map[session.Call]bool{}
	for _, c := range calls {
		served[session.Call{File: c.File, Index: c.Index}] = true
	}
	from := r.session.From()
	for _, scope := range withSteps(from, w.recorded(id)) {
		if !w.Inside.replayedTools.covers(from.ScopeDir(scope)) {
			readable, _ := from.Entries(scope) // a damaged one is reported when it is asked for
			entries = append(entries, readable...)
		}
	}
	return slices.DeleteFunc(entries, func(e store.Entry) bool { return served[session.Call{File: e.File, Index: e.Index}] })
}

// keep has the take, if there is one, hold a recording that was not asked for.
func (r *Runner) keep(w *Work, id fixtures.ID, entry store.Entry) {
	if r.take != nil && r.staysInPlace(w) {
		r.session.Take().Keep(id.Scope(), entry)
	} else if r.take != nil {
		_ = r.session.Take().Add(exchange.Scope{Name: id.Scope()}, entry.Exchange) // the take reports its errors when it ends
	}
}

// isWrite reports whether an exchange may have changed something at a service. A call to
// a model does not.
func isWrite(e exchange.Exchange) bool {
	if session.IsRead(e.Request.Method) || !e.Response.Succeeded() {
		return false
	}
	u, err := url.Parse(e.Request.URL)
	if err != nil || !provider.Serves(u.Path) {
		return true
	}
	v, _ := jsonval.Parse(e.Request.Body) // what is not JSON has no members
	body, _ := v.(map[string]any)
	return !slices.ContainsFunc(slices.Collect(maps.Keys(body)), func(name string) bool {
		return slices.Contains([]string{"model", "messages", "contents"}, name)
	})
}
