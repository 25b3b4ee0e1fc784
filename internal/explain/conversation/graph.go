package conversation

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// Gatherers returns the steps that only gather their items, turns or children.
func (r *Recording) Gatherers() map[string]bool {
	gatherers := map[string]bool{}
	for _, s := range r.Steps {
		for _, id := range stepid.Outer(s.ID) {
			gatherers[id] = true
		}
	}
	return gatherers
}

// arrange sorts a workflow's steps, and gives each its verb and its start.
func (r *Recording) arrange() {
	position := map[string]int{}
	for i, task := range r.Graph {
		position[task.ID] = i + 1
	}
	type place struct {
		task, number int
		began        time.Time
	}
	gatherers, places := r.Gatherers(), map[*Step]place{}
	for _, s := range r.Steps {
		task := stepid.Root(s.ID)
		p := place{task: position[task], number: stepid.Number(s.ID)}
		if p.task > 0 {
			s.Verb = r.Graph[p.task-1].Verb
		}
		if exchanges := s.Exchanges(); len(exchanges) > 0 {
			p.began = exchanges[0].At
		}
		if gatherers[s.ID] {
			// A step that gathers others comes after them, and a task after all of its parts.
			p.began = time.Unix(1<<40, 0)
			if s.ID == task {
				p.number = math.MaxInt
			}
		} else if s.Verb == "workflow" {
			s.Verb = "" // the graph does not reach into a child
		}
		places[s] = p
	}
	slices.SortFunc(r.Steps, func(a, b *Step) int {
		p, q := places[a], places[b]
		if p.task == 0 && q.task == 0 { // with no graph, time is the best guide
			return cmp.Or(p.began.Compare(q.began), cmp.Compare(stepid.Root(a.ID), stepid.Root(b.ID)), cmp.Compare(p.number, q.number), cmp.Compare(a.ID, b.ID))
		}
		return cmp.Or(cmp.Compare(p.task, q.task), cmp.Compare(p.number, q.number), p.began.Compare(q.began), cmp.Compare(a.ID, b.ID))
	})
	r.schedule()
}

// schedule starts each attempt as early as the graph allows. The clock in a
// recording will not do, since its steps may have been recorded on different days.
func (r *Recording) schedule() {
	ends := NewTrail(r.Graph, func(a, b int64) int64 { return max(a, b) })
	for _, s := range r.Steps {
		clock := ends.Before(s.ID)
		for _, a := range s.Attempts {
			a.StartMs = clock
			clock += a.Ms
		}
		ends.Mark(s.ID, clock)
	}
}

// A Trail carries a value down the graph. Steps are visited in order: each may be
// marked, and may ask for the marks of the steps that could have fed it. For example, with
// end times as marks and max to merge them, [Trail.Before] is when a step can start.
type Trail[T any] struct {
	needs  map[string][]string
	merge  func(earlier, later T) T
	byLane map[string]T // see [stepid.Lane]
	byTask map[string]T
	above  map[string]T // what reaches each task from those that it needs
}

// NewTrail returns a trail with no marks.
func NewTrail[T any](graph []ledger.Task, merge func(earlier, later T) T) *Trail[T] {
	t := &Trail[T]{needs: map[string][]string{}, merge: merge, byLane: map[string]T{}, byTask: map[string]T{}, above: map[string]T{}}
	for _, task := range graph {
		t.needs[task.ID] = task.Needs
	}
	return t
}

// Mark gives a step a value.
func (t *Trail[T]) Mark(id string, value T) {
	lane, task := stepid.Lane(id), stepid.Root(id)
	t.byLane[lane] = t.merge(t.byLane[lane], value)
	t.byTask[task] = t.merge(t.byTask[task], value)
}

// Before returns the merged marks of the steps that could have fed one.
func (t *Trail[T]) Before(id string) T {
	task := stepid.Root(id)
	if id == task {
		return t.merge(t.reaching(task), t.byTask[task])
	}
	return t.merge(t.reaching(task), t.byLane[stepid.Lane(id)])
}

func (t *Trail[T]) reaching(task string) T {
	value, known := t.above[task]
	if !known {
		t.above[task] = value // ends the walk, should an edited graph hold a cycle
		for _, need := range t.needs[task] {
			value = t.merge(value, t.merge(t.reaching(need), t.byTask[need]))
		}
		t.above[task] = value
	}
	return value
}
