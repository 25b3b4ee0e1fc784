package engine

import (
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// checkNeeds finds what the instance's tasks are sure to need and the run lacks, so
// that it stops before any of them has had an effect.
func (in *instance) checkNeeds() error {
	var found problems
	// A live run that also replays learns only at each step whether it must call.
	isSureToCall := in.live() && (in.Fixtures == "" || in.Record == "")
	for _, t := range in.tasks {
		if _, supplied := stepid.Lookup(in.StepOutputs, t.id); supplied || t.seeded {
			continue
		}
		if t.Workflow != nil {
			if _, err := in.workflow.child(t.Task); err != nil {
				return err
			}
		}
		if t.When != nil || t.RunsOnlyAfterFailure() || t.HTTP != nil && !isSureToCall {
			continue
		}
		in.checkVariables(&found, expr.Templates(t.Verbs))
		if isSureToCall && in.LiveAgents && t.ModelCall() != nil {
			if failure := t.checkKey(); failure != nil {
				found.add(failure.Code, "%s", failure.Message)
			}
		}
	}
	in.checkFuncs(&found)
	if !in.partial() {
		in.checkVariables(&found, expr.Templates(in.workflow.spec.Outputs))
	}
	return found.err()
}

// checkVariables finds the variables that templates are sure to read, and that are not set.
func (r *run) checkVariables(found *problems, templates []*expr.Template) {
	for _, template := range templates {
		for _, ref := range template.Refs() {
			name, _ := ref.Name(0)
			if _, set := r.variable(name); ref.Root == "env" && !set && !ref.Optional(0) && !ref.Guarded {
				found.add(ledger.EnvMissing, "%s", envMissing(name).Message)
			}
		}
	}
}

// checkKey reports a missing key for the task's model, if that is known already.
func (t *task) checkKey() *ledger.Error {
	name := t.ModelCall().Model
	if !name.IsLiteral() {
		return nil
	}
	m, _ := model.Parse(name.Source) // it was checked with the file
	_, failure := endpointOf(m.Provider, t.instance.env)
	return failure
}

// checkFuncs finds the func steps, also in child workflows, that have neither a function
// nor an output, so that the run stops before any step has had an effect.
func (in *instance) checkFuncs(found *problems) {
	given := slices.Concat(sortedKeys(in.Funcs), sortedKeys(in.StepOutputs))
	for _, step := range in.workflow.Steps() {
		if !step.task.IsFunc() {
			continue
		}
		top, _, _ := strings.Cut(step.ID, ".")
		runs := slices.ContainsFunc(in.tasks, func(t *task) bool { return t.id == top && !t.seeded })
		covered := slices.ContainsFunc(given, func(id string) bool { return strings.HasPrefix(step.ID+".", stepid.Task(id)+".") })
		if runs && !covered {
			found.add(ledger.BadOption, "%s", funcMissing(step.ID).Message)
		}
	}
}
