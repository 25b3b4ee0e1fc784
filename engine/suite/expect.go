package suite

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/ledger"
)

// An expectation is what a scenario says of its run, under the key expect.
type expectation struct {
	Status  *yamldoc.Name     `yaml:"status"`
	Error   *yamldoc.Name     `yaml:"error"`
	Ran     []yamldoc.Name    `yaml:"ran"`
	Skipped []yamldoc.Name    `yaml:"skipped"`
	Assert  []*expr.Condition `yaml:"assert"`
}

// check finds the expectation's mistakes.
func (e *expectation) check(d *yamldoc.Decoder, w *engine.Workflow) {
	if statuses := []string{"completed", "failed"}; e.Status != nil && !slices.Contains(statuses, e.Status.Text) {
		d.Errorf(e.Status.Pos, "a run cannot be expected to end as %q; %s", e.Status.Text, plain.Suggest(e.Status.Text, statuses))
	}
	var codes, ids []string
	for _, code := range append(ledger.StepFailure.Codes(), ledger.Stopped.Codes()...) {
		codes = append(codes, string(code))
	}
	if e.Error != nil && !slices.Contains(codes, e.Error.Text) {
		d.Errorf(e.Error.Pos, "a run cannot be expected to fail with %q; %s", e.Error.Text, plain.Suggest(e.Error.Text, codes))
	}
	for _, step := range w.Steps() {
		ids = append(ids, step.ID)
	}
	known := func(at yamldoc.Pos, id string) {
		if !slices.Contains(ids, stepid.Task(id)) {
			d.Errorf(at, "there is no step %q; %s", id, plain.Suggest(id, ids))
		}
	}
	for _, id := range slices.Concat(e.Ran, e.Skipped) {
		known(id.Pos, id.Text)
	}
	roots := []string{"outputs", "tasks", "status", "now"}
	for _, assertion := range e.Assert {
		for _, ref := range assertion.Refs() {
			if id, named := ref.Name(0); ref.Root == "tasks" && named {
				known(assertion.Pos, id)
			} else if !slices.Contains(roots, ref.Root) {
				d.Errorf(assertion.Pos, "%q is nothing that an assertion can read; %s", ref.Root, plain.Suggest(ref.Root, roots))
			}
		}
		for _, err := range assertion.CheckComparisons(assertedDomain) {
			d.Errorf(assertion.Pos, "%v", err)
		}
	}
}

// assertedDomain returns what a chain in an assertion can be.
func assertedDomain(ref *expr.Ref) expr.Domain {
	field, _ := ref.Name(1)
	if ref.Root == "status" || ref.Root == "tasks" && field == "status" {
		return spec.Retake.Statuses()
	}
	return expr.Domain{}
}

// unmet returns every expectation that the run does not meet.
func (e *expectation) unmet(result *engine.Result, scenario string) error {
	var unmet []error
	add := func(format string, args ...any) { unmet = append(unmet, fmt.Errorf(format, args...)) }
	wantsFailure := e.Error != nil || e.Status != nil && e.Status.Text == string(ledger.Failed)
	switch failure := result.Error; {
	case wantsFailure && failure == nil:
		add("expected the run to fail, and it completed")
	case wantsFailure && e.Error != nil && e.Error.Text != string(failure.Code):
		add("expected the error %s, and got %w", e.Error.Text, failure)
	case !wantsFailure && failure != nil && (e.Status != nil || !isClean(failure, scenario)):
		unmet = append(unmet, failure)
	}
	for _, id := range e.Ran {
		if !ran(result.Ledger, id.Text) {
			add("expected %s to run, and it did not", id.Text)
		}
	}
	for _, id := range e.Skipped {
		if why := whyNotSkipped(result.Ledger, id.Text); why != "" {
			add("expected %s to be skipped, and %s", id.Text, why)
		}
	}
	scope := scopeOf(result)
	for _, assertion := range e.Assert {
		if holds, err := assertion.Holds(scope); err != nil {
			add("assert %s: %w", assertion.Code(), err)
		} else if !holds {
			add("assert %s is false%s", assertion.Code(), plain.Cut(assertion.Readings(scope), 300))
		}
	}
	return errors.Join(unmet...)
}

// scopeOf returns what assertions read.
func scopeOf(result *engine.Result) expr.Scope {
	return func(root string) any {
		switch root {
		case "outputs":
			return result.Outputs
		case "status":
			return string(result.Status)
		case "now":
			return result.State.Now.Format(time.RFC3339Nano)
		}
		return expr.Table(func(id string) (any, bool) {
			if s := result.Steps[id]; s != nil {
				return s.Value(), true
			}
			return nil, false
		})
	}
}

// ran reports whether a step was attempted or, if it has items or turns, any of those.
func ran(l *ledger.Ledger, id string) bool {
	if s := l.Steps[id]; s != nil && l.Steps[id+"[0]"] == nil {
		return attempted(s)
	}
	for step, s := range l.Steps {
		if step != id && stepid.Task(step) == id && attempted(s) && l.Steps[step+"[0]"] == nil {
			return true
		}
	}
	return false
}

// whyNotSkipped says what became of a step that was not skipped, or is "".
func whyNotSkipped(l *ledger.Ledger, id string) string {
	s, task := l.Steps[id], stepid.Task(id)
	switch {
	case s == nil && task != id && ran(l, task):
		return "there was no such item or turn"
	case ran(l, id) && (s == nil || s.Status != ledger.Skipped):
		return "it ran"
	}
	return ""
}

// attempted reports whether a step got as far as its work, even if that was then skipped.
func attempted(s *ledger.Step) bool { return s.Reason != ledger.When && s.Reason != ledger.Upstream }
