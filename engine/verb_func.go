package engine

import (
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// checkFuncs finds the func steps, also in child workflows, that have neither a function
// nor an output, so that the run stops before any step has had an effect.
func (in *instance) checkFuncs(c *complaint) {
	given := slices.Concat(names(in.Funcs), names(in.StepOutputs))
	for _, step := range in.workflow.Steps() {
		if !step.task.IsFunc() {
			continue
		}
		top, _, _ := strings.Cut(step.ID, ".")
		runs := slices.ContainsFunc(in.tasks, func(t *task) bool { return t.id == top && !t.seeded })
		covered := slices.ContainsFunc(given, func(id string) bool { return strings.HasPrefix(step.ID+".", stepid.Task(id)+".") })
		if runs && !covered {
			c.add(ledger.BadOption, "%s", funcMissing(step.ID).Message)
		}
	}
}

func funcMissing(id string) *ledger.Error {
	return ledger.Errorf(ledger.BadOption, "step %q is a Go function; run the workflow from Go with that in Options.Funcs, or give the step an output with --step-output %s",
		id, plain.Command(id+"=JSON"))
}
