package engine

import (
	"context"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/ledger"
)

// childWork is the work of workflow.
func (s *step) childWork(scope expr.Scope) (*work, error) {
	t, parent := s.task, s.task.instance
	if strings.Count(s.id, ".") >= MaxDepth {
		return nil, ledger.Errorf(ledger.LimitExceeded, "child workflows are nested more than %d deep; end the recursion with when", MaxDepth)
	}
	child, err := parent.workflow.child(t.Task)
	if err != nil {
		return nil, ledger.Errorf(ledger.BadOption, "%v", err)
	}
	v, err := t.Workflow.Input.Eval(scope)
	if err != nil {
		return nil, err
	}
	input, isObject := v.(map[string]any)
	if !isObject && v != nil {
		return nil, ledger.Errorf(ledger.InputInvalid, "the input of workflow %q must be an object, not %s", child.Name(), jsonval.Kind(v))
	}
	vars, err := child.spec.Bind(input)
	if err != nil {
		return nil, ledger.Errorf(ledger.InputInvalid, "the input of workflow %q: %v", child.Name(), err)
	}
	return &work{do: func(ctx context.Context, a *stepAttempt) (any, error) {
		resumable := a.Attempt == 1 && (s.resumable || s.id == t.id && t.afterSeeds())
		in := parent.newInstance(child, s, vars, s.clock, resumable)
		outputs, failure := in.execute(ctx, s.journal)
		s.clock = in.end
		if failure != nil {
			return nil, failure
		}
		return outputs, nil
	}}, nil
}
