package conversation

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// The verbs of a program's calls.
const (
	StepVerb = "step"
	ToolVerb = "tool"
)

// readCassettes reads a program's folder, in which each scope is a step.
func (r *Recording) readCassettes(dir string) error {
	r.Kind = Cassettes
	if err := r.openTraffic(dir); err != nil {
		return err
	}
	scopes, err := r.traffic.Scopes()
	if err != nil {
		return err
	}
	outside := map[string]bool{} // the calls that no test made, whose folders look like scopes
	for _, scope := range scopes {
		if _, _, isStep := exchange.CutStep(scope); isStep || outside[scope] {
			continue
		}
		step := &Step{ID: scope, Attempts: []*Attempt{{Number: 1}}}
		if err := r.readScope(step, scope); err != nil {
			return err
		}
		r.Forget()
		for _, event := range step.AllEvents() {
			if scope == "" && event.Call != nil {
				outside[event.Call.ID] = true
			}
		}
		if exchanges := step.Exchanges(); len(exchanges)+len(step.Calls) > 0 {
			step.Name = trueName(exchanges)
			r.Steps = append(r.Steps, step)
		}
	}
	return nil
}

func trueName(exchanges []*Exchange) string {
	for _, e := range exchanges {
		if name := exchange.TopScope(e.scope); name != "" {
			return name
		}
	}
	return ""
}

// readScope gives a step the exchanges and the calls in a scope's folder.
func (r *Recording) readScope(step *Step, scope string) (err error) {
	if step.Last().Exchanges, err = r.readTraffic(scope); err != nil {
		return err
	}
	folder, err := fixtures.Open(r.traffic.Path(r.traffic.ScopeDir(scope)), (*cassettes.Policy)(r.policy))
	if err != nil {
		return err
	}
	ids, err := folder.List()
	if err != nil {
		return err
	}
	calls := map[string]*Step{}
	for _, id := range ids {
		fixture, err := folder.Read(id)
		if err != nil {
			return err
		}
		calls[id.Scope()] = newCall(id, fixture)
	}
	// A step that never returned has traffic and no fixture.
	for _, inner := range r.traffic.Steps(scope) {
		if outer, id, _ := exchange.CutStep(inner); scope != "" && outer == scope && calls[id] == nil {
			calls[id] = &Step{ID: id, Verb: StepVerb, Attempts: []*Attempt{{Number: 1}}}
		}
	}
	for id, call := range calls {
		if err := r.readScope(call, exchange.Scope{Name: scope}.Step(id).Name); err != nil {
			return err
		}
		for _, e := range call.Last().Exchanges {
			e.Step = call.ID
		}
		if exchanges := call.Exchanges(); len(exchanges) > 0 {
			call.began = exchanges[0].At
		}
		step.Calls = append(step.Calls, call)
	}
	step.arrangeCalls()
	return nil
}

// newCall returns one call of a program's step or tool.
func newCall(id fixtures.ID, fixture *fixtures.Fixture) *Step {
	attempt := newAttempt(1, fixture)
	attempt.isCall = true
	call := &Step{ID: id.Scope(), Verb: StepVerb, Status: attempt.status(), Attempts: []*Attempt{attempt}, order: fixture.Order, within: fixture.Within}
	if fixture.Input[ToolVerb] != nil {
		call.Verb = ToolVerb
	}
	if fixture.Facts != nil {
		call.began = fixture.Facts.At
	}
	return call
}

// Function returns the step or tool that a call was to: "draft" for "draft.1".
func Function(call string) string { return strings.TrimSuffix(call, filepath.Ext(call)) }

// An Event is one thing that a scope or a call did: it has an exchange or a call.
type Event struct {
	Exchange *Exchange
	Call     *Step
}

// Title names the event within its scope.
func (e Event) Title() string {
	if e.Call != nil {
		return e.Call.ID
	}
	return strings.TrimSpace(e.Exchange.Step + " " + e.Exchange.Title())
}

// AsStep returns the event as a step of its own. A call is without the events inside it.
func (e Event) AsStep() *Step {
	if e.Call != nil {
		alone, attempt := *e.Call, *e.Call.Last()
		attempt.Exchanges = nil
		alone.Attempts, alone.Calls = []*Attempt{&attempt}, nil
		return &alone
	}
	step := &Step{Status: ledger.Completed, Attempts: []*Attempt{{Number: 1, StartMs: e.Exchange.StartMs, Ms: e.Exchange.Ms, Exchanges: []*Exchange{e.Exchange}}}}
	if e.Exchange.Error != "" {
		step.Status = ledger.Failed
	}
	return step
}

// paceCalls starts each call of a scope with its first exchange, or else after the event before it.
func (s *Step) paceCalls() {
	var clock int64
	for _, event := range s.AllEvents() {
		if e := event.Exchange; e != nil {
			clock = e.StartMs + e.Ms
		} else if inside := event.Call.Exchanges(); len(inside) > 0 {
			event.Call.Last().StartMs = inside[0].StartMs
		} else {
			event.Call.Last().StartMs = clock
		}
	}
}

// Events returns the step's own exchanges and calls, in the order that they began.
func (s *Step) Events() (events []Event) {
	if len(s.Calls) > 0 {
		return interleave(s.Last().Exchanges, s.Calls)
	}
	for _, a := range s.Attempts {
		events = append(events, a.Events()...)
	}
	return events
}

// Events is like [Step.Events], for one attempt of a workflow's step.
func (a *Attempt) Events() []Event {
	own := a.Exchanges
	if len(a.Calls) > 0 {
		own = slices.DeleteFunc(slices.Clone(own), func(e *Exchange) bool { return e.Step != "" })
	}
	return interleave(own, a.Calls)
}

func interleave(exchanges []*Exchange, calls []*Step) (events []Event) {
	for _, e := range exchanges {
		for ; len(calls) > 0 && !calls[0].began.After(e.At); calls = calls[1:] {
			events = append(events, Event{Call: calls[0]})
		}
		events = append(events, Event{Exchange: e})
	}
	for _, call := range calls {
		events = append(events, Event{Call: call})
	}
	return events
}

// AllEvents is like [Step.Events], with each call followed by its own events.
func (s *Step) AllEvents() []Event { return Flatten(s.Events()) }

// Flatten follows each call with its own events.
func Flatten(events []Event) (all []Event) {
	for _, event := range events {
		all = append(all, event)
		if event.Call != nil {
			all = append(all, event.Call.AllEvents()...)
		}
	}
	return all
}

// callsOf returns the calls of a step or tool, or the one with that id, at any depth.
func (s *Step) callsOf(name string) (calls []*Step) {
	for _, event := range s.Events() {
		switch call := event.Call; {
		case call == nil:
		case call.ID == name || Function(call.ID) == store.PortableName(name):
			calls = append(calls, call)
		default:
			calls = append(calls, call.callsOf(name)...)
		}
	}
	return calls
}
