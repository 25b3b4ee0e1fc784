package suite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// A Moment is the end of one step in a test.
type Moment struct {
	// At is the virtual time since the run's start.
	At   time.Duration
	Step string
	// Outcome is the step's status or, for an approval or a signal, its answer.
	Outcome string
}

// Timeline returns how the test's tasks ended, in the order of the graph, with the steps
// of a child workflow before the task that called it. Items and turns are left out.
func (t *Test) Timeline() (moments []Moment) {
	if t.Ledger == nil {
		return nil
	}
	tasks := map[string]engine.StepInfo{}
	for _, task := range t.scenario.workflow.Steps() {
		tasks[task.ID] = task
	}
	// A child that is retried ends its steps again, and the ledger has only the last end.
	listed := map[string]bool{}
	for _, e := range t.Ledger.Events {
		s := t.Ledger.Steps[e.Step]
		if s != nil && e.Type == string(s.Status) && !stepid.IsIndexed(e.Step) && !listed[e.Step] {
			listed[e.Step] = true
			moments = append(moments, Moment{s.Ended.Sub(t.Ledger.State.Start), e.Step, outcomeOf(s, tasks[stepid.Task(e.Step)])})
		}
	}
	return moments
}

func outcomeOf(s *ledger.Step, task engine.StepInfo) string {
	output, isObject := s.Output.(map[string]any)
	switch {
	case task.Verb == "approval" && output["decision"] != nil:
		return fmt.Sprint("response=", output["decision"])
	case task.Signal == "" || s.Status != ledger.Completed || s.Error != nil:
		return string(s.Status)
	case !isObject:
		output = map[string]any{"payload": s.Output}
	}
	parts := []string{"signal=" + task.Signal}
	for _, name := range slices.Sorted(maps.Keys(output)) {
		parts = append(parts, name+"="+jsonval.Text(output[name]))
	}
	return plain.Line(strings.Join(parts, ", "), 200)
}
