package engine

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/lists"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/ledger"
)

// problems gathers all that is wrong with a run before it starts, into one error.
type problems struct {
	code  ledger.Code // of the first problem
	lines []string
}

// add notes a problem, unless it is known. The first one's code is the error's, and each later
// line starts with its own.
func (p *problems) add(code ledger.Code, format string, args ...any) {
	switch line := fmt.Sprintf(format, args...); {
	case p.lines == nil:
		p.code, p.lines = code, []string{line}
	case line != p.lines[0]:
		p.lines = lists.Union(p.lines, string(code)+" "+line)
	}
}

func (p *problems) err() error {
	if p.lines == nil {
		return nil
	}
	return ledger.Errorf(p.code, "%s", strings.Join(p.lines, "\n"))
}

// CheckOptions returns what [Workflow.Run] would find wrong with the options
// themselves: unknown steps, values that do not fit, and contradictions.
func (w *Workflow) CheckOptions(opts Options) error {
	r := &run{Options: opts, root: w, redactor: newRedactor(nil, opts)}
	_, err := r.checkOptions()
	return err
}

// checkOptions checks the options against each other and the graph, turns their
// values into JSON values, and returns the workflow's vars.
func (r *run) checkOptions() (map[string]any, error) {
	var found problems
	if r.Input == nil && r.FromRun != nil {
		input, ok := r.redactor.original(r.FromRun.Input)
		r.Input, _ = input.(map[string]any)
		if !ok {
			found.add(ledger.BadInput, "--from-run: that run's input held a secret or an --env value, which no ledger keeps; give --input again")
		}
	}
	for _, values := range []*map[string]any{&r.Input, &r.StepOutputs, &r.Approve, &r.Signals, &r.Resume} {
		v, err := jsonval.From(*values)
		*values, _ = v.(map[string]any)
		if err != nil {
			found.add(ledger.BadOption, "an option's value has no JSON form: %v", err)
		}
	}
	r.checkModes(&found)
	r.checkAnswers(&found)
	r.checkSignals(&found)
	vars, err := r.root.spec.Bind(r.Input)
	if err != nil {
		found.add(ledger.BadInput, "--input: %v", err)
	}
	return vars, found.err()
}

func (r *run) checkModes(found *problems) {
	isTopUp := r.live() && r.Record != "" && r.Fixtures != ""
	workspace, err := os.Stat(r.Workspace)
	for _, rule := range []struct {
		broken bool
		why    string
	}{
		{r.Record != "" && !r.live(), "--record has nothing live to record; add --agents live"},
		{r.LiveAgents && r.Fixtures != "" && r.Record == "", "--agents live and --fixtures contradict each other; drop one, or add --record to record only what is missing or stale"},
		{(len(r.Redo) > 0 && r.FromRun == nil || r.Repeat != nil) && !isTopUp, "--redo needs --agents live with both --record and --fixtures, or --from-run"},
		{r.Fork != nil && (r.Repeat == nil || r.Fork.At < 1), "a Fork needs a Repeat, and a call's number from 1"},
		{len(r.Rerun) > 0 && (r.Fixtures == "" || r.live()), "--rerun replays cassettes; it needs --fixtures, and nothing live"},
		{r.AllowStale && r.Fixtures == "", "--allow-stale needs --fixtures"},
		{r.Workspace != "" && (err != nil || !workspace.IsDir()), "--workspace " + r.Workspace + " is no folder"},
		{r.FromRun != nil && r.Record != "" && filepath.Clean(r.Record) != filepath.Clean(r.FromRun.Recording),
			"--from-run would leave its seeded steps out of the recording; record into the folder that that run did, or drop one of the two"},
		{r.JobWall < 0, "--job-wall must not be negative"},
		{r.Until != "" && r.root.spec.Task(r.Until) == nil, fmt.Sprintf("--until %s: there is no such task; %s", r.Until, plain.Suggest(r.Until, r.root.spec.IDs()))},
		{r.FromRun != nil && r.FromRun.WorkflowID != r.root.Name(), "--from-run names a run of another workflow; give one of " + r.root.Name()},
	} {
		if rule.broken {
			found.add(ledger.BadOption, "%s", rule.why)
		}
	}
}

