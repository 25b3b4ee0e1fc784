package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// link finds what a task needs, and checks all that it reads.
func (c *checker) link(t *Task) {
	for _, id := range t.DependsOn {
		c.need(t, id.Pos, id.Text)
	}
	for _, template := range expr.Templates(t) {
		c.checkRefs(template, t)
	}
	if t.RunsOnlyAfterFailure() && len(t.Needs) == 0 {
		c.Errorf(t.RunOn.Pos, "the task waits for no other, so it would never run; name in depends_on those whose failure it follows")
	}
	// These are evaluated before there is an item, or before with is complete.
	early := expr.Templates(t.ForEach)
	for _, template := range slices.Concat(early, expr.Templates(t.With)) {
		for _, ref := range template.Refs() {
			isEarly := slices.ContainsFunc(early, func(other *expr.Template) bool { return other.Pos == template.Pos })
			if ref.Root == "with" || isEarly && (ref.Root == "item" || ref.Root == "index") {
				c.Errorf(template.Pos, "%s cannot be read here, since it is set only afterwards", ref.Root)
			}
		}
	}
}

// need notes that t needs the task id. t is nil for the workflow's outputs.
func (c *checker) need(t *Task, at yamldoc.Pos, id string) *Task {
	needed := c.workflow.byID[id]
	switch {
	case needed == nil:
		hint := plain.Suggest(id, c.workflow.IDs())
		for _, other := range c.workflow.IDs() {
			if strings.HasPrefix(other, id+"-") {
				hint = fmt.Sprintf("for an id with a dash, write tasks[%q]", other)
			}
		}
		c.Errorf(at, "there is no task %q; %s", id, hint)
	case t == nil || needed == t && t.Loop != nil: // a loop may read its last turn
	case !slices.Contains(t.Needs, id):
		t.Needs = append(t.Needs, id)
	}
	return needed
}

// checkRefs checks what a template reads in the task t, which is nil for the workflow's outputs.
func (c *checker) checkRefs(template *expr.Template, t *Task) {
	roots := []string{"vars", "tasks", "env", "now"}
	if t != nil {
		roots = append(roots, "with")
		if t.ForEach != nil {
			roots = append(roots, "item")
		}
		if t.ForEach != nil || t.Loop != nil {
			roots = append(roots, "index")
		}
	}
	at := template.Pos
	for _, ref := range template.Refs() {
		name, named := ref.Name(0)
		switch {
		case !slices.Contains(roots, ref.Root) && (ref.Root == "item" || ref.Root == "index"):
			c.Errorf(at, "%s exists only in a task with for_each", ref.Root)
		case !slices.Contains(roots, ref.Root):
			c.Errorf(at, "%q is nothing that an expression can read here; %s", ref.Root, plain.Suggest(ref.Root, roots))
		case !named && (ref.Root == "tasks" || ref.Root == "env"):
			c.Errorf(at, "name what is read from %s, as in %[1]s.NAME", ref.Root)
		case ref.Root == "vars":
			c.checkVar(at, ref, t)
		case ref.Root == "with" && named && t.With[name] == nil:
			c.Errorf(at, "with has no %q; %s", name, plain.Suggest(name, slices.Sorted(maps.Keys(t.With))))
		case ref.Root == "tasks":
			c.noteRead(t, at, name)
		}
		if _, err := c.shapeAt(ref, t); err != nil {
			c.Errorf(at, "%v", err)
		}
	}
	for _, err := range template.CheckComparisons(func(ref *expr.Ref) expr.Domain { return c.domainOf(ref, t) }) {
		c.Errorf(at, "%v", err)
	}
}

// noteRead notes that t, or with nil the workflow's outputs, reads the task id.
func (c *checker) noteRead(t *Task, at yamldoc.Pos, id string) {
	switch needed := c.need(t, at, id); {
	case needed == nil:
	case t == nil:
		c.workflow.OutputsRead = append(c.workflow.OutputsRead, id)
	default:
		t.Reads = append(t.Reads, id)
	}
}

func (c *checker) checkVar(at yamldoc.Pos, ref *expr.Ref, t *Task) {
	name, named := ref.Name(0)
	if t != nil && !slices.Contains(t.ReadsVars, name) {
		t.ReadsVars = append(t.ReadsVars, name)
	}
	if named && c.workflow.Vars[name] == nil {
		c.Errorf(at, "there is no var %q under vars; %s", name, plain.Suggest(name, slices.Sorted(maps.Keys(c.workflow.Vars))))
	}
}
