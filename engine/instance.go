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
	owner    string // as in [step]
	// hash identifies the task's definition and vars, and seeded says that an
	// earlier run's result stands for it.
	hash   string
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
		t := &task{Task: s, instance: in, id: s.ID.Text, owner: s.ID.Text, done: make(chan struct{}), mayAsk: make(chan struct{})}
		if caller != nil {
			t.id, t.owner = caller.id+"."+t.id, caller.owner+"."+t.owner
			t.mayAsk = caller.task.mayAsk
		}
		t.hash, t.variables = t.fingerprint(), variableRefs(s)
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
			t.result = t.run(ctx)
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
			failure = worse(failure, t.result.Error)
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
	for _, name := range names(in.workflow.spec.Outputs) {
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
	instance *instance
	now      time.Time
	with     map[string]any
	item     any
	index    int
	// In a loop, self is the looping task. An expression that reads it gets turn, the
	// result of the turn before.
	self    *task
	turn    *ledger.Step
	symbols expr.Symbols
}

func (b bindings) scope() expr.Scope {
	return func(root string) any {
		switch root {
		case "vars":
			return b.instance.vars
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
		case expr.SymbolsRoot:
			return b.symbols
		}
		return b.now.Format(time.RFC3339Nano)
	}
}

// variable is like [run.variable], but under [expr.UnsetAsSymbols] an empty variable
// counts as unset, since that is how CI systems pass one that they have no value for.
func (b bindings) variable(name string) (any, bool) {
	value, set := b.instance.variable(name)
	return value, set && (value != "" || b.symbols != expr.UnsetAsSymbols)
}

func (b bindings) task(id string) (any, bool) {
	t, result := b.instance.byID[id], b.turn
	if t != b.self {
		result = t.result
	}
	value := result.Value()
	value["status"] = t.Dialect.Status(result)
	return value, true
}

// variable returns the value of env.NAME. In a replay, a credential that the
// recording used needs no value.
func (r *run) variable(name string) (any, bool) {
	value, set := r.env[name]
	if value == "" && !r.live() && scrub.IsCredentialVariable(name) && slices.Contains(slices.Concat(r.session.Manifest().Variables, r.session.Manifest().Quoted), name) {
		return r.session.Placeholder(name), true
	}
	return value, set
}

// checkNeeds finds what the instance's tasks are sure to need and the run lacks, so
// that it stops before any of them has had an effect.
func (in *instance) checkNeeds() error {
	var c complaint
	check := func(templates []*expr.Template) {
		for _, template := range templates {
			for _, ref := range template.Refs() {
				name, _ := ref.Name(0)
				if _, set := in.variable(name); ref.Root == "env" && !set && !ref.Optional(0) && !ref.Guarded {
					c.add(ledger.EnvMissing, "%s", envMissing(name).Message)
				}
			}
		}
	}
	for _, t := range in.tasks {
		_, supplied := stepid.Lookup(in.StepOutputs, t.id)
		if t.Workflow != nil && !supplied && !t.seeded {
			if _, err := in.workflow.child(t.Task); err != nil {
				return err
			}
		}
		// A live run that also replays learns only at each step whether it must call.
		calls := in.live() && (in.Fixtures == "" || in.Record == "")
		if t.When != nil || t.RunsOnlyAfterFailure() || supplied || t.seeded || t.HTTP != nil && !calls {
			continue
		}
		check(expr.Templates(t.Verbs))
		if calls && in.LiveAgents && t.ModelCall() != nil {
			if failure := t.checkKey(); failure != nil {
				c.add(failure.Code, "%s", failure.Message)
			}
		}
	}
	in.checkFuncs(&c)
	if !in.partial() {
		check(expr.Templates(in.workflow.spec.Outputs))
	}
	return c.err()
}
