package conversation

import (
	"cmp"
	"slices"
	"time"

	"github.com/retake/retake/internal/storage/store"
)

// arrangeCalls puts the calls of a scope in order, and moves each into the step that made it.
//
// Recording again leaves an unchanged fixture as it is, so its time and its order may be
// those of an earlier run.
func (s *Step) arrangeCalls() {
	orders := map[int]bool{}
	for _, call := range s.Calls {
		orders[call.order] = true
	}
	if len(orders) < len(s.Calls) { // they are of several runs, and do not compare
		for _, call := range s.Calls {
			call.order = 0
		}
	}
	s.followRequests()
	slices.SortFunc(s.Calls, func(a, b *Step) int {
		return cmp.Or(cmp.Compare(a.order, b.order), a.began.Compare(b.began), byNumber(a, b))
	})
	s.nestCalls()
}

// followRequests keeps each call of a tool from beginning before the reply that asked for it.
func (s *Step) followRequests() {
	requests := map[string][]time.Time{}
	for _, e := range s.Exchanges() {
		for _, c := range cmp.Or(e.Turn, &Turn{}).Reply.Calls {
			name := store.PortableName(c.Name)
			requests[name] = append(requests[name], e.At)
		}
	}
	tools := map[string][]*Step{}
	for _, call := range s.Calls {
		if name := Function(call.ID); call.Verb == ToolVerb {
			tools[name] = append(tools[name], call)
		}
	}
	for name, calls := range tools {
		slices.SortFunc(calls, byNumber)
		// The program may call the tool unasked too. Those calls are taken to be the first.
		for i, call := range calls[max(0, len(calls)-len(requests[name])):] {
			if asked := requests[name][i]; !call.began.After(asked) {
				call.began = asked.Add(time.Nanosecond)
			}
		}
	}
}

// byNumber puts "draft.2" before "draft.10".
func byNumber(a, b *Step) int {
	return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
}

// nestCalls moves each call that was made within another into that one.
func (s *Step) nestCalls() {
	byID := map[string]*Step{}
	for _, call := range s.Calls {
		byID[call.ID] = call
	}
	// isInside reports whether a chain of callers leads to outer. An edited fixture could
	// otherwise put a call inside itself.
	callers := map[*Step]*Step{}
	isInside := func(call, outer *Step) bool {
		for call != nil && call != outer {
			call = callers[call]
		}
		return call != nil
	}
	s.Calls = slices.DeleteFunc(s.Calls, func(call *Step) bool {
		caller := byID[call.within]
		if caller == nil || isInside(caller, call) {
			return false
		}
		callers[call] = caller
		caller.Calls = append(caller.Calls, call)
		return true
	})
}
