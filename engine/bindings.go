package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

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
		case "now":
			return b.now.Format(time.RFC3339Nano)
		case expr.SymbolsRoot:
			return b.symbols
		}
		return nil // the file's check allows no other root
	}
}

// variable is like [run.variable], but under [expr.UnsetAsSymbols] an empty variable
// counts as unset, since that is how CI systems pass one that they have no value for.
func (b bindings) variable(name string) (any, bool) {
	value, set := b.instance.variable(name)
	return value, set && (value != "" || b.symbols != expr.UnsetAsSymbols)
}

// task returns what an expression reads as tasks.ID.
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
	if value != "" || r.live() || !scrub.IsCredentialVariable(name) {
		return value, set
	}
	if recorded := r.session.Manifest(); slices.Contains(recorded.Variables, name) || slices.Contains(recorded.Quoted, name) {
		return r.session.Placeholder(name), true
	}
	return value, set
}

// withValues returns the scope of b with the task's `with` evaluated.
func (b bindings) withValues(t *task) (_ expr.Scope, err error) {
	if len(t.With) > 0 {
		scope := b.scope()
		b.with, err = expr.Each(t.With, func(v *expr.Value) (any, error) { return v.Eval(scope) })
	}
	return b.scope(), err
}

// holds evaluates one of a task's conditions. The task's `with` is evaluated only
// if the condition reads it, since the condition may be what guards it.
func (b bindings) holds(t *task, condition *expr.Condition) (holds bool, _ *ledger.Error) {
	var err error
	scope := b.scope()
	if slices.ContainsFunc(condition.Refs(), func(ref *expr.Ref) bool { return ref.Root == "with" }) {
		scope, err = b.withValues(t)
	}
	if err == nil {
		holds, err = condition.Holds(scope)
	}
	if err != nil {
		return false, expressionFailure(err)
	}
	return holds, nil
}

// expressionFailure returns the failure for an error in evaluating a field.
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
