package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// callTimeout bounds a live call whose task sets no timeout.
const callTimeout = 10 * time.Minute

// work is what a step does. Its verb sets Reach, do and, for work that has fixtures,
// Input and Fake.
type work struct {
	attempt.Work
	// do is the verb's part of Do, which adds the timeout and checks the output. With an error,
	// its value is the reply at fault.
	do func(context.Context, *stepAttempt) (any, error)
	// adopt turns the output in a fixture that retake did not record into the step's.
	adopt func(output any) (any, error)
}

// A stepAttempt is one attempt at a step's work, as its verb sees it.
type stepAttempt struct {
	*step
	transport *session.Transport // for work that reaches out
	live      bool               // it may reach the network
	// once and inside are those of the [attempt.Work].
	once   *stepdir.Once
	inside *attempt.Program
}

// retry makes attempts until one succeeds or none is left.
func (s *step) retry(ctx context.Context, w *work) (output any, failure *ledger.Error) {
	t, r := s.task, s.run
	w.Step, w.Attempts, w.Tolerates = s.id, t.Attempts(), isTolerated
	w.IsLast, w.Repeat = t.IsLastAttempt, r.Repeat.forStep(s.id)
	if s.stableID != s.id {
		w.Item = s.stableID
	}
	how := r.attempts.Choose(&w.Work)
	w.Do = func(ctx context.Context, transport *session.Transport) (any, *ledger.Error) {
		a := &stepAttempt{step: s, transport: transport, live: how.IsLive(), once: &w.Once, inside: w.Inside}
		return a.perform(ctx, w)
	}
	s.Source, s.Input = how.Source(&w.Work), w.Input
	for s.Attempt = 1; ; s.Attempt++ {
		began := s.clock
		result := s.attempt(ctx, w, how)
		output, failure = result.Output, s.checkClock(began, result.Failure)
		if w.Input != nil || t.Retry != nil {
			s.Attempts = append(s.Attempts, ledger.Attempt{Ms: result.Ms, Error: failure})
		}
		if failure == nil || t.IsLastAttempt(s.Attempt, failure) {
			break
		}
		s.note("retry", fmt.Sprintf("attempt %d/%d · after %s", s.Attempt+1, t.Attempts(), r.describe(failure)))
		backoff := t.Retry.Backoff(s.Attempt)
		s.wait(backoff)
		if how.IsLive() && !r.FastRetries {
			select {
			case <-time.After(backoff):
			case <-ctx.Done():
			}
		}
	}
	r.attempts.End(s.id, failure)
	return output, failure
}

// checkClock applies the virtual clock to an attempt that has ended in failure, or with nil in
// success. A job takes its time, and an attempt whose waits were too long fails after all.
func (s *step) checkClock(began time.Time, failure *ledger.Error) *ledger.Error {
	t := s.task
	if failure == nil && t.IsJob() {
		s.passJobTime()
	}
	if failure == nil && t.Timeout > 0 && s.clock.Sub(began) > t.Timeout && t.Deadline() == 0 {
		s.clock = began.Add(t.Timeout)
		failure = timedOut(t.Timeout)
	}
	if s.clock.Year() > 9999 {
		s.clock = began
		failure = ledger.Errorf(ledger.LimitExceeded, "the virtual clock would pass the year 9999")
	}
	return failure
}

// halted returns why the steps under ctx must stop, or nil if they need not.
func halted(ctx context.Context) *ledger.Error {
	if cause, ok := errors.AsType[*ledger.Error](context.Cause(ctx)); ok {
		return cause
	}
	if ctx.Err() != nil {
		return ledger.Errorf(ledger.Interrupted, "the run was interrupted")
	}
	return nil
}

// passJobTime lets the time of a long job pass, in the segments of a platform's
// longest lease.
func (s *step) passJobTime() {
	const lease = 14_400 * time.Second
	left := s.run.JobWall
	segments := int((left + lease - 1) / lease)
	for n := range segments {
		length := min(lease, left)
		left -= length
		s.wait(length)
		s.note("segment", fmt.Sprintf("%d/%d · %.0fs", n+1, segments, length.Seconds()))
	}
}

// attempt makes the step's next attempt.
func (s *step) attempt(ctx context.Context, w *work, how attempt.Method) attempt.Result {
	// If the parent workflow has timed out, work that has fixtures still goes on to
	// the runner, so that the timeout is recorded and a replay meets it too.
	if failure := halted(ctx); failure != nil && (w.Input == nil || !attempt.Recordable(failure)) {
		return attempt.Result{Failure: failure}
	}
	result := s.run.attempts.Run(ctx, &w.Work, how, s.Attempt)
	if result.Faked {
		s.Source = ledger.Fake
		s.note("fake", "its HTTP was refused offline, so its output is made up from its schema")
	}
	s.Replayed = result.OnlyReplayed
	if result.Fixture == nil {
		return result
	}
	return s.acceptReplayed(result, w)
}

// checkSecrets refuses to send what stands in for a secret in a fixture or a ledger.
func (a *stepAttempt) checkSecrets(sent any) error {
	r := a.run
	if a.transport.Source.IsLive() && (r.Fixtures != "" || r.FromRun != nil) && bytes.Contains(jsonval.Compact(sent), []byte(scrub.Marker)) {
		return attempt.SecretUnknown()
	}
	return nil
}

// perform does the work within its time, and checks what comes of it.
func (a *stepAttempt) perform(ctx context.Context, w *work) (any, *ledger.Error) {
	limit, limited := a.task.Timeout, ctx
	if w.Input != nil {
		limit = cmp.Or(limit, callTimeout)
	}
	var expiry *ledger.Error
	if limit > 0 && (w.Reach != attempt.ToNothing || a.task.Workflow != nil) { // other waits are virtual
		var cancel context.CancelFunc
		expiry = ledger.Errorf(ledger.ParentTimeout, "step %q ran out of time", a.id)
		limited, cancel = context.WithTimeoutCause(ctx, limit, expiry)
		defer cancel()
	}
	output, err := w.do(limited, a)
	failure, known := errors.AsType[*ledger.Error](err)
	switch {
	case err == nil && jsonval.Size(output, MaxOutput) > MaxOutput:
		return nil, outputTooLarge()
	case err == nil:
		return output, a.checkSchema(output)
	case ctx.Err() != nil:
		return nil, halted(ctx)
	case limited.Err() != nil && (!known || attempt.Recordable(failure)):
		return nil, timedOut(limit)
	case known && expiry != nil && failure.Message == expiry.Message: // a child's step has replayed the timeout
		return nil, timedOut(limit)
	case known:
		return output, failure
	case errors.Is(err, httpbody.ErrTooLarge):
		return nil, outputTooLarge()
	}
	return nil, ledger.Errorf(ledger.NetworkError, "%v", err)
}

func timedOut(limit time.Duration) *ledger.Error {
	return ledger.Errorf(ledger.Timeout, "no result within %v; raise the task's timeout, or give it a retry", limit)
}

func (s *step) checkSchema(output any) *ledger.Error {
	if err := s.workflow().schemaOf(s.task.Task).Validate(output); err != nil {
		return ledger.Errorf(ledger.SchemaMismatch, "the output does not fit its schema: %v", err)
	}
	return nil
}
