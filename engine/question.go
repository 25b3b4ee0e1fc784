package engine

import (
	"context"
	"errors"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

// ask puts a question to [Options.Ask], one at a time.
func (s *step) ask(ctx context.Context, q Question) (Answer, error) {
	r := s.run
	if r.Ask == nil {
		return Answer{}, errors.New("no interactive stdin")
	}
	// Offline, events are reported in the order of the graph, so a question waits for
	// those of the tasks before it. A suspended program does not wait, since an earlier
	// task may need the place that it holds among the running steps.
	if !r.live() && q.Kind != ResumeQuestion {
		select {
		case <-s.task.mayAsk:
		case <-ctx.Done():
		}
	}
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	q.Message = r.session.Scrubber().Text(q.Message)
	answer, err := r.Ask(ctx, q)
	if err == nil {
		answer.Value, err = jsonval.From(answer.Value)
	}
	return answer, err
}

// question returns one that the step may ask.
func (s *step) question(kind QuestionKind, message string) Question {
	t, w := s.task.Task, s.workflow()
	q := Question{Kind: kind, Step: s.id, Message: message, Check: func(any) error { return nil }, Fake: func() (any, error) { return w.fake(nil) }}
	if kind == SignalQuestion || kind == ParkQuestion {
		q.Check = func(v any) error { return w.checkOutput(t, v) }
		q.Fake = func() (any, error) { return w.fake(w.schemaOf(t)) }
	}
	return q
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
		if err := s.workflow().checkOutput(t.Task, answer.Value); err != nil {
			return s.finish(nil, ledger.Errorf(ledger.StepOutputInvalid, "the output given for %s: %v", s.id, err))
		}
		return s.supply(answer.Value)
	}
	return s.finish(nil, ledger.Errorf(ledger.EffectInDoubt, "--park %s: simulated platform-fault reclaim", s.id))
}
