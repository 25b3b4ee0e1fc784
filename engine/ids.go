package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/fake"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/plain"
	"github.com/retake/retake/internal/schema"
)

// A StepInfo describes a task of a workflow, or of one of its children.
type StepInfo struct {
	// ID is the task's id, after those of the tasks that call its workflow.
	ID   string
	Verb string
	// Conditional says that the task has a `when`.
	Conditional bool
	// Unloaded says that the task calls a workflow that cannot be found or loaded.
	Unloaded bool
	// Path is the file that has the task, and Task its id there.
	Path, Task string

	task *spec.Task
}

// CallsOut reports whether the task reaches a model, a platform or a program.
func (s StepInfo) CallsOut() bool { return slices.Contains(calling, s.Verb) }

// Steps returns the tasks of the workflow and its children. A child that cannot
// be loaded, or that calls itself, adds none.
func (w *Workflow) Steps() []StepInfo { return w.steps("", nil) }

func (w *Workflow) steps(prefix string, callers []*Workflow) (steps []StepInfo) {
	callers = append(slices.Clip(callers), w)
	for _, t := range w.spec.Tasks {
		steps = append(steps, StepInfo{prefix + t.ID.Text, t.Verb, t.When != nil, false, w.path, t.ID.Text, t})
		if t.Workflow != nil {
			child, err := w.child(t)
			if steps[len(steps)-1].Unloaded = err != nil; err == nil && !slices.Contains(callers, child) {
				steps = append(steps, child.steps(prefix+t.ID.Text+".", callers)...)
			}
		}
	}
	return steps
}

// TaskID returns a step's id without its items and turns: "parent.review" for
// "parent#2.review[0]".
func TaskID(step string) string {
	if !strings.ContainsAny(step, "[#") {
		return step
	}
	parts := strings.Split(step, ".")
	for i, part := range parts {
		parts[i], _ = cutIndex(part)
	}
	return strings.Join(parts, ".")
}

func cutIndex(part string) (id, index string) {
	if i := strings.IndexAny(part, "[#"); i >= 0 {
		return part[:i], part[i:]
	}
	return part, ""
}

// resolve returns the task that a step's id names, and the workflow that has it.
func (w *Workflow) resolve(step string) (*Workflow, *spec.Task, error) {
	part, rest, descends := strings.Cut(step, ".")
	id, index := cutIndex(part)
	t := w.spec.Task(id)
	switch {
	case t == nil:
		var ids []string
		for _, s := range w.Steps() {
			if ids = append(ids, s.ID); s.task.ID.Text == id {
				return nil, nil, fmt.Errorf("that step is in a child workflow; did you mean %q?", s.ID)
			}
		}
		return nil, nil, fmt.Errorf("workflow %q has no step %q; %s", w.Name(), id, plain.Suggest(id, ids))
	case index == "":
	case t.ForEach != nil && !regexp.MustCompile(`^\[(0|[1-9]\d*)]$`).MatchString(index):
		return nil, nil, fmt.Errorf("the items of %s are %[1]s[0], %[1]s[1] and so on", id)
	case t.Loop != nil && !regexp.MustCompile(`^#[1-9]\d*$`).MatchString(index):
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
		return nil, nil, err
	}
	return child.resolve(rest)
}

// aliases returns the names by which options may refer to a step, most exact first.
func aliases(step string) []string {
	if !strings.ContainsAny(step, "[#") {
		return []string{step}
	}
	dot := strings.LastIndexByte(step, '.') + 1
	id, index := cutIndex(step[dot:])
	return []string{step, step[:dot] + id, TaskID(step[:dot]) + id + index, TaskID(step)}
}

// lookup returns what an option holds for a step.
func lookup[V any](option map[string]V, step string) (value V, ok bool) {
	if len(option) > 0 {
		for _, name := range aliases(step) {
			if value, ok = option[name]; ok {
				break
			}
		}
	}
	return value, ok
}

// listed reports whether an option names a step.
func listed(option []string, step string) bool {
	return len(option) > 0 && slices.ContainsFunc(aliases(step), func(name string) bool { return slices.Contains(option, name) })
}

func (w *Workflow) schemaOf(t *spec.Task) *schema.Schema { return t.Schema(w.project.declared[Tool]) }

// fake returns the fake value of a schema. With no schema it is an empty object.
func (w *Workflow) fake(s *schema.Schema) (any, error) {
	if s == nil {
		return map[string]any{}, nil
	}
	return once(&w.fakes, s, func() (any, error) { return fake.Value(s) })
}

// FakeInput returns given, with made-up values for the required vars that it lacks.
func (w *Workflow) FakeInput(given map[string]any) (map[string]any, error) {
	input := map[string]any{}
	maps.Copy(input, given)
	for _, name := range names(w.spec.Vars) {
		if v := w.spec.Vars[name]; v.Required && input[name] == nil {
			var err error
			if input[name], err = w.fake(v.Schema); err != nil {
				return nil, fmt.Errorf("var %q: %w", name, err)
			}
		}
	}
	return input, nil
}
