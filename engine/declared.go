package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/schema"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/ledger"
)

// A Kind is a kind of command that retake.yaml declares.
type Kind string

// The kinds. Workflows call tools; any of them can be run alone.
const (
	Tool          Kind = "tool"
	Webhook       Kind = "webhook"
	Job           Kind = "job"
	Preprocessor  Kind = "preprocessor"
	Postprocessor Kind = "postprocessor"
)

// Declared returns the names of the commands of one kind in the settings of the
// working folder, sorted.
func (l *Loader) Declared(kind Kind) ([]string, error) {
	p, err := l.project(".")
	if err != nil {
		return nil, err
	}
	return sortedKeys(p.declared[kind]), nil
}

// RunDeclared runs one declared command with input on its stdin, as a workflow of
// one code step whose output is named "result". It is on the real network unless
// opts has Fixtures alone.
func (l *Loader) RunDeclared(ctx context.Context, kind Kind, name string, input any, opts Options) (*Result, error) {
	p, err := l.project(".")
	if err != nil {
		return nil, err
	}
	declared := p.declared[kind][name]
	if declared == nil {
		return nil, files.NotFoundf("%s declares no %s %q under %ss; %s", p.settings.Path(), kind, name, kind, plain.Suggest(name, sortedKeys(p.declared[kind])))
	}
	if input, err = jsonval.From(input); err == nil {
		input = withDefaults(kind, input)
		err = declared.Input.Validate(input)
	}
	if err != nil {
		return nil, ledger.Errorf(ledger.BadInput, "--input for %s %q: %v", kind, name, err)
	}
	anything, schemaErr := schema.Compile([]byte("{}"))
	id := string(kind) + "-" + name
	result, templateErr := expr.Parse("${{ tasks[" + string(jsonval.Compact(id)) + "].output }}")
	if err := errors.Join(schemaErr, templateErr); err != nil {
		return nil, err
	}
	task := &spec.Task{ID: yamldoc.Name{Text: id}, Verb: "exec", Verbs: spec.Verbs{Exec: &spec.Exec{
		Command: declared.Command, Stdin: &expr.Value{Tree: string(jsonval.Compact(input))}, Schema: cmp.Or(declared.Schema, anything),
	}}}
	w := &Workflow{path: p.settings.Path(), project: p, loader: l, spec: spec.Single(filepath.Base(p.settings.Path()), task, result)}
	opts.LivePlatform = opts.Fixtures == "" || opts.Record != ""
	return w.Run(ctx, opts)
}

// withDefaults fills in the parts of an input that its kind always has.
func withDefaults(kind Kind, input any) any {
	empty := map[string]any{}
	defaults := map[Kind]map[string]any{
		Webhook:       {"query": empty, "headers": empty, "body": empty},
		Preprocessor:  {"channel": "dev"},
		Postprocessor: {"channel": "dev"},
	}[kind]
	if given, ok := input.(map[string]any); ok && defaults != nil {
		maps.Copy(defaults, given)
		return defaults
	}
	return input
}
