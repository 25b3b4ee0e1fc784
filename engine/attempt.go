package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsondiff"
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
	// do does it for real. With an error, its value is the reply at fault.
	do func(context.Context, *try) (any, error)
	// adopt turns the output in a fixture that retake did not record into the step's.
	adopt func(output any) (any, error)
}

// A try is one attempt at a step's work, as its verb sees it.
type try struct {
	*step
	transport *session.Transport // for work that reaches out
	live      bool               // it may reach the network
	once      *stepdir.Once
	inside    *attempt.Program
}

// retry makes attempts until one succeeds or none is left.
func (s *step) retry(ctx context.Context, w *work) (output any, failure *ledger.Error) {
	t, r := s.task, s.task.instance.run
	w.Step, w.Attempts, w.Tolerates = s.id, t.Attempts(), isTolerated
	w.IsLast, w.Repeat = t.IsLastAttempt, r.Repeat.forStep(s.id)
	if s.owner != s.id {
		w.Item = s.owner
	}
	how := r.attempts.Choose(&w.Work)
	w.Do = func(ctx context.Context, transport *session.Transport) (any, *ledger.Error) {
		return (&try{step: s, transport: transport, live: how.IsLive(), once: &w.Once, inside: w.Inside}).perform(ctx, w)
	}
	s.Source, s.Input = how.Source(&w.Work), w.Input
	for s.Attempt = 1; ; s.Attempt++ {
		began := s.clock
		result := s.attempt(ctx, w, how)
		output, failure = result.Output, result.Failure
		if failure == nil && t.IsJob() {
			s.passJobTime()
		}
		if limit := t.Timeout; failure == nil && limit > 0 && s.clock.Sub(began) > limit && t.Deadline() == 0 {
			s.clock, failure = began.Add(limit), timedOut(limit)
		}
		if s.clock.Year() > 9999 {
			s.clock, failure = began, ledger.Errorf(ledger.LimitExceeded, "the virtual clock would pass the year 9999")
		}
		if w.Input != nil || t.Retry != nil {
			s.Attempts = append(s.Attempts, ledger.Attempt{Ms: result.Ms, Error: failure})
		}
		if failure == nil || t.IsLastAttempt(s.Attempt, failure) {
			break
		}
		backoff := t.Retry.Backoff(s.Attempt)
		s.note("retry", fmt.Sprintf("attempt %d/%d · after %s", s.Attempt+1, t.Attempts(), r.describe(failure)))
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

// halted returns why the steps under ctx must stop, or nil if they need not.
func halted(ctx context.Context) *ledger.Error {
	if cause, ok := errors.AsType[*ledger.Error](context.Cause(ctx)); ok {
		return cause
	} else if ctx.Err() != nil {
		return ledger.Errorf(ledger.Interrupted, "the run was interrupted")
	}
	return nil
}

// passJobTime lets the time of a long job pass, in the segments of a platform's
// longest lease.
func (s *step) passJobTime() {
	const lease = 14_400 * time.Second
	left := s.task.instance.JobWall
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
	result := s.task.instance.attempts.Run(ctx, &w.Work, how, s.Attempt)
	if result.Faked {
		s.Source = ledger.Fake
		s.note("fake", "its HTTP was refused offline, so its output is made up from its schema")
	}
	s.Replayed = result.OnlyReplayed
	if result.Fixture == nil {
		return result
	}
	if failure := s.checkReplayedTools(); failure != nil {
		return attempt.Result{Failure: failure}
	}
	if len(result.Stale) > 0 {
		s.note("stale", "replayed although "+result.Stale[0].Path+" differs")
	}
	if result.Fixture.Fake {
		s.Source = ledger.Fake
		s.note("fake", "its fixture was made up, and is no real reply")
	}
	if result.Failure == nil {
		result.Output, result.Failure = s.outputOf(result, w)
	}
	return result
}

// outputOf returns the step's output from a replayed success.
func (s *step) outputOf(replayed attempt.Result, w *work) (output any, _ *ledger.Error) {
	output = replayed.Output
	if w.adopt != nil && !replayed.Fixture.IsNative() {
		var err error
		if output, err = w.adopt(output); err != nil {
			return nil, expressionFailure(err)
		}
	}
	output = asOutput(s.task.Task, output)
	if strings.Contains(jsonval.Text(output), scrub.Marker) { // it did fit its schema, before it was scrubbed
		return output, nil
	}
	return output, s.checkSchema(output)
}

var toolPrefix = regexp.MustCompile(`^input\.tools\[\d+]`)

// isTolerated reports whether a difference from a fixture leaves it fresh. Besides an
// unset variable, that is a part of the input that only one side knows.
func isTolerated(c jsondiff.Change) bool {
	isVariable := c.Path == "input.env" || strings.HasPrefix(c.Path, "input.env.")
	isOfTool := strings.HasPrefix(c.Path, "input.tools[") && strings.Count(c.Path, ".") == 2 && (strings.HasSuffix(c.Path, ".command") || strings.HasSuffix(c.Path, ".result"))
	isFile := strings.HasPrefix(toolPrefix.ReplaceAllString(c.Path, "input"), "input.files")
	return (isVariable || isFile) && c.Kind != jsondiff.Changed || isOfTool && c.Kind == jsondiff.Added || isUnsetVariable(c)
}

// isUnsetVariable reports whether a difference from a fixture is only that a variable
// is unset in this run. That matches whatever it was when recorded.
func isUnsetVariable(c jsondiff.Change) bool {
	now, _ := c.New.(string)
	return c.Kind == jsondiff.Changed && strings.HasPrefix(c.Path, "input.body") && expr.HasSymbol(now) && expr.Fits(jsonval.Text(c.Old), now)
}

// checkSecrets refuses to send what stands in for a secret in a fixture or a ledger.
func (a *try) checkSecrets(sent any) error {
	r := a.task.instance.run
	if a.transport.Source.IsLive() && (r.Fixtures != "" || r.FromRun != nil) && bytes.Contains(jsonval.Compact(sent), []byte(scrub.Marker)) {
		return attempt.SecretUnknown()
	}
	return nil
}

// perform does the work within its time, and checks what comes of it.
func (a *try) perform(ctx context.Context, w *work) (any, *ledger.Error) {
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
	case limited.Err() != nil && (!known || attempt.Recordable(failure)), known && expiry != nil && failure.Message == expiry.Message:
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
	if err := s.task.instance.workflow.schemaOf(s.task.Task).Validate(output); err != nil {
		return ledger.Errorf(ledger.SchemaMismatch, "the output does not fit its schema: %v", err)
	}
	return nil
}
