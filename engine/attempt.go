package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/deck"
	"github.com/retake/retake/internal/httpbody"
	"github.com/retake/retake/ledger"
)

// callTimeout bounds a live call whose task sets no timeout.
const callTimeout = 10 * time.Minute

// work is what a step does, with its fields resolved.
type work struct {
	reach reach
	// do does it for real. With an error, its value is the reply at fault.
	do func(context.Context, *attempt) (any, error)

	// The rest is for work that has fixtures.
	input map[string]any
	fake  func() (any, error)
	// adopt turns the output in a fixture that retake did not record into the step's.
	adopt func(output any) (any, error)
}

// reach says what lies beyond a piece of work.
type reach int

const (
	toNothing  reach = iota // it is only logic or waiting
	toModel                 // a model, which a fake or a fixture can stand in for
	toMock                  // a model that is always faked
	toPlatform              // a service, which a fake or a fixture can stand in for
	toCode                  // a program, which always runs, and whose HTTP has cassettes
)

// An attempt is one try at a step's work.
type attempt struct {
	*step
	// take names its fixture and cassettes. The number is the attempt's own, unless
	// a fault or a retry of a parent workflow has come between.
	take  fixtures.ID
	track *deck.Track // for work that reaches out
}

// try makes attempts until one succeeds or none is left.
func (s *step) try(ctx context.Context, w *work) (output any, failure *ledger.Error) {
	t, r := s.task, s.task.frame.run
	how := s.choose(w)
	s.Source, s.Input = how.source(w), w.input
	for s.Attempt = 1; ; s.Attempt++ {
		var ms int64
		began := s.clock
		output, ms, failure = s.attempt(ctx, w, how)
		if failure == nil && t.IsJob() {
			s.passJobTime()
		}
		if limit := t.Timeout; failure == nil && limit > 0 && s.clock.Sub(began) > limit && t.Deadline() == 0 {
			s.clock, failure = began.Add(limit), timedOut(limit)
		}
		if s.clock.Year() > 9999 {
			s.clock, failure = began, fail(ledger.LimitExceeded, "the virtual clock would pass the year 9999")
		}
		if w.input != nil || t.Retry != nil {
			s.Attempts = append(s.Attempts, ledger.Attempt{Ms: ms, Error: failure})
		}
		if failure == nil || failure.Code.Class() != ledger.StepFailure || s.Attempt == t.Attempts() {
			break
		}
		backoff := t.Retry.Backoff(s.Attempt)
		s.note("retry", fmt.Sprintf("attempt %d/%d · after %s", s.Attempt+1, t.Attempts(), describe(failure)))
		if s.wait(backoff); how.isLive() && !r.FastRetries {
			select {
			case <-time.After(backoff):
			case <-ctx.Done():
			}
		}
	}
	if r.studio.take != nil && recordable(failure) {
		r.studio.take.End(s.id, failure != nil)
	}
	return output, failure
}

// recordable reports whether an attempt ended in a way that a replay should repeat.
func recordable(failure *ledger.Error) bool {
	return failure == nil || failure.Code.Class() == ledger.StepFailure || failure.Code == ledger.ParentTimeout
}

// halted returns why the steps under ctx must stop, or nil if they need not.
func halted(ctx context.Context) *ledger.Error {
	if cause, ok := errors.AsType[*ledger.Error](context.Cause(ctx)); ok {
		return cause
	} else if ctx.Err() != nil {
		return fail(ledger.Interrupted, "the run was interrupted")
	}
	return nil
}

// passJobTime lets the time of a long job pass, in the segments of a platform's
// longest lease.
func (s *step) passJobTime() {
	const lease = 14_400 * time.Second
	left := s.task.frame.JobWall
	segments := int((left + lease - 1) / lease)
	for n := range segments {
		length := min(lease, left)
		left -= length
		s.wait(length)
		s.note("segment", fmt.Sprintf("%d/%d · %.0fs", n+1, segments, length.Seconds()))
	}
}

// attempt makes one attempt, and says how long its call took.
func (s *step) attempt(ctx context.Context, w *work, how method) (output any, ms int64, failure *ledger.Error) {
	r := s.task.frame.run
	// Work that has fixtures goes on to record that its parent's time was up.
	if failure := halted(ctx); failure != nil && (w.input == nil || !recordable(failure)) {
		return nil, 0, failure
	}
	if failure := s.injectFault(how); failure != nil {
		return nil, 0, failure
	}
	if how == faked {
		output, err := w.fake()
		if err != nil {
			return nil, 0, fail(ledger.NoFake, "%s cannot be faked: %v; give it an output with --step-output %[1]s=JSON, replay it with --fixtures, or call it with %[3]s",
				s.id, err, map[reach]string{toPlatform: "--platform live", toModel: "--agents live", toMock: "another model"}[w.reach])
		}
		return output, 0, s.saveFake(w, output)
	}
	a := &attempt{step: s}
	if w.reach == toNothing {
		output, failure = a.perform(ctx, w)
		return output, 0, failure
	}
	a.take = r.nextTake(s.id, 1)
	if how == replayed {
		return a.replay(w)
	}
	return a.call(ctx, w, how)
}

