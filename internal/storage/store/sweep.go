package store

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
)

// Sweep removes the secrets learnt since the last sweep from all that the take has
// written: now if that holds nothing up, and otherwise in a moment.
func (t *Take) Sweep() {
	t.mu.Lock()
	if t.swept == t.folder.policy.Scrubber().Generation() || t.sweepSet {
		t.mu.Unlock()
		return
	}
	now := t.sweeps.due() && t.gate.TryLock()
	t.sweepSet = !now
	if !now {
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

// sweep removes credentials learnt late from all that the take has written. The caller
// holds the gate.
func (t *Take) sweep() {
	start, generation := time.Now(), t.folder.policy.Scrubber().Generation()
	for _, s := range slices.Collect(maps.Values(t.scopes)) {
		t.sweepScope(s, generation)
	}
	for _, d := range t.documents {
		t.fail(t.saveDocument(d))
	}
	for _, f := range t.fixtures {
		if f.generation != generation {
			t.saveFixture(f)
		}
	}
	if t.swept != generation {
		t.fail(t.rescrubManifest())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.swept, t.sweepSet = generation, false
	t.sweeps.spent(start)
}

func (t *Take) sweepScope(s *scopeTake, generation int64) {
	target := s
	if t.view.ScopeDir(s.name) != s.dir { // its name holds a secret
		delete(t.scopes, s.dir)
		target = t.lockScope(s.name)
		target.verdict, target.held = cmp.Or(target.verdict, s.verdict), target.held || s.held
		target.mu.Unlock()
	}
	for _, d := range slices.Collect(maps.Values(s.drafts)) {
		if d.generation != generation || target != s {
			t.failScope(target, t.rescrub(s, d, generation, target != s))
		}
	}
	if s.untidy {
		t.fail(t.tidy(s))
	}
}

// rescrub cleans a draft's exchanges again. If any changes, or the draft must move, they
// are added afresh, since their address may have changed too.
func (t *Take) rescrub(s *scopeTake, d *draft, generation int64, mustMove bool) error {
	policy, name := t.folder.policy, t.folder.name(d.file)
	if d.pending {
		if err := t.save(s, d); err != nil {
			return err
		}
	}
	if !t.files.Has(name) {
		return nil // it could not be saved, as the take knows
	}
	exchanges, err := t.readDraft(d)
	if err != nil || len(exchanges) != len(d.items) {
		return err
	}
	for i, e := range exchanges {
		exchanges[i], _ = policy.Clean(e) // only decoding can fail, and e has been through it
		mustMove = mustMove || !exchanges[i].Equal(e)
		if reasons := alterations(policy, e.Response, exchanges[i].Response); reasons != nil {
			d.items[i].altered = reasons
		}
	}
	d.generation = generation
	if !mustMove {
		return nil
	}
	// The old file stays in the folder until the new one is there, in case of a kill.
	delete(s.drafts, d.address)
	delete(s.names, d.file)
	if s.first == name {
		s.first = ""
	}
	for _, old := range d.old {
		delete(s.copied, old.place)
	}
	for i, e := range exchanges {
		if !d.items[i].copied {
			err = errors.Join(err, t.addClean(exchange.Scope{Name: s.name, Round: d.round.name}, e, generation, d.items[i].altered))
		}
	}
	if !s.names[d.file] {
		err = errors.Join(err, t.files.Unstage(name))
	}
	s.untidy = true
	return err
}
