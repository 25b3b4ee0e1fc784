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
	// withEffects holds the stable id of each step that saved effects.
	withEffects []string
}

// An entry is the result of one step.
type entry struct {
	id string
	*ledger.Step
}

func (j *journal) join(other *journal) {
	j.events = append(j.events, other.events...)
	j.steps = append(j.steps, other.steps...)
	j.withEffects = append(j.withEffects, other.withEffects...)
}

// note adds an event. Those of the run itself are reported at once, and so are all in
// a live run. The others are reported when the journals are joined.
func (r *run) note(j *journal, e ledger.Event) {
	j.events = append(j.events, e)
	if e.Step == "" || r.live() {
		r.tell(e)
	}
}

// tell gives events to [Options.OnEvent].
func (r *run) tell(events ...ledger.Event) {
	if r.OnEvent == nil {
		return
	}
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	for _, e := range events {
		e.Message = r.redactor.text(e.Message)
		r.OnEvent(e)
	}
}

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
	ahead := &ledger.Ahead{Steps: map[string]*ledger.Step{}, Effects: map[string]map[string]string{}}
	for id, old := range r.inherited {
		root := l.Steps[stepid.Root(id)]
		if l.Steps[id] == nil && (old.InDoubt || root == nil || stopped(root)) {
			old.Attempts = slices.Clone(old.Attempts)
			ahead.Steps[id] = &old
		}
	}
	for _, s := range r.discarded.steps {
		if !stopped(s.Step) || s.InDoubt {
			ahead.Steps[s.id] = s.Step
		}
	}
	for _, id := range r.discarded.withEffects {
		if effects := r.effects[id]; effects != nil {
			ahead.Effects[id] = effects
			delete(r.effects, id)
		}
	}
	if len(ahead.Steps)+len(ahead.Effects) == 0 {
		return nil
	}
	return ahead
}