// saveFake records a model's fake where only platforms are live, so that the take
// can be replayed.
func (s *step) saveFake(w *work, output any) *ledger.Error {
	r := s.task.frame.run
	if r.studio.take == nil || w.reach == toMock {
		return nil
	}
	id := r.nextTake(s.id, 1)
	if err := cmp.Or(r.studio.take.Begin(id), r.studio.take.Save(id, fixtures.Fixture{Input: w.input, Output: output, Fake: true})); err != nil {
		return notSaved(id, err)
	}
	return nil
}

func notSaved(id fixtures.ID, err error) *ledger.Error {
	return fail(ledger.NotSaved, "%s was not saved: %v", id.Scope(), err)
}

// nextTake returns the id of a step's next fixture, and uses up that many.
func (r *run) nextTake(step string, use int) fixtures.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.takes[step] += use
	return fixtures.ID{Step: step, Attempt: r.takes[step] - use + 1}
}

// call does work that reaches out, and records it if the run records.
func (a *attempt) call(ctx context.Context, w *work, how method) (output any, ms int64, failure *ledger.Error) {
	r := a.task.frame.run
	select {
	case r.busy <- struct{}{}:
		defer func() { <-r.busy }()
	case <-ctx.Done():
	}
	take := r.studio.take
	if take != nil {
		if err := take.Begin(a.take); err != nil {
			return nil, 0, notSaved(a.take, err)
		}
	}
	a.track = r.studio.track(how, a.take)
	began := time.Now()
	output, failure = a.perform(ctx, w)
	if how.isLive() {
		ms = time.Since(began).Milliseconds()
	}
	if err := a.track.Err(); err != nil && ctx.Err() == nil { // whatever the step made of it
		return nil, ms, a.missed(err)
	}
	if take != nil && w.input != nil && recordable(failure) {
		if err := take.Save(a.take, fixtures.Fixture{Input: w.input, Output: output, Error: failure, Ms: ms}); err != nil {
			return nil, ms, notSaved(a.take, err)
		}
	}
	return output, ms, failure
}

// perform does the work within its time, and checks what comes of it.
func (a *attempt) perform(ctx context.Context, w *work) (any, *ledger.Error) {
	limit, limited := a.task.Timeout, ctx
	if w.input != nil {
		limit = cmp.Or(limit, callTimeout)
	}
	var expiry *ledger.Error
	if limit > 0 && (w.reach != toNothing || a.task.Workflow != nil) { // other waits are virtual
		var cancel context.CancelFunc
		expiry = fail(ledger.ParentTimeout, "step %q ran out of time", a.id)
		limited, cancel = context.WithTimeoutCause(ctx, limit, expiry)
		defer cancel()
	}
	output, err := w.do(limited, a)
	failure, known := errors.AsType[*ledger.Error](err)
	switch {
	case err == nil:
		if failure := checkSize(output); failure != nil {
			return nil, failure
		}
		return output, a.checkSchema(output)
	case ctx.Err() != nil:
		return nil, halted(ctx)
	case limited.Err() != nil && (!known || recordable(failure)), known && expiry != nil && failure.Message == expiry.Message:
		return nil, timedOut(limit)
	case known:
		return output, failure
	case errors.Is(err, httpbody.ErrTooLarge):
		return nil, outputTooLarge()
	}
	return nil, fail(ledger.NetworkError, "%v", err)
}

func timedOut(limit time.Duration) *ledger.Error {
	return fail(ledger.Timeout, "no result within %v; raise the task's timeout, or give it a retry", limit)
}

func (s *step) checkSchema(output any) *ledger.Error {
	if err := s.task.frame.workflow.schemaOf(s.task.Task).Validate(output); err != nil {
		return fail(ledger.SchemaMismatch, "the output does not fit its schema: %v", err)
	}
	return nil
}

// injectFault fails the attempt if the options say so.
func (s *step) injectFault(how method) *ledger.Error {
	r := s.task.frame.run
	if len(r.Faults) == 0 {
		return nil
	}
	for _, name := range aliases(s.id) {
		target := name + "." + strconv.Itoa(s.Attempt)
		kind, ok := r.Faults[target]
		if !ok {
			continue
		}
		r.mu.Lock()
		r.faulted[target] = true
		r.mu.Unlock()
		// The fault takes the place of a recorded failure, and delays a recorded success.
		if how == replayed {
			if f, err := r.studio.from.Read(r.nextTake(s.id, 0)); err == nil && f.Error != nil {
				r.nextTake(s.id, 1)
			}
		}
		failure := fail(ledger.NetworkError, "injected fault: %s", kind)
		switch deck.Fault(kind) {
		case deck.RateLimit, deck.ServerError:
			failure.Code, failure.Status = ledger.HTTPError, http.StatusInternalServerError
			if deck.Fault(kind) == deck.RateLimit {
				failure.Status = http.StatusTooManyRequests
			}
			if s.task.ModelCall() != nil {
				failure.Code = ledger.ModelError
			}
		case deck.Timeout:
			failure.Code = ledger.Timeout
		case deck.Malformed:
			failure.Code = ledger.SchemaMismatch
		}
		return failure
	}
	return nil
}
