package store

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// A Fixture is a document in a scope's folder: one call of a program's step or tool. It is
// published, or kept aside, with that scope.
type Fixture struct {
	Scope, File string
	Content     []byte
	// Same is as in [Document].
	Same func(content []byte) bool
	// Altered says why secrets were removed from a result that replay will give.
	Altered []string
	// Worsens says that it is a failure, and that the folder has a success for the same input.
	Worsens bool
}

type fixturePlace struct{ scope, file string }

// A fixture is a [Fixture] that a take holds.
type fixture struct {
	document
	fixturePlace
	altered    []string
	worsens    bool
	generation int64 // of the scrubber that last cleaned it
}

// PutFixture scrubs and saves a fixture. The take reports any error when it ends.
func (t *Take) PutFixture(f Fixture) {
	defer t.Sweep()
	t.gate.RLock()
	defer t.gate.RUnlock()
	if t.ended {
		return
	}
	held := &fixture{fixturePlace: fixturePlace{f.Scope, f.File}, altered: f.Altered, worsens: f.Worsens}
	held.Content, held.Same = f.Content, f.Same
	t.mu.Lock()
	t.fixtures[held.fixturePlace] = held
	t.mu.Unlock()
	t.saveFixture(held)
}

// saveFixture stages a fixture, and shows it in the folder if its scope replaces nothing so
// far. The caller holds the gate.
func (t *Take) saveFixture(f *fixture) {
	s := t.lockScope(f.scope)
	defer s.mu.Unlock()
	name := t.folder.name(path.Join(s.dir, f.file))
	if f.saved && f.Name != name { // its scope's name holds a secret
		t.failScope(s, t.files.Unstage(f.Name))
		f.saved = false
	}
	f.Name, f.Replaces, f.generation = name, s.held, t.folder.policy.Scrubber().Generation()
	s.fixtures[name] = true
	s.worsensFixture = s.worsensFixture || f.worsens
	t.failScope(s, t.saveDocument(&f.document))
	if !t.files.Has(name) || t.files.IsPlaced(name) {
		return
	}
	if _, err := os.Stat(filepath.Join(t.folder.root, name)); err == nil {
		s.replacesFixture = true
		t.failScope(s, t.hold(s))
	}
}

// DropFixture forgets a fixture that the take was given.
func (t *Take) DropFixture(scope, file string) {
	t.withScope(scope, func(s *scopeTake) {
		t.mu.Lock()
		delete(t.fixtures, fixturePlace{scope, file})
		t.mu.Unlock()
		t.failScope(s, t.files.Unstage(t.folder.name(path.Join(s.dir, file))))
	})
}

// RemoveFixture deletes one of the folder's fixtures when its scope is published.
func (t *Take) RemoveFixture(scope, file string) {
	t.withScope(scope, func(s *scopeTake) {
		name := t.folder.name(path.Join(s.dir, file))
		s.fixtures[name], s.replacesFixture = true, true
		t.failScope(s, errors.Join(t.hold(s), t.scrubInFolder(name), t.files.Stage(name, nil)))
	})
}

// ReplaceStep makes the take's exchanges in a step's scope, even none, stand for all that the
// folder has there.
func (t *Take) ReplaceStep(scope string) {
	t.withScope(scope, func(s *scopeTake) { s.isWhole = true })
}

func (t *Take) countFixtures() {
	t.summary.Fixtures = len(t.fixtures)
	for _, f := range t.fixtures {
		t.summary.noteAltered(f.Name, f.altered)
		if f.worsens {
			t.summary.Failures = append(t.summary.Failures, f.Name)
		}
	}
}

// Documents returns the names of the JSON files in a scope's folder. One that cannot be read has none.
func (f *Folder) Documents(scope string) []string {
	return slices.Clone(f.current(f.ScopeDir(scope)).documents)
}
