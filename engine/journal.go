package engine

import (
	"slices"

	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// A journal gathers what one task or item did. Those run in any order, and
// their journals are joined in the order of the graph, which is what makes a
// replay print the same bytes every time.
type journal struct {
	events []ledger.Event
	steps  []entry
	owners []string // the [step.owner] of each step that saved effects
}

type entry struct {
	id string
	*ledger.Step
}

func (j *journal) join(other *journal) {
	j.events, j.steps = append(j.events, other.events...), append(j.steps, other.steps...)
	j.owners = append(j.owners, other.owners...)
}

// note adds an event. Those of the run itself are reported at once, and so are all in
// a live run. The others are reported when the journals are joined.
func (r *run) note(j *journal, e ledger.Event) {
	j.events = append(j.events, e)
	if e.Step == "" || r.live() {
		r.tell(e)
	}
}

func (r *run) tell(events ...ledger.Event) {
	if r.OnEvent == nil {
		return
	}
	r.talking.Lock()
	defer r.talking.Unlock()
	for _, e := range events {
		e.Message = r.redactor.text(e.Message)
		r.OnEvent(e)
	}
}

func isUnfinished(s *ledger.Step) bool { return s == nil || stopped(s) }

// setAside keeps the journals of discarded items.
func (r *run) setAside(journals []journal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range journals {
		r.discarded.join(&journals[i])
	}
}

// splitDiscarded returns what discarded items finished, with what the run inherited and
// did not reach, and moves the items' effects out of the run's. It is nil if there is nothing.
func (r *run) splitDiscarded(l *ledger.Ledger) *ledger.Ahead {
	reached := l.Steps
	ahead := &ledger.Ahead{Steps: map[string]*ledger.Step{}, Effects: map[string]map[string]string{}}
	for id, old := range r.inherited {
		if reached[id] == nil && (old.InDoubt || isUnfinished(reached[stepid.Root(id)])) {
			old.Attempts = slices.Clone(old.Attempts)
			ahead.Steps[id] = &old
		}
	}
	for _, s := range r.discarded.steps {
		if !stopped(s.Step) || s.InDoubt {
			ahead.Steps[s.id] = s.Step
		}
	}
	for _, owner := range r.discarded.owners {
		if effects := r.effects[owner]; effects != nil {
			ahead.Effects[owner] = effects
			delete(r.effects, owner)
		}
	}
	if len(ahead.Steps)+len(ahead.Effects) == 0 {
		return nil
	}
	return ahead
}
