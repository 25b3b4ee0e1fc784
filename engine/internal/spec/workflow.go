// Package spec is the format of a workflow file: its types, and the checks that
// find a file's mistakes before anything runs.
package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/schema"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// Limits on what a file may ask for.
const (
	MaxAttempts   = 100
	MaxLoopTurns  = 10_000
	MaxAgentTurns = 200
	MaxParallel   = 1024
)

// A Workflow is a workflow file.
type Workflow struct {
	yamldoc.Pos
	Retake      *yamldoc.Name      `yaml:"retake"`
	Nika        *yamldoc.Name      `yaml:"nika"`
	Name        yamldoc.Name       `yaml:"workflow,required"`
	Description string             `yaml:"description,nullable"`
	Model       *yamldoc.Name      `yaml:"model"`
	Vars        map[string]*Var    `yaml:"vars"`
	Tasks       []*Task            `yaml:"tasks,required"` // once checked, each after those it needs
	Outputs     map[string]*Output `yaml:"outputs"`

	Dialect Dialect
	// OutputsRead holds the ids of the tasks that the outputs read.
	OutputsRead []string
	// Digest changes with anything in the file but its comments and layout.
	Digest string
	byID   map[string]*Task
}

// Parse reads a workflow from the text of a file. Its mistakes, all of them, are
// [yamldoc.Findings]. With those it still returns what it could read.
func Parse(file string, text []byte, tools map[string]*Declaration) (*Workflow, error) {
	d, root, err := yamldoc.Parse(file, text)
	if err != nil {
		return nil, err
	}
	w := &Workflow{Digest: Hash(string(yamldoc.JSON(root))), Dialect: dialectOf(root)}
	if w.Dialect == Nika {
		translateEscapes(yamldoc.Member(root, "tasks"))
		translateEscapes(yamldoc.Member(root, "outputs"))
	}
	d.Decode(root, w)
	if yamldoc.IsMapping(root) {
		c := &checker{Decoder: d, workflow: w, tools: tools}
		c.loadFiles(filepath.Dir(file))
		c.check()
	}
	return w, d.Err()
}

// Task returns the task with that id, or nil.
func (w *Workflow) Task(id string) *Task { return w.byID[id] }

// IDs returns the ids of the tasks, in order.
func (w *Workflow) IDs() []string {
	ids := make([]string, len(w.Tasks))
	for i, t := range w.Tasks {
		ids[i] = t.ID.Text
	}
	return ids
}

// Hash returns a short digest of texts.
func Hash(texts ...string) string {
	sum := sha256.New()
	for _, text := range texts {
		sum.Write(append([]byte(text), 0))
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// A Var is one input of a workflow. A mapping with a type is its schema, and
// anything else its default.
type Var struct {
	Schema   *schema.Schema
	Default  any
	Required bool
}

// DecodeYAML implements [yamldoc.Decodable].
func (v *Var) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if yamldoc.Member(n, "type") == nil {
		v.Default = yamldoc.Value(n)
		return
	}
	// In a schema, required lists an object's members. As a boolean it is about the var.
	source := *n
	source.Content = nil
	for key, value := range yamldoc.Pairs(n) {
		switch {
		case key.Value == "required" && !yamldoc.IsList(value):
			d.Decode(value, &v.Required)
		case key.Value == "description" && yamldoc.IsNull(value):
		default:
			source.Content = append(source.Content, key, value)
		}
	}
	d.Decode(&source, &v.Schema)
	if given := yamldoc.Member(n, "default"); given != nil {
		v.Default, v.Required = yamldoc.Value(given), false
		if err := v.Schema.Validate(v.Default); err != nil && v.Default != nil {
			d.Errorf(yamldoc.At(given), "the default does not fit the var's own schema: %v", err)
		}
	}
}

// An Output is one result of a workflow: a bare value, or one with its type or schema.
type Output struct {
	Value       *expr.Value    `yaml:"value,required"`
	Type        *yamldoc.Name  `yaml:"type"`
	Schema      *schema.Schema `yaml:"schema"` // once decoded, also that of Type
	Description string         `yaml:"description,nullable"`
}

// DecodeYAML implements [yamldoc.Decodable].
func (o *Output) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if slices.ContainsFunc([]string{"value", "schema"}, func(key string) bool { return yamldoc.Member(n, key) != nil }) {
		d.DecodeFields(n, o)
	} else {
		d.Decode(n, &o.Value)
	}
	if o.Type != nil {
		o.compileType(d)
	}
}

// compileType turns the output's type into its schema.
func (o *Output) compileType(d *yamldoc.Decoder) {
	name, types := o.Type.Text, []string{"string", "number", "integer", "boolean", "array", "object"}
	if name == "bool" { // nika's spelling
		name = "boolean"
	}
	switch {
	case o.Schema != nil:
		d.Errorf(o.Type.Pos, "an output has a type or a schema, not both; move the type into the schema")
	case !slices.Contains(types, name):
		d.Errorf(o.Type.Pos, "%q is not a type; %s", name, plain.Suggest(name, types))
	default:
		o.Schema, _ = schema.Compile([]byte(`{"type": "` + name + `"}`)) // each of types is valid there
	}
}

// CheckCall finds the mistakes in the input that a parent gives the workflow, as
// far as that is written out.
func (w *Workflow) CheckCall(d *yamldoc.Decoder, call *Child) {
	input, at := map[string]any{}, call.Name.Pos
	if call.Input != nil {
		var written bool
		if input, written = call.Input.Tree.(map[string]any); !written {
			return
		}
		at = call.Input.Pos
	}
	for _, problem := range w.misfits(input) {
		d.Errorf(at, "for workflow %q: %s", w.Name.Text, problem)
	}
}

// misfits lists the names that an input should not have, or should.
func (w *Workflow) misfits(input map[string]any) (problems []string) {
	names := slices.Sorted(maps.Keys(w.Vars))
	for _, name := range slices.Sorted(maps.Keys(input)) {
		if w.Vars[name] == nil {
			problems = append(problems, fmt.Sprintf("there is no var %q (%s)", name, plain.Suggest(name, names)))
		}
	}
	for _, name := range names {
		if _, given := input[name]; !given && w.Vars[name].Required {
			problems = append(problems, fmt.Sprintf("the var %q is required", name))
		}
	}
	return problems
}

// Bind returns the workflow's vars for an input, or an error that lists all that
// is wrong with it. A var with no value and no default is null, and
// any var that is not required may be given as null.
func (w *Workflow) Bind(input map[string]any) (map[string]any, error) {
	problems := w.misfits(input)
	vars := make(map[string]any, len(w.Vars))
	for _, name := range slices.Sorted(maps.Keys(w.Vars)) {
		v := w.Vars[name]
		value, given := input[name]
		if !given {
			value = v.Default
		} else if err := v.Schema.Validate(value); err != nil && (value != nil || v.Required) {
			for problem := range strings.SplitSeq(err.Error(), "; ") {
				if rest, hasPath := strings.CutPrefix(problem, "$"); hasPath { // $.city becomes address.city
					problem = name + rest
				}
				problems = append(problems, problem)
			}
		}
		vars[name] = value
	}
	if problems != nil {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	return vars, nil
}

// Single returns a workflow of one task, with one output named "result".
func Single(name string, t *Task, result *expr.Template) *Workflow {
	return &Workflow{
		Name: yamldoc.Name{Text: name}, Tasks: []*Task{t}, byID: map[string]*Task{t.ID.Text: t},
		Outputs: map[string]*Output{"result": {Value: &expr.Value{Tree: result}}},
	}
}
