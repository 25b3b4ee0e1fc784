package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// A step is one thing that a run does: a task, one of its items, or one of its turns.
type step struct {
	ledger.Step
	task *task
	id   string
	// owner is the key under which the results of its `retake step once` are kept:
	// its id, but with each item named by its value instead of its index.
	owner    string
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

// verbs holds how each verb resolves its fields into the work of a step. It is a
// function because a child workflow leads back here.
func verbs(name string) func(*step, expr.Scope) (*work, error) {
	switch name {
	case "infer", "agent":
		return (*step).modelWork
	case "exec":
		return (*step).execWork
	case "http":
		return (*step).httpWork
	case "invoke":
		return (*step).invokeWork
	case "workflow":
		return (*step).childWork
	case "approval":
		return (*step).approvalWork
	case "signal":
		return (*step).signalWork
	case "sleep":
		return (*step).sleepWork
	}
	return (*step).valueWork
}

func (s *step) valueWork(scope expr.Scope) (*work, error) {
	v, err := s.task.Value.Eval(scope)
	return &work{do: func(context.Context, *try) (any, error) { return v, nil }}, err
}

// run takes the step from its condition to its result.
func (s *step) run(ctx context.Context) *ledger.Step {
	t, r := s.task, s.task.instance.run
	if s.id != t.id && s.resumable && t.canSeed(s.id, s.Hash) && r.isKept(s.id) {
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
	scope, err := s.scope(expr.NoSymbols)
	if t.HTTP != nil {
		scope, err = nil, nil // httpWork makes its own scopes, in which env may be unset
	}
	var w *work
	if err == nil {
		w, err = verbs(t.Verb)(s, scope)
	}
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

// withValues returns the scope of b with the task's `with` evaluated.
func (b bindings) withValues(t *task) (_ expr.Scope, err error) {
	if len(t.With) > 0 {
		scope := b.scope()
		b.with, err = expr.Each(t.With, func(v *expr.Value) (any, error) { return v.Eval(scope) })
	}
	return b.scope(), err
}

// holds evaluates one of a task's conditions. The task's `with` is evaluated only
// if the condition reads it, since the condition may be what guards it.
func (b bindings) holds(t *task, condition *expr.Condition) (holds bool, _ *ledger.Error) {
	scope, err := b.scope(), error(nil)
	if slices.ContainsFunc(condition.Refs(), func(ref *expr.Ref) bool { return ref.Root == "with" }) {
		scope, err = b.withValues(t)
	}
	if err == nil {
		holds, err = condition.Holds(scope)
	}
	if err != nil {
		return false, expressionFailure(err)
	}
	return holds, nil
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

// park stops a step that is in doubt, or is to seem so. It returns nil if the user
// chooses to run it after all.
func (s *step) park(ctx context.Context) *ledger.Step {
	t := s.task
	answer, err := s.ask(ctx, s.question(ParkQuestion, string(ledger.EffectInDoubt)))
	switch {
	case s.isInDoubt() && (err != nil || answer.Choice == Fail):
		return s.finish(nil, ledger.Errorf(ledger.EffectInDoubt, "a run was stopped during step %q, which may have had its effect; find out, then resume with --step-output %s if it did, or --redo %s if not",
			s.id, plain.Command(s.id+"=JSON"), plain.Command(s.id)))
	case err != nil:
		s.note("parked", string(ledger.EffectInDoubt)+" — the run would park here until someone retries, skips or completes the step; offline it fails")
	case answer.Choice == Retry:
		return nil
	case answer.Choice == Skip:
		return s.skip(ledger.Parked)
	case answer.Choice == Complete:
		if err := t.instance.workflow.checkOutput(t.Task, answer.Value); err != nil {
			return s.finish(nil, ledger.Errorf(ledger.StepOutputInvalid, "the output given for %s: %v", s.id, err))
		}
		return s.supply(answer.Value)
	}
	return s.finish(nil, ledger.Errorf(ledger.EffectInDoubt, "--park %s: simulated platform-fault reclaim", s.id))
}

func (s *step) question(kind QuestionKind, message string) Question {
	t, w := s.task.Task, s.task.instance.workflow
	q := Question{Kind: kind, Step: s.id, Message: message, Check: func(any) error { return nil }, Fake: func() (any, error) { return w.fake(nil) }}
	if kind == SignalQuestion || kind == ParkQuestion {
		q.Check = func(v any) error { return w.checkOutput(t, v) }
		q.Fake = func() (any, error) { return w.fake(w.schemaOf(t)) }
	}
	return q
}

// settle ends the step, with on_error applied to a failure that it can absorb.
func (s *step) settle(output any, failure *ledger.Error) *ledger.Step {
	policy := s.task.OnError
	if failure == nil || policy == nil || failure.Code.Class() != ledger.StepFailure || !policy.Skip && policy.Recover == nil {
		return s.finish(output, failure)
	}
	s.Error = failure
	s.note("on_error", s.task.instance.describe(failure))
	if policy.Skip {
		return s.skip(ledger.OnError)
	}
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

func (s *step) finish(output any, failure *ledger.Error) *ledger.Step {
	s.Status = statusOf(failure)
	if failure == nil {
		s.Output = output
		return s.end("")
	}
	if failure.StepID == "" {
		located := *failure
		located.StepID, failure = s.id, &located
	}
	s.Error = failure
	return s.end(s.task.instance.describe(failure))
}

func (s *step) end(message string) *ledger.Step {
	result := s.Step
	r := s.task.instance.run
	result.Ended = s.clock
	result.Rehearsed = s.Rehearsed || !r.live() && isAnswer(s.task.Task, &result)
	// Only an answer, or doing the step again, settles a doubt; a rehearsal does not.
	result.InDoubt = s.isInDoubt() && (s.Source == "" && stopped(&result) || !r.live())
	result.InDoubt = result.InDoubt || s.begun && s.Status == ledger.Cancelled
	r.report(s.id, result)
	s.journal.steps = append(s.journal.steps, entry{s.id, &result})
	s.note(string(s.Status), message)
	return &result
}

func (s *step) note(kind, message string) {
	s.task.instance.note(s.journal, ledger.Event{At: s.clock, Step: s.id, Type: kind, Message: message})
}

// wait moves the step's clock on, and takes no real time.
func (s *step) wait(d time.Duration) { s.clock = s.clock.Add(d) }

func outputTooLarge() *ledger.Error {
	return ledger.Errorf(ledger.LimitExceeded, "the step's output is larger than the limit of %d MiB; write it to a file or an artefact, and pass on its name", MaxOutput>>20)
}
