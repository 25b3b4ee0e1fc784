package engine

import (
	"context"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/ledger"
)

// An instance is one workflow being run: the top one, or a child.
type instance struct {
	*run
	workflow *Workflow
	caller   *step // nil for the top workflow
	vars     map[string]any
	tasks    []*task
	byID     map[string]*task
	// resumable says that every step before the instance reused its result from
	// FromRun, so its own steps may too.
	resumable  bool
	start, end time.Time
}

// A task is one node of an instance's graph.
type task struct {
	*spec.Task
	instance *instance
	id       string
	stableID string // as in [step]
	// hash identifies the task's definition and vars.
	hash string
	// seeded says that the task does not run, since it has its result from [Options.FromRun].
	seeded bool
	// refreshed says that a seeded task runs anyway, because its output held a secret
	// that a later step needs and the ledger did not keep.
	refreshed bool
	// variables holds the places where the task reads a variable.
	variables []*expr.Ref

	// mayAsk is closed once the events of all earlier tasks have been reported, so
	// that a question appears at its place in the timeline.
	mayAsk chan struct{}

	done    chan struct{} // closed once the fields below are final
	result  *ledger.Step
	journal journal
	// upstream is the worst failure among the tasks that it needs, and those before them.
	upstream *ledger.Error
}

func (r *run) newInstance(w *Workflow, caller *step, vars map[string]any, start time.Time, resumable bool) *instance {
	in := &instance{run: r, workflow: w, caller: caller, vars: vars, byID: map[string]*task{}, resumable: resumable, start: start, end: start}
	var wanted map[string]bool
	if in.partial() {
		wanted = ledger.Upto(w.Graph(), r.Until)
	}
	for _, s := range w.spec.Tasks {
		t := &task{Task: s, instance: in, id: s.ID.Text, stableID: s.ID.Text, done: make(chan struct{}), mayAsk: make(chan struct{})}
		if caller != nil {
			t.id, t.stableID = caller.id+"."+t.id, caller.stableID+"."+t.stableID
			t.mayAsk = caller.task.mayAsk
		}
		t.hash, t.variables = t.fingerprint(), variableRefs(s.Verbs, s.With, s.When, s.ForEach, s.Loop)
		t.seeded = t.afterSeeds() && t.canSeed(t.id, t.hash)
		in.byID[s.ID.Text] = t
		// What an earlier run finished stays in the ledger, also past Until.
		if !in.partial() || wanted[s.ID.Text] || t.seeded {
			in.tasks = append(in.tasks, t)
		}
	}
	in.refreshSecrets()
	return in
}

// partial reports whether the instance stops short of its outputs.
func (in *instance) partial() bool { return in.caller == nil && in.Until != "" }

// execute runs every task as soon as those it needs are done, and returns the
// outputs. A failure stops only what lies downstream of it, so what a run does
// never depends on timing.
func (in *instance) execute(ctx context.Context, j *journal) (map[string]any, *ledger.Error) {
	for _, t := range in.tasks {
		go func() {
			defer close(t.done)
			t.result = t.execute(ctx)
		}()
	}
	var failure *ledger.Error
	for _, t := range in.tasks {
		if in.caller == nil {
			close(t.mayAsk)
		}
		<-t.done
		j.join(&t.journal)
		if in.caller == nil && !in.live() {
			in.tell(t.journal.events...)
		}
		in.end = later(in.end, t.result.Ended)
		if stopped(t.result) {
			failure = worseOf(failure, t.result.Error)
		}
	}
	if failure != nil || in.partial() {
		return nil, failure
	}
	return in.outputs()
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// stopped reports whether a step leaves its dependants nothing to go on with.
func stopped(s *ledger.Step) bool {
	return s.Status == ledger.Failed || s.Status == ledger.Cancelled || s.Reason == ledger.Upstream
}

func (in *instance) outputs() (map[string]any, *ledger.Error) {
	scope := bindings{instance: in, now: in.end}.scope()
	outputs := make(map[string]any, len(in.workflow.spec.Outputs))
	for _, name := range sortedKeys(in.workflow.spec.Outputs) {
		output := in.workflow.spec.Outputs[name]
		v, err := output.Value.Eval(scope)
		if err != nil {
			failure := expressionFailure(err)
			failure.Message = "outputs." + name + ": " + failure.Message
			return nil, failure
		}
		if err := output.Schema.Validate(v); err != nil {
			return nil, ledger.Errorf(ledger.SchemaMismatch, "outputs.%s does not fit its schema: %v", name, err)
		}
		outputs[name] = v
	}
	return outputs, nil
}
