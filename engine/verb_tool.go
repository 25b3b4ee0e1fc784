package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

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
		do: func(ctx context.Context, a *try) (any, error) {
			if err := a.checkSecrets(args); err != nil {
				return nil, err
			}
			return a.runTool(ctx, name, args)
		},
	}, nil
}

// withDeclaration adds to a fixture's input what else decides a tool's result.
func (s *step) withDeclaration(tool string, input map[string]any) map[string]any {
	declared := s.task.instance.workflow.project.declared[Tool][tool]
	input["command"], input["result"] = declared.Command.Script, declared.Schema.Value()
	if declared.Command.Words != nil {
		var words []any
		for _, word := range declared.Command.Words {
			words = append(words, word.Source)
		}
		input["command"] = words
	}
	if checksums := s.task.instance.toolFiles.checksums(declared); len(checksums) > 0 {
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

// CheckTools returns a finding for each tool of the workflow whose program is missing.
func (w *Workflow) CheckTools() error {
	d := yamldoc.NewDecoder(w.path)
	for _, t := range w.spec.Tasks {
		w.checkPrograms(d, t)
	}
	return d.Err()
}

// checkReplayedTools makes a fixture stale if a tool that it stands for has no program any more.
func (s *step) checkReplayedTools() *ledger.Error {
	in := s.task.instance
	for _, name := range toolsOf(s.task.Task) {
		if missing := in.toolFiles.missing[in.workflow.project.declared[Tool][name.Text]]; missing != nil && missing() != "" && !in.AllowStale {
			return ledger.Errorf(ledger.FixtureStale, "%s: step %q was recorded with the tool %q, which runs %s, and that is missing; add it, or pass --allow-stale",
				ledger.FixtureStale, s.id, name.Text, missing())
		}
	}
	return nil
}

// checkPrograms reports each tool of a task whose program is missing.
func (w *Workflow) checkPrograms(d *yamldoc.Decoder, t *spec.Task) {
	for _, name := range toolsOf(t) {
		if declared := w.project.declared[Tool][name.Text]; declared != nil {
			if missing := missingProgram(declared.Command, w.project.settings.Dir); missing != "" {
				d.Errorf(name.Pos, "the tool %q runs %s, which is missing; add it, or correct the command in retake.yaml", name.Text, missing)
			}
		}
	}
}

// shellWords are those that a script may start with, and that need no program.
const shellWords = "! # . : [ [[ alias case cd command echo eval exec exit export false for function if local printf pwd read readonly set shift source test time trap true type ulimit umask unset until wait while"

// missingProgram returns the program that a command starts, or the script that it gives
// that program, if there is no such file. It returns "" for what only a shell can tell.
func missingProgram(c spec.Command, dir string) string {
	words := strings.Fields(c.Script)
	for _, word := range c.Words {
		words = append(words, word.Source)
	}
	for i, word := range words[:min(2, len(words))] {
		path := word
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, word)
		}
		var err error
		switch {
		case c.Words == nil && strings.ContainsAny(word, "$'\"`*?~=(){};|&<>"):
			return ""
		case i == 0 && filepath.Base(word) != word, i == 1 && hasScriptExtension(word) && !strings.ContainsAny(word, " :"):
			_, err = os.Stat(path)
		case i == 0 && (c.Words != nil || !slices.Contains(strings.Fields(shellWords), word)):
			_, err = exec.LookPath(word)
		}
		if err != nil {
			return word
		}
	}
	return ""
}

// fakeFromSchema fakes a step that has nothing else to go by.
func (s *step) fakeFromSchema() (any, error) {
	w := s.task.instance.workflow
	if declared := w.schemaOf(s.task.Task); declared != nil {
		return w.fake(declared)
	}
	return nil, errors.New("it has no schema")
}

func (s *step) checkArguments(tool string, args any) error {
	if err := s.task.instance.workflow.project.declared[Tool][tool].Input.Validate(args); err != nil {
		return ledger.Errorf(ledger.InputInvalid, "the arguments do not fit the input schema of %s: %v", tool, err)
	}
	return nil
}

// runTool runs a declared tool in the folder of the settings that declare it.
func (a *try) runTool(ctx context.Context, name string, args any) (any, error) {
	project := a.task.instance.workflow.project
	declared := project.declared[Tool][name]
	words, err := wordsOf(declared.Command, nil)
	if err != nil {
		return nil, err
	}
	output, err := a.runProgram(ctx, program{words: words, dir: project.settings.Dir, stdin: jsonval.Compact(args), json: true})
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
		declared := s.task.instance.workflow.project.declared[Tool][name.Text]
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
func (a *try) runTools(ctx context.Context, calls []provider.Call) ([]model.Result, error) {
	results := make([]model.Result, len(calls))
	for i, call := range calls {
		a.note("tool", call.Name+" "+plain.Line(a.task.instance.session.Scrubber().Text(call.Arguments), 200))
		args, err := jsonval.Parse([]byte(call.Arguments))
		var output any
		switch allowed := slices.ContainsFunc(a.task.Agent.Tools, func(name yamldoc.Name) bool { return name.Text == call.Name }); {
		case !allowed:
			err = errors.New("there is no such tool")
		case err != nil:
			err = fmt.Errorf("the arguments are not JSON: %w", err)
		default:
			if err = a.checkArguments(call.Name, args); err == nil {
				output, err = a.runTool(ctx, call.Name, args)
			}
		}
		if failure, ok := errors.AsType[*ledger.Error](err); ok && failure.Code.Class() != ledger.StepFailure || ctx.Err() != nil || a.transport.Err() != nil {
			return nil, cmp.Or(err, ctx.Err(), a.transport.Err())
		}
		results[i] = (model.Result{Call: call, Output: output, Failed: err != nil})
		if err != nil {
			results[i].Output = "error: " + err.Error()
			a.note("tool", call.Name+" failed · "+plain.Line(a.task.instance.session.Scrubber().Text(err.Error()), 200))
		}
	}
	return results, nil
}
