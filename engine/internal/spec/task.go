package spec

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/ledger"
)

// A Task is one node of the graph: a verb, and how to run it.
type Task struct {
	yamldoc.Pos
	ID          yamldoc.Name           `yaml:"id,required"`
	Description string                 `yaml:"description,nullable"`
	DependsOn   []yamldoc.Name         `yaml:"depends_on"`
	When        *expr.Condition        `yaml:"when"`
	RunOn       *yamldoc.Name          `yaml:"run_on"`
	With        map[string]*expr.Value `yaml:"with"`
	ForEach     *ForEach               `yaml:"for_each"`
	Spread      `yaml:",inline"`
	Loop        *Loop         `yaml:"loop"`
	Retry       *Retry        `yaml:"retry"`
	Timeout     time.Duration `yaml:"timeout"`
	OnError     *OnError      `yaml:"on_error"`
	Tier        *yamldoc.Name `yaml:"tier"`
	Verbs       `yaml:",inline"`

	// Dialect is that of the task's file.
	Dialect Dialect
	// Verb is the key of the one verb that the task has.
	Verb string
	// Needs holds the ids of the tasks that it names or reads.
	Needs []string
	// Reads holds those that it reads.
	Reads []string
	// ReadsVars holds the names of the vars that it reads, and "" if it may read any.
	ReadsVars []string
	// Hash is a digest of the task's definition.
	Hash string

	isFunc bool
}

// DecodeYAML implements [yamldoc.Decodable].
func (t *Task) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	d.DecodeFields(n, t)
	t.Hash = Hash(string(yamldoc.JSON(n)))
	misspelt := false // an unknown key has been reported, and may be the verb
	for key := range yamldoc.Pairs(n) {
		switch {
		case !slices.Contains(verbs, key.Value):
			misspelt = misspelt || !slices.Contains(taskKeys, key.Value)
		case t.Verb != "":
			d.Errorf(yamldoc.At(key), "a task has one verb, and this has %s and %s; split it in two", t.Verb, key.Value)
		default:
			t.Verb = key.Value
		}
	}
	if t.Verb == "" && !misspelt && yamldoc.IsMapping(n) {
		d.Errorf(t.Pos, "the task has no verb; give it one of %s", strings.Join(verbs, ", "))
	}
	if f := t.Func; f != nil { // it is a code step like any other, but for its command
		t.Exec, t.Func = &Exec{Stdin: f.Input, Schema: f.Schema}, nil
		t.Verb, t.isFunc = "exec", true
	}
	if each := t.ForEach; each != nil {
		t.MaxParallel, t.FailFast = cmp.Or(each.MaxParallel, t.MaxParallel), cmp.Or(each.FailFast, t.FailFast)
	}
}

// These hold the keys that a file may have at each place.
var verbs, taskKeys, agentKeys = keysOf[Verbs](), keysOf[Task](), keysOf[Agent]()

func keysOf[T any]() (keys []string) {
	for _, f := range yamldoc.Fields(reflect.TypeFor[T]()) {
		keys = append(keys, f.Key)
	}
	return keys
}

// Attempts returns how many attempts the task may make.
func (t *Task) Attempts() int {
	if t.Retry == nil {
		return 1
	}
	return t.Retry.MaxAttempts
}

// IsLastAttempt reports whether the task gives up after its nth attempt has failed.
func (t *Task) IsLastAttempt(n int, failure *ledger.Error) bool {
	switch {
	case n >= t.Attempts() || failure.Code.Class() != ledger.StepFailure:
		return true
	case t.Retry.OnCodes != nil:
		return !slices.ContainsFunc(t.Retry.OnCodes, func(code yamldoc.Name) bool {
			return code.Text == string(failure.Code) || code.Text == strconv.Itoa(failure.Status)
		})
	}
	return t.Dialect == Nika && failure.Code == ledger.CommandFailed
}

// RunsAfterFailure reports whether the task may run although one that it needs has
// failed. In a nika file, any `when` decides that.
func (t *Task) RunsAfterFailure() bool {
	if t.RunOn != nil {
		return t.RunOn.Text != "success"
	}
	return t.Dialect == Nika && t.When != nil
}

// RunsOnlyAfterFailure reports whether the task is skipped if all that it needs went well.
func (t *Task) RunsOnlyAfterFailure() bool { return t.RunOn != nil && t.RunOn.Text == "failure" }

// IsFunc reports whether the task is a code step with a Go function and no command.
func (t *Task) IsFunc() bool { return t.isFunc }

// IsJob reports whether the task is of the job tier.
func (t *Task) IsJob() bool { return t.Tier != nil && t.Tier.Text == "job" }

// WhenIsPerItem reports whether the task's condition is about each of its items.
func (t *Task) WhenIsPerItem() bool {
	return t.When != nil && t.ForEach != nil && slices.ContainsFunc(t.When.Refs(), func(r *expr.Ref) bool {
		return r.Root == "item" || r.Root == "index" || r.Root == "with"
	})
}

// ForEach runs a task for each item of a list. It is written as the list alone,
// or as a mapping.
type ForEach struct {
	Items  *expr.Value `yaml:"items,required"`
	Spread `yaml:",inline"`
}

// DecodeYAML implements [yamldoc.Decodable].
func (f *ForEach) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if yamldoc.IsMapping(n) {
		d.DecodeFields(n, f)
	} else {
		d.Decode(n, &f.Items)
	}
}

// Spread says how the items of a for_each share the run.
type Spread struct {
	MaxParallel *int  `yaml:"max_parallel"`
	FailFast    *bool `yaml:"fail_fast"`
}

// Loop repeats a task until a condition holds.
type Loop struct {
	yamldoc.Pos
	Until *expr.Condition `yaml:"until"`
	Max   int             `yaml:"max,required"`
}

// Retry gives a task more attempts.
type Retry struct {
	yamldoc.Pos
	MaxAttempts int           `yaml:"max_attempts,required"`
	BackoffMs   int           `yaml:"backoff_ms"`
	Strategy    *yamldoc.Name `yaml:"backoff_strategy"`
	// OnCodes, if not nil, lists the error codes and HTTP statuses that are retried.
	OnCodes []yamldoc.Name `yaml:"on_codes"`
}

// Backoff returns the wait after the nth attempt, which is at most a day.
func (r *Retry) Backoff(n int) time.Duration {
	const day = 24 * 60 * 60 * 1000
	ms := min(r.BackoffMs, day)
	if r.Strategy != nil && r.Strategy.Text == "exponential" {
		ms = min(ms<<min(n-1, 30), day)
	}
	return time.Duration(ms) * time.Millisecond
}

// OnError says what a failure becomes. It is written as "skip", or as a mapping.
type OnError struct {
	Recover *expr.Value `yaml:"recover"`
	Skip    bool        `yaml:"skip"`
}

// DecodeYAML implements [yamldoc.Decodable].
func (o *OnError) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if n.Value == "skip" {
		o.Skip = true
		return
	}
	d.DecodeFields(n, o)
	if o.Skip && o.Recover != nil || len(n.Content) == 0 && n.Value == "" {
		d.Errorf(yamldoc.At(n), "on_error is either skip or {recover: VALUE}")
	}
}
