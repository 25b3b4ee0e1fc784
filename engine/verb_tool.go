package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// invokeWork is the work of invoke.
func (s *step) invokeWork(scope expr.Scope) (*work, error) {
	name := s.task.Invoke.Tool.Text
	args, err := s.task.Invoke.Args.Eval(scope)
	if err != nil {
		return nil, err
	}
	if s.task.Invoke.Args == nil {
		args = map[string]any{}
	}
	if err := s.checkArguments(name, args); err != nil {
		return nil, err
	}
	return &work{
		Work: attempt.Work{Reach: attempt.ToPlatform, Tool: name, Input: s.withDeclaration(name, map[string]any{"tool": name, "args": args}), Fake: s.fakeFromSchema},
		do: func(ctx context.Context, a *stepAttempt) (any, error) {
			if err := a.checkSecrets(args); err != nil {
				return nil, err
			}
			return a.runTool(ctx, name, args)
		},
	}, nil
}

// withDeclaration adds to a fixture's input what else decides a tool's result.
func (s *step) withDeclaration(tool string, input map[string]any) map[string]any {
	declared := s.workflow().tool(tool)
	input["command"], input["result"] = declared.Command.Script, declared.Schema.Value()
	if declared.Command.Words != nil {
		var words []any
		for _, word := range declared.Command.Words {
			words = append(words, word.Source)
		}
		input["command"] = words
	}
	if checksums := s.run.toolFiles.checksums(declared); len(checksums) > 0 {
		input["files"] = checksums
	}
	return input
}

// toolsOf returns the tools that a task may run.
func toolsOf(t *spec.Task) []yamldoc.Name {
	switch {
	case t.Invoke != nil:
		return []yamldoc.Name{t.Invoke.Tool}
	case t.Agent != nil:
		return t.Agent.Tools
	}
	return nil
}

// fakeFromSchema fakes a step that has nothing else to go by.
func (s *step) fakeFromSchema() (any, error) {
	w := s.workflow()
	if declared := w.schemaOf(s.task.Task); declared != nil {
		return w.fake(declared)
	}
	return nil, errors.New("it has no schema")
}

func (s *step) checkArguments(tool string, args any) error {
	if err := s.workflow().tool(tool).Input.Validate(args); err != nil {
		return ledger.Errorf(ledger.InputInvalid, "the arguments do not fit the input schema of %s: %v", tool, err)
	}
	return nil
}

// runTool runs a declared tool in the folder of the settings that declare it.
func (a *stepAttempt) runTool(ctx context.Context, name string, args any) (any, error) {
	declared := a.workflow().tool(name)
	words, err := wordsOf(declared.Command, nil)
	if err != nil {
		return nil, err
	}
	output, err := a.runProgram(ctx, program{words: words, dir: a.workflow().project.settings.Dir, stdin: jsonval.Compact(args), json: true})
	if err != nil {
		return output, err
	}
	if err := declared.Schema.Validate(output); err != nil {
		return output, ledger.Errorf(ledger.SchemaMismatch, "the result of %s does not fit its schema: %v", name, err)
	}
	return output, nil
}

// tools returns the agent's tools, as the model and as a fixture get them.
func (s *step) tools() (tools []model.Tool, recorded []any) {
	recorded = []any{}
	for _, name := range s.task.Agent.Tools {
		declared := s.workflow().tool(name.Text)
		tool := model.Tool{Name: name.Text, Description: declared.Description, Input: []byte(`{"type":"object","properties":{}}`)}
		if declared.Input != nil {
			tool.Input = declared.Input.Source
		}
		tools = append(tools, tool)
		recorded = append(recorded, s.withDeclaration(name.Text, map[string]any{"name": tool.Name, "description": tool.Description, "input": declared.Input.Value()}))
	}
	return tools, recorded
}

// runTools runs the model's calls in order. A call that is wrong or fails is told
// to the model, which may do better next turn.
func (a *stepAttempt) runTools(ctx context.Context, calls []provider.Call) ([]model.Result, error) {
	results := make([]model.Result, len(calls))
	for i, call := range calls {
		a.note("tool", call.Name+" "+plain.Line(a.run.session.Scrubber().Text(call.Arguments), 200))
		output, err := a.runCall(ctx, call)
		failure, known := errors.AsType[*ledger.Error](err)
		if known && failure.Code.Class() != ledger.StepFailure || ctx.Err() != nil || a.transport.Err() != nil {
			return nil, cmp.Or(err, ctx.Err(), a.transport.Err())
		}
		results[i] = model.Result{Call: call, Output: output, Failed: err != nil}
		if err != nil {
			results[i].Output = "error: " + err.Error()
			a.note("tool", call.Name+" failed · "+plain.Line(a.run.session.Scrubber().Text(err.Error()), 200))
		}
	}
	return results, nil
}

// runCall runs the tool that the model has called, if the agent has it and the arguments fit.
func (a *stepAttempt) runCall(ctx context.Context, call provider.Call) (any, error) {
	if !slices.ContainsFunc(a.task.Agent.Tools, func(name yamldoc.Name) bool { return name.Text == call.Name }) {
		return nil, errors.New("there is no such tool")
	}
	args, err := jsonval.Parse([]byte(call.Arguments))
	if err != nil {
		return nil, fmt.Errorf("the arguments are not JSON: %w", err)
	}
	if err := a.checkArguments(call.Name, args); err != nil {
		return nil, err
	}
	return a.runTool(ctx, call.Name, args)
}
