package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// A step is one thing that a run does: a task, one of its items, or one of its turns.
type step struct {
	ledger.Step
	run  *run
	task *task
	id   string
	// stableID is like id, but names each item by a digest of its value instead of its index.
	// The results of the step's `retake step once` commands are kept under it.
	stableID string
	journal  *journal
	bindings bindings
	// clock is the step's start and the waits since. Expressions see the start.
	clock time.Time
	// resumable says that every step before this one reused its result from FromRun,
	// and seeded that this one did too.
	resumable, seeded bool
	// begun says that it has started something live that may have an effect.
	begun bool
}

// workflow returns the workflow that has the step, which may be a child of the run's.
func (s *step) workflow() *Workflow { return s.task.instance.workflow }

// resolve evaluates the fields of the step's verb, and returns its work.
func (s *step) resolve() (*work, error) {
	if s.task.HTTP != nil {
		return s.httpWork() // which makes its own scopes, since its variables may be unset
	}
	scope, err := s.scope(expr.NoSymbols)
	if err != nil {
		return nil, err
	}
	switch s.task.Verb {
	case "infer", "agent":
		return s.modelWork(scope)
	case "exec":
		return s.execWork(scope)
	case "invoke":
		return s.invokeWork(scope)
	case "workflow":
		return s.childWork(scope)
	case "approval":
		return s.approvalWork(scope)
	case "signal":
		return s.signalWork(), nil
	case "sleep":
		return s.sleepWork(scope)
	}
	v, err := s.task.Value.Eval(scope)
	return &work{do: func(context.Context, *stepAttempt) (any, error) { return v, nil }}, err
}

// execute takes the step from its condition to its result.
func (s *step) execute(ctx context.Context) *ledger.Step {
	t, r := s.task, s.run
	if s.id != t.id && s.resumable && t.canSeed(s.id, s.Hash) && r.hasWholeOutput(s.id) {
		return s.seed()
	}
	s.salvageEffects()
	if s.id == t.id || t.WhenIsPerItem() {
		if result := s.checkCondition(); result != nil {
			return result
		}
	}
	if failure := halted(ctx); failure != nil && failure.Code == ledger.Interrupted {
		return s.finish(nil, failure)
	}
	if output, supplied := stepid.Lookup(r.StepOutputs, s.id); supplied {
		s.note("step-output supplied — execute skipped", "")
		return s.supply(output)
	}
	if stepid.Listed(r.Park, s.id) || s.isInDoubt() {
		if result := s.park(ctx); result != nil {
			return result
		}
	}
	if t.IsJob() && r.Workspace == "" {
		return s.finish(nil, ledger.Errorf(ledger.WorkspaceMissing, "a step of the job tier needs a folder to run in; pass --workspace DIR"))
	}
	w, err := s.resolve()
	if err != nil {
		return s.settle(nil, expressionFailure(err))
	}
	return s.settle(s.retry(ctx, w))
}

// scope returns what the step's expressions read.
func (s *step) scope(symbols expr.Symbols) (expr.Scope, error) {
	b := s.bindings
	b.symbols = symbols
	return b.withValues(s.task)
}

// checkCondition ends the step if its `when` does not hold, and otherwise returns nil.
func (s *step) checkCondition() *ledger.Step {
	if s.task.When == nil {
		return nil
	}
	switch holds, failure := s.bindings.holds(s.task, s.task.When); {
	case failure != nil:
		return s.finish(nil, failure)
	case !holds:
		return s.skip(ledger.When)
	}
	return nil
}

// supply completes the step with an output from the user.
func (s *step) supply(output any) *ledger.Step {
	s.Source, s.Attempt = ledger.Supplied, 1
	return s.finish(asOutput(s.task.Task, output), nil)
}

// asOutput gives an agent's text the shape that its output has: {text} or, in a nika
// file, the text alone.
func asOutput(t *spec.Task, output any) any {
	if t.Agent == nil || t.Agent.Schema != nil {
		return output
	}
	if wrapper, _ := output.(map[string]any); t.Dialect == spec.Nika && wrapper["text"] != nil {
		return wrapper["text"]
	}
	if text, ok := output.(string); ok && t.Dialect == spec.Retake {
		return map[string]any{"text": text}
	}
	return output
}

// settle ends the step, with on_error applied to a failure that it can absorb.
func (s *step) settle(output any, failure *ledger.Error) *ledger.Step {
	policy := s.task.OnError
	if failure == nil || policy == nil || failure.Code.Class() != ledger.StepFailure || !policy.Skip && policy.Recover == nil {
		return s.finish(output, failure)
	}
	s.Error = failure
	s.note("on_error", s.run.describe(failure))
	if policy.Skip {
		return s.skip(ledger.OnError)
	}
	s.noteVariables(variableRefs(policy)) // only now, so that a change to one does not repeat a step that went well
	scope, err := s.scope(expr.NoSymbols)
	if err == nil {
		output, err = policy.Recover.Eval(scope)
	}
	if err != nil {
		return s.finish(nil, expressionFailure(fmt.Errorf("on_error.recover: %w", err)))
	}
	return s.finish(output, nil)
}

func (s *step) skip(reason ledger.Reason) *ledger.Step {
	s.Status, s.Reason = ledger.Skipped, reason
	return s.end("")
}

// finish ends the step with its output or its failure.
func (s *step) finish(output any, failure *ledger.Error) *ledger.Step {
	s.Status = statusOf(failure)
	if failure == nil {
		s.Output = output
		return s.end("")
	}
	if failure.StepID == "" {
		located := *failure
		located.StepID = s.id
		failure = &located
	}
	s.Error = failure
	return s.end(s.run.describe(failure))
}

// end reports the step, whose status is set, and returns its result.
func (s *step) end(message string) *ledger.Step {
	result := s.Step
	r := s.run
	result.Ended = s.clock
	result.Rehearsed = s.Rehearsed || !r.live() && isAnswer(s.task.Task, &result)
	// Only an answer, or doing the step again, settles a doubt; a rehearsal does not.
	staysInDoubt := s.isInDoubt() && (s.Source == "" && stopped(&result) || !r.live())
	result.InDoubt = staysInDoubt || s.begun && s.Status == ledger.Cancelled
	r.report(s.id, result)
	s.journal.steps = append(s.journal.steps, entry{s.id, &result})
	s.note(string(s.Status), message)
	return &result
}

// note adds one of the step's events to the timeline.
func (s *step) note(kind, message string) {
	s.run.note(s.journal, ledger.Event{At: s.clock, Step: s.id, Type: kind, Message: message})
}

// wait moves the step's clock on, and takes no real time.
func (s *step) wait(d time.Duration) { s.clock = s.clock.Add(d) }

func outputTooLarge() *ledger.Error {
	return ledger.Errorf(ledger.LimitExceeded, "the step's output is larger than the limit of %d MiB; write it to a file or an artefact, and pass on its name", MaxOutput>>20)
}
