package store

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// A scopeTake is the part of a take that belongs to one scope.
type scopeTake struct {
	name, dir string
	*bundle

	drafts     map[match.Address]*draft
	names      map[string]bool // of the drafts' files
	shown      map[string]bool // the pieces that have been placed
	first      string          // the first cassette that was placed, as staging knows it
	replayed   map[place]bool  // what the run was served from this very scope
	copied     map[place]bool  // those of them that a draft holds
	superseded map[string]bool // the old files whose removal is staged in case of a kill
	isWhole    bool            // it stands for all that its folder had
	untidy     bool            // it may have staged pieces that nothing names
}

// A bundle is a scope with the scopes of its steps. They are published together.
type bundle struct {
	mu      sync.Mutex // guards its members too
	members []*scopeTake
	verdict verdict
	held    bool // its files are kept out of the folder
	rounds  map[string]round

	fixtures        map[string]bool // the names of those that are staged
	replacesFixture bool
	worsensFixture  bool // a tool failed, where the folder has its result
}

// round returns the round of a name. One that is new began at the given time.
func (b *bundle) round(name string, at time.Time) round {
	if _, isKnown := b.rounds[name]; !isKnown {
		b.rounds[name] = round{name, at}
	}
	return b.rounds[name]
}

// A verdict is what is known of a scope, apart from how the whole run went.
type verdict int

const (
	unknown     verdict = iota
	testPassed          // it is published, and replaces all that the scope had
	partPassed          // it is published, and what it did not ask for stays
	testFailed          // it replaces nothing
	pinned              // it replaces only requests that have no success
	followsTake         // it replaces all that the scope had if the take is published, and is else kept aside
	incomplete          // some of it could not be saved
)

func (s *scopeTake) replacesAll() bool {
	return s.verdict == testPassed || s.verdict == followsTake || s.isWhole
}

// lockScope returns the part of the take for a scope, locked. The caller holds the gate.
func (t *Take) lockScope(name string) *scopeTake {
	dir := t.view.ScopeDir(name)
	t.mu.Lock()
	s := t.scopes[dir]
	t.mu.Unlock()
	if s != nil {
		s.mu.Lock()
		return s
	}

	var own *bundle
	if outer, _, isStep := exchange.CutStep(name); isStep {
		own = t.lockScope(outer).bundle
	} else {
		own = &bundle{rounds: map[string]round{}, fixtures: map[string]bool{}}
		own.mu.Lock()
	}
	t.mu.Lock()
	s = t.scopes[dir]
	if s == nil {
		s = &scopeTake{
			name: name, dir: dir, bundle: own, drafts: map[match.Address]*draft{},
			names: map[string]bool{}, shown: map[string]bool{}, replayed: map[place]bool{}, copied: map[place]bool{}, superseded: map[string]bool{},
		}
		t.scopes[dir], own.members = s, append(own.members, s)
	}
	t.mu.Unlock()
	if s.bundle != own { // another request has added the scope meanwhile
		own.mu.Unlock()
		s.mu.Lock()
	}
	return s
}

// withScope calls f while nothing else works on a scope.
func (t *Take) withScope(name string, f func(*scopeTake)) {
	t.gate.RLock()
	defer t.gate.RUnlock()
	s := t.lockScope(name)
	defer s.mu.Unlock()
	f(s)
}

// ReplaceScope makes the take's exchanges in a scope, even none, stand for all of that
// scope, if the take is published. Call it before adding them.
func (t *Take) ReplaceScope(scope string) { t.setVerdict(scope, followsTake) }

// SetVerdict says how the test ended that a scope belongs to. If it passed, the scope is
// published however the rest of the run goes, and what the test no longer asks for is
// removed. If it failed, nothing of the scope is replaced. The last verdict counts.
func (t *Take) SetVerdict(scope string, passed bool) {
	if passed {
		t.setVerdict(scope, testPassed)
	} else {
		t.setVerdict(scope, testFailed)
	}
}

// SetPartPassed is like [Take.SetVerdict] for a scope that passed, but of which only a part may have run.
func (t *Take) SetPartPassed(scope string) { t.setVerdict(scope, partPassed) }

// SetPinned is like [Take.SetVerdict] for set-up that passed, but whose replies other tests
// depend on. Only its failures may be replaced.
func (t *Take) SetPinned(scope string) { t.setVerdict(scope, pinned) }

func (t *Take) setVerdict(scope string, v verdict) {
	t.withScope(scope, func(s *scopeTake) {
		if s.verdict != incomplete {
			s.verdict = v
		}
		s.held = s.held || v == followsTake
	})
}

// Keep notes that the run was served an entry of the same folder and scope, which
// therefore stays as it is.
func (t *Take) Keep(scope string, e Entry) {
	t.withScope(scope, func(s *scopeTake) { s.replayed[place{e.File, e.Index}] = true })
}

// stagePieces stages those pieces that the take lacks. With show, it also places them, for
// a cassette that is about to be placed.
func (t *Take) stagePieces(s *scopeTake, pieces []piece, show bool) error {
	for _, p := range pieces {
		name := t.folder.name(path.Join(s.dir, p.name))
		if !t.files.Has(name) {
			if err := t.files.Stage(name, p.content); err != nil {
				return err
			}
		}
		if show && !s.held && !s.shown[p.name] {
			t.files.Place(name) // if the folder has it, it is the same
			s.shown[p.name] = true
		}
	}
	return nil
}

// tidy drops the pieces of a scope that nothing names any more.
func (t *Take) tidy(s *scopeTake) error {
	clear(s.shown)
	s.untidy = false
	return t.files.Collect(t.folder.name(s.dir))
}

// saveSoon saves a draft now. Each save rewrites its file, so those of a request that is
// repeated very often are put off for a moment and done together.
func (t *Take) saveSoon(s *scopeTake, d *draft) error {
	const often, mostPending = 16, 8 << 20
	if d.saveCount < often || d.saves.due() || d.unsavedSize() > mostPending {
		return t.save(s, d)
	}
	if d.pending {
		return nil
	}
	d.pending = true
	time.AfterFunc(time.Until(d.saves.next), func() {
		t.gate.RLock()
		defer t.gate.RUnlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		if d.pending && !t.ended {
			t.failScope(s, t.save(s, d))
		}
	})
	return nil
}

// save stages a draft, and shows it in the folder if its scope replaces nothing so far.
func (t *Take) save(s *scopeTake, d *draft) error {
	name := t.folder.name(d.file)
	if err := d.save(t.files, name); err != nil {
		return err
	}
	if s.held || len(d.old) > 0 {
		return nil
	}
	if !t.files.Place(name) { // another recorder got there first, or a damaged file is there
		return t.hold(s)
	}
	s.first = cmp.Or(s.first, name)
	return nil
}

// isOvertaken reports whether another recorder has published over what a scope has placed.
// More files of this take would then be mixed into that one.
func (t *Take) isOvertaken(s *scopeTake) bool {
	return !s.held && s.first != "" && !t.files.IsPlaced(s.first)
}

// hold takes the files of a scope's bundle out of the folder again, now that it replaces something.
func (t *Take) hold(s *scopeTake) error {
	if s.held {
		return nil
	}
	s.held = true
	names := slices.Collect(maps.Keys(s.fixtures))
	for _, member := range s.members {
		for _, d := range member.drafts {
			names = append(names, t.folder.name(d.file))
		}
	}
	err := t.files.Withdraw(names...)
	for _, member := range s.members {
		err = errors.Join(err, t.tidy(member))
	}
	return err
}
