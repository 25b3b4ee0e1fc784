// Package conversation reads cassettes, fixtures or a ledger into one model: steps, their
// attempts, and each attempt's exchanges, with the calls to models read as conversations.
//
// A recording is scrubbed as it is read, and nothing here writes to one.
package conversation

import (
	"cmp"
	"slices"
	"time"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// A Recording is what one run did.
type Recording struct {
	// Name is the path that it was read from, or whatever else tells it from another.
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Workflow is empty for cassettes and for hand-written fixtures.
	Workflow string `json:"workflow,omitempty"`
	// Status and Error are known only from a ledger.
	Status ledger.Status  `json:"status,omitempty"`
	Error  *ledger.Error  `json:"error,omitempty"`
	Graph  []ledger.Task  `json:"graph,omitempty"`
	Usage  provider.Usage `json:"usage"`
	// Steps come after those that they need. In cassettes, each scope is a step
	// with one attempt.
	Steps []*Step `json:"steps"`

	policy   *match.Policy
	requests *provider.Reader
	traffic  *store.Folder // its cassettes
	reader   *store.Reader
}

// A Kind says what a recording was read from.
type Kind string

// The kinds of recording.
const (
	Cassettes Kind = "cassettes"
	Fixtures  Kind = "fixtures"
	Ledger    Kind = "ledger"
)

// A Step is one task, item or turn of a workflow. In a program's recording it is a scope,
// or one call of a step or tool.
type Step struct {
	ID string `json:"id"`
	// Name is a scope's true name, such as its test's, if its folder has another.
	Name   string        `json:"name,omitempty"`
	Verb   string        `json:"verb,omitempty"`
	Status ledger.Status `json:"status,omitempty"`
	// Note says where the result came from, or why the step was skipped.
	Note     string     `json:"note,omitempty"`
	Attempts []*Attempt `json:"attempts"`
	// Calls holds the steps and tools that a program called within it, in order.
	Calls []*Step `json:"calls,omitempty"`

	// These place a call among the others.
	order  int
	within string // the step that made it
	began  time.Time
}

// An Attempt is one try at a step.
type Attempt struct {
	Number int            `json:"number"`
	Input  map[string]any `json:"input,omitempty"`
	// Output is the step's output or, after an error, the reply at fault.
	Output any           `json:"output,omitzero"`
	Error  *ledger.Error `json:"error,omitempty"`
	// StartMs is when it would start if nothing but the steps before it took time.
	StartMs   int64       `json:"startMs"`
	Ms        int64       `json:"ms"`
	Exchanges []*Exchange `json:"exchanges,omitempty"`
	// Calls holds the steps and tools that a workflow's code step called. Their exchanges are
	// in Exchanges too.
	Calls []*Step `json:"calls,omitempty"`

	// settled says that Output and Error are known, and not only the traffic.
	settled bool
	facts   *fixtures.Facts
	isCall  bool // it is a call of a program's step or tool
}

// Last returns the attempt that decided the step. A step that never ran has an empty one.
func (s *Step) Last() *Attempt {
	if len(s.Attempts) == 0 {
		return &Attempt{}
	}
	return s.Attempts[len(s.Attempts)-1]
}

// Title names the step for people.
func (s *Step) Title() string { return cmp.Or(s.Name, s.ID) }

// Exchanges returns the step's traffic in order, with that of its calls.
func (s *Step) Exchanges() (all []*Exchange) {
	for _, a := range s.Attempts {
		all = append(all, a.Exchanges...)
	}
	for _, call := range s.Calls {
		all = append(all, call.Exchanges()...)
	}
	if len(s.Calls) > 0 {
		slices.SortStableFunc(all, func(a, b *Exchange) int { return a.At.Compare(b.At) })
	}
	return all
}

// Ms returns how long its attempts took together.
func (s *Step) Ms() (total int64) {
	for _, a := range s.Attempts {
		total += a.Ms
	}
	return total
}

// Exchanges returns the traffic of each step in turn.
func (r *Recording) Exchanges() (all []*Exchange) {
	for _, s := range r.Steps {
		all = append(all, s.Exchanges()...)
	}
	return all
}

// Only returns the recording with just one step or scope, and that step's items,
// turns and children. In a program's recording, id may also name a step or tool that was
// called. It reports false if there is no such step.
func (r *Recording) Only(id string) (*Recording, bool) {
	only := *r
	only.Steps = nil
	for _, s := range r.Steps {
		isNamed := s.ID == id || s.Name == id || s.ID == store.PortableName(id)
		isPart := r.Kind != Cassettes && slices.Contains(stepid.Outer(s.ID), id)
		if isNamed || isPart {
			only.Steps = append(only.Steps, s)
		} else if calls := s.callsOf(id); calls != nil {
			only.Steps = append(only.Steps, &Step{ID: s.ID, Name: s.Name, Calls: calls})
		}
	}
	only.sumUsage()
	return &only, len(only.Steps) > 0
}

// sumUsage adds up the tokens of the recording's model calls.
func (r *Recording) sumUsage() {
	r.Usage = provider.Usage{}
	for _, e := range r.Exchanges() {
		if e.Turn != nil {
			r.Usage.Add(e.Turn.Reply.Usage)
		}
	}
}

// countCalls counts the requests that went to models, and the others.
func countCalls(exchanges []*Exchange) (calls, others int) {
	for _, e := range exchanges {
		if e.Turn != nil {
			calls++
		}
	}
	return calls, len(exchanges) - calls
}

// Reached counts the steps that made an attempt.
func (r *Recording) Reached() (n int) {
	for _, s := range r.Steps {
		if len(s.Attempts) > 0 {
			n++
		}
	}
	return n
}

// IsModel reports whether the step asks a model.
func (s *Step) IsModel() bool {
	return s.Verb == "infer" || s.Verb == "agent" || s.Last().Input["prompt"] != nil
}

// Transient reports whether an attempt failed in a way that says nothing of its input.
func (a *Attempt) Transient() bool {
	if n := len(a.Exchanges); n > 0 && a.Exchanges[n-1].transient {
		return true
	}
	return a.Error != nil && fixtures.Transient(a.Error)
}

// Policy returns the policy that the recording was read under.
func (r *Recording) Policy() *match.Policy { return r.policy }

// Names lists what [Recording.Only] can choose.
func (r *Recording) Names() (names []string) {
	for _, s := range r.Steps {
		names = append(names, s.Title())
		for _, event := range s.AllEvents() {
			if event.Call != nil && !slices.Contains(names, Function(event.Call.ID)) {
				names = append(names, Function(event.Call.ID))
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// InputInRun returns the attempt's input with what is known of its run, for matching.
func (a *Attempt) InputInRun() match.Value {
	facts := cmp.Or(a.facts, &fixtures.Facts{})
	return match.Value{Value: a.Input, At: facts.At, Run: exchange.Run{Started: facts.Started, Folders: facts.Folders}}
}
