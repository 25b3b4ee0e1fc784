package attempt

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/ledger"
)

// fake makes up a result. Where only platforms are live, a model's fake is recorded,
// so that the take can be replayed.
func (r *Runner) fake(w *Work) Result {
	output, err := w.Fake()
	if err != nil {
		remedy := map[Reach]string{ToPlatform: "--platform live", ToModel: "--agents live", ToMock: "another model", ToCode: "--agents live"}[w.Reach]
		return Result{Failure: ledger.Errorf(ledger.NoFake,
			"%s cannot be faked: %v; give it an output with --step-output %[1]s=JSON, replay it with --fixtures, or call it with %[3]s", w.Step, err, remedy)}
	}
	if r.take != nil && w.Reach != ToMock {
		id, f := r.nextID(w.Step), r.newFixture(w, Result{Output: output})
		f.Fake = true
		if err := r.take.add(id, f); err != nil {
			return Result{Failure: notSaved(id, err)}
		}
	}
	return Result{Output: output}
}

// An execution is one attempt at work that is really done, and not replayed or faked.
type execution struct {
	*Runner
	work *Work
	id   fixtures.ID
	how  Method
}

// execute does work that reaches out, and records it if the run records.
func (r *Runner) execute(ctx context.Context, w *Work, how Method) Result {
	x := execution{r, w, r.nextID(w.Step), how}
	select {
	case r.busy <- struct{}{}:
		defer func() { <-r.busy }()
	case <-ctx.Done():
	}
	if failure := x.prepare(); failure != nil {
		return Result{Failure: failure}
	}

	var result Result
	transport, began := x.newTransport(), time.Now()
	result.Output, result.Failure = w.Do(ctx, transport)
	if how.IsLive() {
		result.Ms = time.Since(began).Milliseconds()
	}
	r.settleInside(w, x.id)

	// A refused request ends the attempt, whatever the step made of it.
	switch err := transport.Err(); {
	case err == nil || ctx.Err() != nil:
		return x.finish(result, transport.Calls())
	case errors.Is(err, session.ErrOffline) && w.Fake != nil:
		result = r.fake(w)
		result.Faked = true
		return result
	default:
		return Result{Failure: refused(w.Step, err), Ms: result.Ms}
	}
}

// prepare announces the attempt to the take, and sets the work's Once and Inside.
func (x execution) prepare() (failure *ledger.Error) {
	if x.take != nil {
		if err := x.take.begin(x.id); err != nil {
			return notSaved(x.id, err)
		}
	}
	x.work.Inside = NewProgram(x.session, Overrides{})
	x.work.Once, failure = x.recordedOnce()
	return failure
}

func (x execution) newTransport() *session.Transport {
	transport := x.session.Transport(x.how.answeredBy(), x.id.Scope())
	transport.Fixed = true
	if x.work.movedFrom != "" {
		transport.From = x.work.recorded(x.id).Scope()
	}
	if x.how == repeated {
		transport.Repeat = x.work.repeatRule()
	}
	return transport
}

// finish checks and saves an attempt that has run to its end, given the requests that it made.
func (x execution) finish(result Result, calls []session.Call) Result {
	w := x.work
	failed := func(failure *ledger.Error) Result { return Result{Failure: failure, Ms: result.Ms} }
	if w.Once.Refused != "" {
		return failed(x.refusedOnce())
	}
	x.keepSkipped(calls)
	if result.Failure == nil {
		if failure := x.checkWrites(calls); failure != nil {
			return failed(failure)
		}
	}
	result.OnlyReplayed = w.Reach == ToCode && x.how != live && x.how != offline && onlyReplayed(w, calls)
	if x.take == nil {
		return result
	}
	if w.Reach == ToCode && reachedOut(w, calls) {
		x.take.noteItem(w.Step, w.Item)
	}
	if err := x.take.saveEffects(x.id, x.effects(calls)); err != nil {
		return failed(notSaved(x.id, err))
	}
	if w.Input != nil && Recordable(result.Failure) {
		if err := x.take.save(x.id, x.newFixture(w, result)); err != nil {
			return Result{Failure: notSaved(x.id, err)}
		}
	}
	return result
}

// onlyReplayed reports whether an attempt reached out, and recordings gave every answer.
func onlyReplayed(w *Work, calls []session.Call) bool {
	isSent := func(c session.Call) bool { return c.File == "" }
	hasRun := func(e stepdir.Effect) bool { return !e.Began.IsZero() }
	return reachedOut(w, calls) && !slices.ContainsFunc(calls, isSent) && !slices.ContainsFunc(w.Once.Asked, hasRun) && w.Inside.ranTools.isEmpty()
}

// reachedOut reports whether an attempt has made a request, or asked for a once command or a tool.
func reachedOut(w *Work, calls []session.Call) bool {
	return len(calls) > 0 || len(w.Once.Asked) > 0 || !w.Inside.ranTools.isEmpty() || !w.Inside.replayedTools.isEmpty()
}

func notSaved(id fixtures.ID, err error) *ledger.Error {
	return ledger.Errorf(ledger.NotSaved, "%s was not saved: %v", id.Scope(), err)
}

// SecretUnknown returns the failure of a step that would send a stand-in for a secret.
func SecretUnknown() *ledger.Error {
	return ledger.Errorf(ledger.SecretUnknown, "the step needs a secret that an earlier step gave, and no recording or ledger keeps one; have that step run again, with --redo STEP if it was replayed")
}

// refused returns the failure for a request that a step's transport refused.
func refused(step string, err error) *ledger.Error {
	switch {
	case errors.Is(err, session.ErrStandIn):
		return SecretUnknown()
	case errors.Is(err, session.ErrNotRepeated):
		return ledger.Errorf(ledger.NotRepeated, "%v", err)
	case errors.Is(err, session.ErrUnrecorded):
		return ledger.Errorf(ledger.NotSaved, "%v", err)
	case errors.Is(err, session.ErrOffline):
		return ledger.Errorf(ledger.CassetteMissing, "%v; let it through with --platform live, record it with --agents live --record DIR, or give the step an output with --step-output %s", err, plain.Command(step+"=JSON"))
	}
	return ledger.Errorf(ledger.CassetteMissing, "%v", err)
}
