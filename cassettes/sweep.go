package cassettes

import "time"

// sweepSoon sweeps if a credential has been learnt since the last sweep: now if
// that holds nothing up, and otherwise in a moment, even if no more traffic comes.
func (t *Take) sweepSoon() {
	t.mu.Lock()
	if t.swept == t.folder.policy.scrubber.Generation() || t.sweepSet {
		t.mu.Unlock()
		return
	}
	now := t.sweeps.due() && t.gate.TryLock()
	if t.sweepSet = !now; t.sweepSet {
		time.AfterFunc(time.Until(t.sweeps.next), func() {
			t.gate.Lock()
			defer t.gate.Unlock()
			t.sweepUnlessEnded()
		})
	}
	t.mu.Unlock()
	if now {
		defer t.gate.Unlock()
		t.sweepUnlessEnded()
	}
}

func (t *Take) sweepUnlessEnded() {
	if !t.ended {
		t.sweep()
	}
}

// sweep removes credentials learnt late from all that the take has written. A
// request that changes by it moves to the tape of its new key. The caller holds
// the gate.
func (t *Take) sweep() {
	policy := t.folder.policy
	start, generation := time.Now(), policy.scrubber.Generation()
	changed := map[*tape]bool{}
	var moved []*tape
	for _, tp := range t.tapes {
		if tp.generation == generation {
			continue
		}
		name := fileName(tp.dir, tp.exchanges[0].Request, tp.key)
		if !tp.rescrub(generation) {
			continue
		}
		request := tp.exchanges[0].Request
		misnamed := tp.written != nil && fileName(tp.dir, request, tp.key) != name // a mask hid the change from the key
		if policy.Key(request) == tp.key && !misnamed {
			changed[tp] = true
		} else {
			moved = append(moved, tp)
			delete(t.tapes, tp.tapeID)
		}
	}
	for _, tp := range moved {
		for _, e := range tp.exchanges {
			next := t.tape(tp.dir, e.Request)
			next.insert(tp.round, e, generation)
			changed[next] = true
		}
	}
	for tp := range changed {
		t.fail(tp.save())
	}
	for _, tp := range moved {
		t.fail(tp.withdraw())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.swept, t.sweepSet = generation, false
	t.sweeps.spent(start)
}
