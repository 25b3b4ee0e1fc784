package engine

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/stepid"
)

// Conflict returns a step that runs with the options a and b may record with different
// inputs, so that the two cannot share a fixtures folder. It returns "" if there is none, as
// for runs that only take different branches. Nothing is run to find out.
func (w *Workflow) Conflict(a, b Options) (step string) {
	varsA, _ := w.spec.Bind(a.Input) // a run reports what is wrong with its input
	varsB, _ := w.spec.Bind(b.Input)
	envOf := func(o Options) environ.Env { return environ.From(o.Routes).With(o.Env) }
	c := comparison{
		a: a, b: b, env: differing(envOf(a), envOf(b)), signals: differing(a.Signals, b.Signals), resumed: differing(a.Resume, b.Resume),
		answered: slices.Concat(differing(a.StepOutputs, b.StepOutputs), differing(a.Approve, b.Approve), differing(a.Deny, b.Deny),
			differing(a.Faults, b.Faults), a.Expire, b.Expire, a.Park, b.Park),
	}
	c.walk([]*Workflow{w}, "", differing(varsA, varsB))
	return c.conflict
}

// A comparison follows the differences between two runs' options through the graph.
type comparison struct {
	a, b Options
	// These hold the names of the variables, signals and steps for which the options differ.
	env, signals, resumed, answered []string

	parted   bool // some step so far may end differently
	conflict string
}

// differing returns the keys whose values differ, or that only one map has.
func differing[V any](a, b map[string]V) (keys []string) {
	for _, key := range slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
		x, inA := a[key]
		y, inB := b[key]
		if inA != inB || !reflect.DeepEqual(x, y) {
			keys = append(keys, key)
		}
	}
	return keys
}

// walk compares the tasks of the last of workflows, whose ids start with prefix. It reports
// whether any may end differently.
func (c *comparison) walk(workflows []*Workflow, prefix string, vars []string) bool {
	w := workflows[len(workflows)-1]
	var tasks []string // that may end differently
	for _, t := range w.spec.Tasks {
		id := prefix + t.ID.Text
		readsAny := func(fields ...any) bool {
			return slices.ContainsFunc(expr.Templates(fields), func(template *expr.Template) bool {
				return slices.ContainsFunc(template.Refs(), func(ref *expr.Ref) bool { return c.differs(t, ref, vars, tasks) })
			})
		}
		inputDiffers := readsAny(t.Verbs, t.With, t.ForEach, t.Loop) || c.programDiffers(t, id)
		endDiffers := inputDiffers || readsAny(t.When, t.OnError) || c.answerDiffers(t, id)
		if t.Workflow == nil {
			c.note(t, id, inputDiffers)
		} else if child, err := w.child(t); err == nil && !slices.Contains(workflows, child) {
			var childVars []string
			if inputDiffers {
				childVars = sortedKeys(child.spec.Vars)
			}
			c.note(t, id, readsAny(t.ForEach, t.Loop))
			endDiffers = c.walk(append(slices.Clip(workflows), child), id+".", childVars) || endDiffers
		}
		if endDiffers {
			tasks = append(tasks, t.ID.Text)
			c.parted = true
		}
	}
	return tasks != nil
}

// note keeps the first step whose input differs and that both runs would record.
func (c *comparison) note(t *spec.Task, id string, inputDiffers bool) {
	_, inA := c.a.StepOutputs[id]
	_, inB := c.b.StepOutputs[id]
	isSupplied := (inA || inB) && !isWhole(id, t) // a shorter list would remove the other's items
	if c.conflict == "" && inputDiffers && !isSupplied && (slices.Contains(callingVerbs, t.Verb) || t.Workflow != nil) {
		c.conflict = id
	}
}

// differs reports whether what an expression of t reads may differ.
func (c *comparison) differs(t *spec.Task, ref *expr.Ref, vars, tasks []string) bool {
	switch {
	case ref.Root == "now":
		return c.parted || !c.a.Now.Equal(c.b.Now) || c.a.JobWall != c.b.JobWall
	case ref.Root == "tasks" && t.RunsAfterFailure(): // a failure travels past tasks that read nothing
		return c.parted
	}
	candidates := map[string][]string{"vars": vars, "tasks": tasks, "env": c.env}[ref.Root]
	name, isNamed := ref.Name(0)
	return slices.Contains(candidates, name) || !isNamed && len(candidates) > 0
}

// programDiffers reports whether the task runs a program, and its surroundings differ.
func (c *comparison) programDiffers(t *spec.Task, id string) bool {
	runsProgram := t.Exec != nil || t.Invoke != nil || t.Agent != nil
	return runsProgram && (len(c.env) > 0 || !c.a.Now.Equal(c.b.Now) || c.a.Workspace != c.b.Workspace || namesTask(c.resumed, id))
}

// answerDiffers reports whether the options themselves may end the task differently.
func (c *comparison) answerDiffers(t *spec.Task, id string) bool {
	isAsked := (c.a.Ask != nil || c.b.Ask != nil) && (t.Approval != nil || t.Signal != nil)
	return isAsked || namesTask(c.answered, id) || t.Signal != nil && slices.Contains(c.signals, t.Signal.Name.Text)
}

// namesTask reports whether one of steps is the task, or an item, turn or attempt of it.
func namesTask(steps []string, id string) bool {
	return slices.ContainsFunc(steps, func(step string) bool { return strings.HasPrefix(stepid.Task(step)+".", id+".") })
}
