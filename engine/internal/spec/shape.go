package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

// A shape is what is known of a value before the run. The zero shape may be anything.
type shape struct {
	scalar string           // what it is, if it has no members
	fields map[string]shape // all that it can have
	item   *shape           // of a list
	schema *jsonschema.Schema
	domain expr.Domain // of a scalar
}

func textShape() shape { return shape{scalar: "text", domain: expr.Domain{Kind: "string"}} }

// shapeOf returns the shape of a task's output.
func (c *checker) shapeOf(t *Task) (s shape) {
	switch declared := t.Schema(c.tools); {
	case t.OnError != nil && t.OnError.Recover != nil: // which may give anything
	case declared != nil:
		s.schema = declared.Compiled
	case t.Infer != nil, t.Exec != nil && !t.IsFunc(), t.Agent != nil && t.Dialect == Nika:
		s = textShape()
		s.scalar = "text (give the task a schema for JSON)"
	case t.Agent != nil:
		s.fields = map[string]shape{"text": textShape()}
	case t.Approval != nil:
		s.fields = map[string]shape{
			"approved": {scalar: "a boolean", domain: expr.Domain{Kind: "boolean"}},
			"decision": {scalar: "text", domain: expr.OneOf("approved", "denied", "expired")},
			"note":     textShape(),
			"payload":  {},
		}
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
	from := resolved(s.schema)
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

// follow follows a chain whose first key gives a value of shape s. Its error is for a
// member that the value cannot have.
func (s shape) follow(ref *expr.Ref) (shape, error) {
	for i, key := range ref.Keys[1:] {
		path := ref.Path(ref.Keys[:1+i])
		name, named := key.(string)
		s = s.unfold()
		member, has := s.fields[name]
		switch {
		case s.scalar != "":
			return shape{}, fmt.Errorf("%s is %s, so it has no field %q", path, s.scalar, fmt.Sprint(key))
		case s.item != nil && named:
			return shape{}, fmt.Errorf("%s is a list, so it has no field %q; write %[1]s[0].%[2]s, or map(%[1]s, .%[2]s)", path, name)
		case s.item != nil:
			member = *s.item
		case s.fields != nil && !has:
			return shape{}, fmt.Errorf("%s cannot have a field %q; %s", path, fmt.Sprint(key), plain.Suggest(name, slices.Sorted(maps.Keys(s.fields))))
		case s.schema != nil:
			member = shape{schema: s.schema.Properties[name]}
		}
		s = member
	}
	return s, nil
}

// shapeAt returns the shape of what a chain reads in the task t, which is nil for
// the workflow's outputs.
func (c *checker) shapeAt(ref *expr.Ref, t *Task) (shape, error) {
	name, _ := ref.Name(0)
	switch w := c.workflow; {
	case ref.Root == "env" && len(ref.Keys) == 1, ref.Root == "now" && len(ref.Keys) == 0:
		return textShape(), nil
	case ref.Root == "index" && len(ref.Keys) == 0:
		return shape{domain: expr.Domain{Kind: "number"}}, nil
	case ref.Root == "vars" && w.Vars[name] != nil && w.Vars[name].Schema != nil:
		return shape{schema: w.Vars[name].Schema.Compiled}.follow(ref)
	case ref.Root == "tasks" && w.byID[name] != nil:
		return c.resultShape(w.byID[name], t).follow(ref)
	}
	return shape{}, nil
}

// resultShape returns the shape of tasks.ID, as the task reader sees it.
func (c *checker) resultShape(t, reader *Task) shape {
	statuses := c.workflow.Dialect.Statuses()
	switch failed := c.workflow.Dialect.Status(&ledger.Step{Status: ledger.Failed}); {
	case t == reader:
		statuses.Values = append(statuses.Values, "") // before a loop's first turn
	case reader != nil && !reader.RunsAfterFailure():
		statuses.RuledOut = map[string]string{failed: "a failure skips this task, unless it has run_on: failure or run_on: always"}
	}
	return shape{fields: map[string]shape{
		"output": c.shapeOf(t),
		"status": {scalar: "text", domain: statuses},
		"error": {fields: map[string]shape{
			"code":    {scalar: "text", domain: expr.OneOf(ledger.StepFailure.Codes()...)},
			"message": textShape(),
		}},
	}}
}

// domainOf returns what a chain can be in the task t, as far as that is known.
func (c *checker) domainOf(ref *expr.Ref, t *Task) expr.Domain {
	if name, _ := ref.Name(0); ref.Root == "with" && t != nil && t.With[name] != nil && len(ref.Keys) == 1 {
		if template, ok := t.With[name].Tree.(*expr.Template); ok && template.Chain() != nil {
			ref = template.Chain()
		}
	}
	s, _ := c.shapeAt(ref, t) // a chain that leads nowhere is a finding of its own
	switch {
	case s.schema != nil:
		return schemaDomain(resolved(s.schema))
	case s.item != nil:
		return expr.Domain{Kind: "array"}
	case s.fields != nil:
		return expr.Domain{Kind: "object"}
	}
	return s.domain
}

func schemaDomain(s *jsonschema.Schema) (d expr.Domain) {
	if s.Types != nil {
		types := slices.DeleteFunc(s.Types.ToStrings(), func(name string) bool { return name == "null" })
		if len(types) == 1 {
			d.Kind = strings.Replace(types[0], "integer", "number", 1)
		}
	}
	if s.Enum != nil {
		d.Values = s.Enum.Values
	}
	return d
}

// resolved returns the schema that s only refers to, or s.
func resolved(s *jsonschema.Schema) *jsonschema.Schema {
	for hops := 0; s != nil && s.Ref != nil && s.Properties == nil && hops < 16; hops++ {
		s = s.Ref
	}
	return s
}
