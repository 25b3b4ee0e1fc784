package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// A frame is one workflow being run: the top one, or a child.
type frame struct {
	*run
	workflow *Workflow
	caller   *step // nil for the top workflow
	vars     map[string]any
	tasks    []*task
	byID     map[string]*task
	// resumable says that all before the frame was taken from an earlier run.
	resumable  bool
	start, end time.Time
}

// A task is one node of a frame's graph.
type task struct {
	*spec.Task
	frame *frame
	id    string
	// hash identifies the task's definition and vars, and seeded says that an
	// earlier run's result stands for it.
	hash   string
	seeded bool
	// refreshed says that it runs even so, for a secret in its output.
	refreshed bool

	turn    chan struct{} // closed once the tasks before it have been told of
	done    chan struct{} // closed once the fields below are final
	result  *ledger.Step
	journal journal
}

func (r *run) newFrame(w *Workflow, caller *step, vars map[string]any, start time.Time, resumable bool) *frame {
	f := &frame{run: r, workflow: w, caller: caller, vars: vars, byID: map[string]*task{}, resumable: resumable, start: start, end: start}
	var wanted map[string]bool
	if f.partial() {
		wanted = ledger.Upto(w.Graph(), r.Until)
	}
	for _, s := range w.spec.Tasks {
		t := &task{Task: s, frame: f, id: s.ID.Text, done: make(chan struct{}), turn: make(chan struct{})}
		if caller != nil {
			t.id, t.turn = caller.id+"."+t.id, caller.task.turn
		}
		t.hash = t.fingerprint()
		t.seeded = t.afterSeeds() && t.canSeed(t.id, t.hash)
		f.byID[s.ID.Text] = t
		// What an earlier run finished stays in the ledger, also past Until.
		if !f.partial() || wanted[s.ID.Text] || t.seeded {
			f.tasks = append(f.tasks, t)
		}
	}
	f.refreshSecrets()
	return f
}

// partial reports whether the frame stops short of its outputs.
func (f *frame) partial() bool { return f.caller == nil && f.Until != "" }

// execute runs every task as soon as those it needs are done, and returns the
// outputs. A failure stops only what lies downstream of it, so what a run does
// never depends on timing.
func (f *frame) execute(ctx context.Context, j *journal) (map[string]any, *ledger.Error) {
	for _, t := range f.tasks {
		go func() {
			defer close(t.done)
			t.result = t.run(ctx)
		}()
	}
	var failure *ledger.Error
	for _, t := range f.tasks {
		if f.caller == nil {
			close(t.turn)
		}
		<-t.done
		j.join(&t.journal)
		if f.caller == nil && !f.live() {
			f.tell(t.journal.events...)
		}
		f.end = later(f.end, t.result.Ended)
		if stopped(t.result) {
			failure = worse(failure, t.result.Error)
		}
	}
	if failure != nil || f.partial() {
		return nil, failure
	}
	return f.outputs()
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

func (f *frame) outputs() (map[string]any, *ledger.Error) {
	scope := bindings{frame: f, now: f.end}.scope()
	outputs := make(map[string]any, len(f.workflow.spec.Outputs))
	for _, name := range names(f.workflow.spec.Outputs) {
		output := f.workflow.spec.Outputs[name]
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

func expressionFailure(err error) *ledger.Error {
	if failure, ok := errors.AsType[*ledger.Error](err); ok {
		return failure
	}
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok && absent.Path == "env" {
		return envMissing(absent.Key)
	}
	return ledger.Errorf(ledger.ExpressionError, "%v", err)
}

func envMissing(name any) *ledger.Error {
	return ledger.Errorf(ledger.EnvMissing, "env.%v has no value; set it in the shell or .env, or pass --env %[1]v=VALUE", name)
}

// bindings are what expressions can read at one place in a run.
type bindings struct {
	frame *frame
	now   time.Time
	with  map[string]any
	item  any
	index int
	// turn stands for the task itself within its loop.
	self    *task
	turn    *ledger.Step
	symbols expr.Symbols
}

func (b bindings) scope() expr.Scope {
	return expr.Scope(func(root string) any {
		switch root {
		case "vars":
			return b.frame.vars
		case "tasks":
			return expr.Table(b.task)
		case "env":
			return expr.Table(b.variable)
		case "with":
			return b.with
		case "item":
			return b.item
		case "index":
			return b.index
		}
		return b.now.Format(time.RFC3339Nano)
	}).With(b.symbols)
}

// variable is like [run.variable]. CI systems leave a variable empty where they have
// no value for it, so that can be a symbol too.
func (b bindings) variable(name string) (any, bool) {
	value, set := b.frame.variable(name)
	return value, set && (value != "" || b.symbols != expr.UnsetAsSymbols)
}

func (b bindings) task(id string) (any, bool) {
	if t := b.frame.byID[id]; t != b.self {
		return t.result.Value(), true
	}
	return b.turn.Value(), true
}

// variable returns the value of env.NAME. In a replay, a credential that the
// recording used needs no value.
func (r *run) variable(name string) (any, bool) {
	value, set := r.env[name]
	if value == "" && !r.live() && scrub.IsCredentialName(name) && slices.Contains(r.session.Manifest().Variables, name) {
		return scrub.Placeholder, true
	}
	return value, set
}

// checkNeeds finds what the frame's tasks are sure to need and the run lacks, so
// that it stops before any of them has had an effect.
func (f *frame) checkNeeds() error {
	var c complaint
	check := func(templates []*expr.Template) {
		for _, template := range templates {
			for _, ref := range template.Refs() {
				name, _ := ref.Name(0)
				if _, set := f.variable(name); ref.Root == "env" && !set && !ref.Optional(0) && !ref.Guarded {
					c.add(ledger.EnvMissing, "%s", envMissing(name).Message)
				}
			}
		}
	}
	for _, t := range f.tasks {
		_, supplied := stepid.Lookup(f.StepOutputs, t.id)
		if t.Workflow != nil && !supplied && !t.seeded {
			if _, err := f.workflow.child(t.Task); err != nil {
				return err
			}
		}
		// Under --fixtures, a live run finds out step by step what it must call.
		calls := f.live() && (f.Fixtures == "" || f.Record == "")
		if t.When != nil || supplied || t.seeded || t.HTTP != nil && !calls {
			continue
		}
		check(expr.Templates(t.Verbs))
		if calls && f.LiveAgents && t.ModelCall() != nil {
			if failure := t.checkKey(); failure != nil {
				c.add(failure.Code, "%s", failure.Message)
			}
		}
	}
	if !f.partial() {
		check(expr.Templates(f.workflow.spec.Outputs))
	}
	return c.err()
}
