package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// approvalWork is the work of approval.
func (s *step) approvalWork(scope expr.Scope) (*work, error) {
	verb := s.task.Approval
	message, err := verb.Message.Text(scope)
	return &work{do: func(ctx context.Context, _ *stepAttempt) (any, error) {
		output, err := s.decide(ctx, message)
		if output["decision"] == "denied" {
			s.note("denied", "")
		}
		if err != nil || output["approved"] == true || verb.OnDeny == nil || verb.OnDeny.Text != "fail" {
			return output, err
		}
		why := "was " + jsonval.Text(output["decision"])
		if note, _ := output["note"].(string); note != "" {
			why += ": " + note
		}
		return nil, ledger.Errorf(ledger.ApprovalDenied, "approval %q %s", s.id, why)
	}}, err
}

// decided returns the output of an approval.
func decided(decision string, note, payload any) map[string]any {
	if note == "" {
		note = nil
	}
	return map[string]any{"approved": decision == "approved", "decision": decision, "note": note, "payload": payload}
}

// decision returns the output that the options give an approval. An answer for the
// very item wins over another for its task.
func (r *run) decision(id string) (output map[string]any, given bool) {
	for _, name := range stepid.Aliases(id) {
		if payload, ok := r.Approve[name]; ok {
			return decided("approved", nil, payload), true
		}
		if reason, ok := r.Deny[name]; ok {
			return decided("denied", reason, nil), true
		}
		if slices.Contains(r.Expire, name) {
			return decided("expired", nil, nil), true
		}
	}
	return nil, false
}

// decide returns the approval's output, and asks for it if need be.
func (s *step) decide(ctx context.Context, message string) (map[string]any, error) {
	if output, given := s.run.decision(s.id); given {
		if output["decision"] == "expired" {
			s.expire()
		}
		return output, nil
	}
	switch answer, err := s.ask(ctx, s.question(ApprovalQuestion, message)); {
	case err != nil:
		return nil, ledger.Errorf(ledger.ApprovalUnanswered, "approval %q needs --approve/--deny %s (%v)", s.id, plain.Command(s.id), err)
	case answer.Choice == Approve:
		return decided("approved", nil, answer.Value), nil
	default:
		return decided("denied", answer.Value, nil), nil
	}
}

func (s *step) expire() {
	s.wait(s.task.Deadline())
	s.note("expired", "after "+s.task.Deadline().String())
}

// signalWork is the work of signal.
func (s *step) signalWork() *work {
	r, name := s.run, s.task.Signal.Name.Text
	return &work{do: func(ctx context.Context, _ *stepAttempt) (any, error) {
		if stepid.Listed(r.Expire, s.id) {
			s.expire()
			return nil, ledger.Errorf(ledger.SignalTimeout, "signal %q did not come within %v", name, s.task.Deadline())
		}
		payload, given := r.Signals[name]
		if !given {
			answer, err := s.ask(ctx, s.question(SignalQuestion, name))
			if err != nil {
				return nil, ledger.Errorf(ledger.SignalUnanswered, "signal %q needs --signal %s (%v)", name, plain.Command(name+"=JSON"), err)
			}
			payload = answer.Value
		}
		// Redacting comes before cutting, which could leave half of a key.
		s.note("signal", name+" "+plain.Line(string(jsonval.Compact(r.redactor.value(payload))), 200))
		return payload, nil
	}}
}

// sleepWork is the work of sleep.
func (s *step) sleepWork(scope expr.Scope) (*work, error) {
	verb := s.task.Sleep
	text, err := cmp.Or(verb.For, verb.Until).Text(scope)
	if err != nil {
		return nil, err
	}
	length, err := verb.Length(text, s.clock)
	return &work{do: func(context.Context, *stepAttempt) (any, error) {
		s.note("sleep", length.String())
		s.wait(length)
		return nil, nil
	}}, err
}
