package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/fake"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/schema"
	"github.com/retake/retake/internal/leaf/stepid"
)

// A StepInfo describes a task of a workflow, or of one of its children.
type StepInfo struct {
	// ID is the task's id, after those of the tasks that call its workflow.
	ID   string
	Verb string
	// Signal is the name of the signal that the task waits for, if any.
	Signal string
	// Conditional says that the task has a `when`.
	Conditional bool
	// Unloaded says that the task calls a workflow that cannot be found or loaded.
	Unloaded bool
	// Path is the file that has the task, and Task its id there.
	Path, Task string

	task     *spec.Task
	workflow *Workflow
}

// CallsOut reports whether the task reaches a model, a platform or a program.
func (s StepInfo) CallsOut() bool { return slices.Contains(callingVerbs, s.Verb) }

// Steps returns the tasks of the workflow and its children. A child that cannot
// be loaded, or that calls itself, adds none.
func (w *Workflow) Steps() []StepInfo { return w.steps("", nil) }

func (w *Workflow) steps(prefix string, callers []*Workflow) (steps []StepInfo) {
	callers = append(slices.Clip(callers), w)
	for _, t := range w.spec.Tasks {
		step := StepInfo{ID: prefix + t.ID.Text, Verb: t.Verb, Conditional: t.When != nil, Path: w.path, Task: t.ID.Text, task: t, workflow: w}
		if t.Signal != nil {
			step.Signal = t.Signal.Name.Text
		}
		steps = append(steps, step)
		if t.Workflow != nil {
			child, err := w.child(t)
			steps[len(steps)-1].Unloaded = err != nil
			if err == nil && !slices.Contains(callers, child) {
				steps = append(steps, child.steps(prefix+t.ID.Text+".", callers)...)
			}
		}
	}
	return steps
}

var (
	itemIndex = regexp.MustCompile(`^\[(0|[1-9]\d*)]$`)
	turnIndex = regexp.MustCompile(`^#[1-9]\d*$`)
)

// taskOf returns the task that a step's id names, and the workflow that has it.
func (w *Workflow) taskOf(step string) (*Workflow, *spec.Task, error) {
	part, rest, descends := strings.Cut(step, ".")
	id, index := stepid.CutIndex(part)
	t := w.spec.Task(id)
	switch {
	case t == nil:
		var ids []string
		for _, s := range w.Steps() {
			ids = append(ids, s.ID)
			if s.task.ID.Text == id {
				return nil, nil, fmt.Errorf("that step is in a child workflow; did you mean %q?", s.ID)
			}
		}
		return nil, nil, fmt.Errorf("workflow %q has no step %q; %s", w.Name(), id, plain.Suggest(id, ids))
	case index == "":
	case t.ForEach != nil && !itemIndex.MatchString(index):
		return nil, nil, fmt.Errorf("the items of %s are %[1]s[0], %[1]s[1] and so on", id)
	case t.Loop != nil && !turnIndex.MatchString(index):
		return nil, nil, fmt.Errorf("the turns of %s are %[1]s#1, %[1]s#2 and so on", id)
	case t.ForEach == nil && t.Loop == nil:
		return nil, nil, fmt.Errorf("%s has no for_each or loop; name it alone", id)
	}
	if !descends {
		return w, t, nil
	}
	if t.Workflow == nil {
		return nil, nil, fmt.Errorf("%s is no child workflow, so it has no step %q", id, rest)
	}
	child, err := w.child(t)
	if err != nil {
		return nil, nil, unloadedError{err}
	}
	return child.taskOf(rest)
}

// An unloadedError says that a step may well exist, in a child that cannot be loaded.
type unloadedError struct{ error }

// tool returns the declaration of a tool, or nil.
func (w *Workflow) tool(name string) *spec.Declaration { return w.project.declared[Tool][name] }

func (w *Workflow) schemaOf(t *spec.Task) *schema.Schema { return t.Schema(w.project.declared[Tool]) }

// fake returns the fake value of a schema. With no schema it is an empty object.
func (w *Workflow) fake(s *schema.Schema) (any, error) {
	if s == nil {
		return map[string]any{}, nil
	}
	return cached(&w.fakes, s, func() (any, error) { return fake.Value(s) })
}

// FakeInput returns given, with made-up values for the required vars that it lacks.
func (w *Workflow) FakeInput(given map[string]any) (map[string]any, error) {
	input := map[string]any{}
	maps.Copy(input, given)
	for _, name := range sortedKeys(w.spec.Vars) {
		_, isGiven := given[name]
		if v := w.spec.Vars[name]; v.Required && !isGiven {
			var err error
			if input[name], err = w.fake(v.Schema); err != nil {
				return nil, fmt.Errorf("var %q: %w", name, err)
			}
		}
	}
	return input, nil
}