func (r *run) checkAnswers(found *problems) {
	// each checks that every id names a step with one of verbs, or with any if none is given.
	each := func(flag string, ids []string, verbs []string, more func(id string, w *Workflow, t *spec.Task)) {
		for _, id := range slices.Sorted(slices.Values(ids)) {
			switch w, t, err := r.root.taskOf(id); {
			case err != nil:
				found.add(ledger.BadOption, "%s %s: %v", flag, id, err)
			case verbs != nil && !slices.Contains(verbs, t.Verb):
				found.add(ledger.BadOption, "%s %s: that step's verb is %s, not %s", flag, id, t.Verb, strings.Join(verbs, " or "))
			case more != nil:
				more(id, w, t)
			}
		}
	}
	each("--step-output", sortedKeys(r.StepOutputs), nil, func(id string, w *Workflow, t *spec.Task) {
		if err := w.checkOutput(t, r.StepOutputs[id]); err != nil {
			found.add(ledger.StepOutputInvalid, "--step-output %s: %v", id, err)
		}
	})
	each("--approve", sortedKeys(r.Approve), []string{"approval"}, func(id string, _ *Workflow, _ *spec.Task) {
		if _, denied := r.Deny[id]; denied {
			found.add(ledger.BadOption, "--approve %s and --deny %[1]s contradict each other; drop one", id)
		}
	})
	each("--deny", sortedKeys(r.Deny), []string{"approval"}, nil)
	each("--expire", r.Expire, []string{"approval", "signal"}, func(id string, _ *Workflow, t *spec.Task) {
		_, approved := r.Approve[id]
		_, denied := r.Deny[id]
		if approved || denied {
			found.add(ledger.BadOption, "--expire %s: that approval is also answered; drop one", id)
		} else if t.Deadline() == 0 {
			found.add(ledger.BadOption, "--expire %s: that step has no timeout, so it would wait for ever; give it one", id)
		}
	})
	each("--resume", sortedKeys(r.Resume), []string{"exec"}, nil)
	each("Funcs", sortedKeys(r.Funcs), []string{"exec"}, nil)
	each("--park", r.Park, nil, nil)
	each("--redo", r.Redo, callingVerbs, nil)
	each("--rerun", r.Rerun, callingVerbs, nil)
	for _, target := range sortedKeys(r.Faults) {
		dot := strings.LastIndexByte(target, '.')
		if _, _, err := session.ParseFault(target + "=" + r.Faults[target]); err != nil {
			found.add(ledger.BadOption, "%v", err)
		} else if n, err := strconv.Atoi(target[dot+1:]); err != nil || dot < 0 || n < 1 {
			found.add(ledger.BadOption, "--fault %s: the target is STEP.ATTEMPT, such as %[1]s.1", target)
		} else {
			each("--fault", []string{target[:dot]}, callingVerbs, nil)
		}
	}
}

// callingVerbs lists the verbs that call out.
var callingVerbs = []string{"infer", "agent", "http", "invoke", "exec"}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (r *run) checkSignals(found *problems) {
	if len(r.Signals) == 0 {
		return
	}
	awaited := map[string]bool{}
	for _, step := range r.root.Steps() {
		if signal := step.task.Signal; signal != nil && !awaited[signal.Name.Text] {
			awaited[signal.Name.Text] = true
			if payload, given := r.Signals[signal.Name.Text]; given {
				if err := signal.Schema.Validate(payload); err != nil {
					found.add(ledger.BadOption, "--signal %s: %v", signal.Name.Text, err)
				}
			}
		}
	}
	for _, name := range sortedKeys(r.Signals) {
		if !awaited[name] {
			found.add(ledger.BadOption, "--signal %s: no step waits for that signal; %s", name, plain.Suggest(name, sortedKeys(awaited)))
		}
	}
}

// checkOutput reports why a value cannot be the output of a task.
func (w *Workflow) checkOutput(t *spec.Task, output any) error {
	if object, _ := output.(map[string]any); t.Approval != nil && jsonval.Kind(object["approved"]) != "boolean" {
		return errors.New("$.approved: required, as true or false")
	}
	return w.schemaOf(t).Validate(output)
}
