package store

import "time"

// Sweep removes the secrets learnt since the last sweep from all that the take has
// written: now if that holds nothing up, and otherwise in a moment.
func (t *Take) Sweep() {
	t.mu.Lock()
	if t.swept == t.folder.policy.Scrubber().Generation() || t.sweepSet {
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
// request that changes by it moves to the draft of its new key. The caller holds
// the gate.
func (t *Take) sweep() {
	policy := t.folder.policy
	start, generation := time.Now(), policy.Scrubber().Generation()
	changed := map[*draft]bool{}
	var moved []*draft
	for _, d := range t.drafts {
		if d.generation == generation {
			continue
		}
		name := fileName(d.dir, d.exchanges[0].Request, d.key)
		if !d.rescrub(generation) {
			continue
		}
		request := d.exchanges[0].Request
		misnamed := d.written != nil && fileName(d.dir, request, d.key) != name // a mask hid the change from the key
		if policy.Key(request) == d.key && !misnamed {
			changed[d] = true
		} else {
			moved = append(moved, d)
			delete(t.drafts, d.draftID)
		}
	}
	for _, d := range moved {
		for _, e := range d.exchanges {
			next := t.draft(d.dir, e.Request)
			next.insert(d.round, e, generation)
			changed[next] = true
		}
	}
	for d := range changed {
		t.fail(d.save())
	}
	for _, d := range moved {
		t.fail(d.withdraw())
	}
	for _, d := range t.documents {
		t.fail(t.saveDocument(d))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.swept, t.sweepSet = generation, false
	t.sweeps.spent(start)
}
