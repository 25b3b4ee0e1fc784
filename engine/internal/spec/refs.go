package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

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
			if needed := c.need(t, at, name); needed != nil {
				if t == nil {
					c.workflow.OutputsRead = append(c.workflow.OutputsRead, name)
				} else {
					t.Reads = append(t.Reads, name)
				}
				c.checkFields(at, ref, shape{fields: map[string]shape{"output": c.shapeOf(needed), "status": {scalar: "text"}, "error": {}}})
			}
		}
	}
}

func (c *checker) checkVar(at yamldoc.Pos, ref *expr.Ref, t *Task) {
	name, named := ref.Name(0)
	if t != nil && !slices.Contains(t.ReadsVars, name) {
		t.ReadsVars = append(t.ReadsVars, name)
	}
	switch v := c.workflow.Vars[name]; {
	case named && v == nil:
		c.Errorf(at, "there is no var %q under vars; %s", name, plain.Suggest(name, slices.Sorted(maps.Keys(c.workflow.Vars))))
	case named && v.Schema != nil:
		c.checkFields(at, ref, shape{schema: v.Schema.Compiled})
	}
}

// A shape is what is known of a value before the run. The zero shape may be anything.
type shape struct {
	scalar string           // what it is, if it has no members
	fields map[string]shape // all that it can have
	item   *shape           // of a list
	schema *jsonschema.Schema
}

func (c *checker) shapeOf(t *Task) (s shape) {
	text := shape{scalar: "text"}
	switch declared := t.Schema(c.tools); {
	case t.OnError != nil && t.OnError.Recover != nil:
	case declared != nil:
		s.schema = declared.Compiled
	case t.Infer != nil || t.Exec != nil:
		s.scalar = "text (give the task a schema for JSON)"
	case t.Agent != nil:
		s.fields = map[string]shape{"text": text}
	case t.Approval != nil:
		s.fields = map[string]shape{"approved": {scalar: "a boolean"}, "decision": text, "note": text, "payload": {}}
	case t.Sleep != nil:
		s.scalar = "null"
	}
	if t.ForEach != nil {
		return shape{item: &s}
	}
	return s
}

// unfold turns a shape's schema into its other fields, one level deep.
func (s shape) unfold() shape {
	from := s.schema
	for hops := 0; from != nil && from.Ref != nil && from.Properties == nil && hops < 16; hops++ {
		from = from.Ref
	}
	if from == nil {
		return s
	}
	only := ""
	if from.Types != nil && len(from.Types.ToStrings()) == 1 {
		only = from.Types.ToStrings()[0]
	}
	switch {
	case only == "array" && from.PrefixItems == nil:
		return shape{item: &shape{schema: from.Items2020}}
	case only != "" && only != "object" && only != "array":
		return shape{scalar: "of type " + only}
	case from.AdditionalProperties == false && len(from.PatternProperties) == 0:
		s = shape{fields: map[string]shape{}}
		for name, member := range from.Properties {
			s.fields[name] = shape{schema: member}
		}
		return s
	}
	return shape{schema: from}
}

// checkFields follows a chain whose first key gives a value of shape s, and
// reports a member that the value cannot have.
func (c *checker) checkFields(at yamldoc.Pos, ref *expr.Ref, s shape) {
	for i, key := range ref.Keys[1:] {
		path := ref.Path(ref.Keys[:1+i])
		name, named := key.(string)
		member, has := shape{}, false
		s = s.unfold()
		if named {
			member, has = s.fields[name]
		}
		switch {
		case s.scalar != "":
			c.Errorf(at, "%s is %s, so it has no field %q", path, s.scalar, fmt.Sprint(key))
		case s.item != nil && named:
			c.Errorf(at, "%s is a list, so it has no field %q; write %[1]s[0].%[2]s, or map(%[1]s, .%[2]s)", path, name)
		case s.item != nil:
			member, has = *s.item, true
		case s.fields != nil && !has:
			c.Errorf(at, "%s cannot have a field %q; %s", path, fmt.Sprint(key), plain.Suggest(name, slices.Sorted(maps.Keys(s.fields))))
		case s.schema != nil:
			member, has = shape{schema: s.schema.Properties[name]}, true
		}
		if !has {
			return
		}
		s = member
	}
}
