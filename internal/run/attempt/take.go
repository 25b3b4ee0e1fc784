package attempt

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// A take holds the fixtures that one run records.
//
// A step that the folder lacks is saved as it goes. For a step that it has, the
// new attempts and their cassettes are staged, and are published together with
// the rest of the take. It is safe for concurrent use.
type take struct {
	folder    *fixtures.Folder
	cassettes *store.Take
	run, was  fixtures.Run // what the folder is to remember, and what it did

	// These list the attempts of which the folder had a fixture, cassettes or effects, by the
	// step's name on disk.
	oldFixtures, oldTraffic, oldEffects map[string][]int

	remember func() error // saves the run, if the folder has none

	mu    sync.Mutex
	steps map[string]*step
	saved map[string]bool   // the documents, by name
	items map[string]string // as in [fixtures.Run]
	err   error
}

// A step is what a take holds for one step.
type step struct {
	last    int           // the highest attempt begun
	ended   bool          // no more attempts will follow
	failure *ledger.Error // of the last of them
	fake    bool          // the last fixture is made up
}

// newTake starts the fixtures' side of a session's take. It refuses a folder that
// holds another workflow.
func newTake(folder *fixtures.Folder, cassettes *store.Take, run fixtures.Run) (*take, error) {
	was, _ := folder.Run() // a damaged one is replaced
	if was.Version > 0 && was.Workflow != run.Workflow {
		return nil, ledger.Errorf(ledger.BadOption, "%s holds the fixtures of workflow %q; record %q into a folder of its own", folder.Dir(), was.Workflow, run.Workflow)
	}
	run.Version, run.Once = 1, true
	t := &take{folder: folder, cassettes: cassettes, run: run, was: was, steps: map[string]*step{}, saved: map[string]bool{}, items: map[string]string{}}
	maps.Copy(t.items, was.Items)
	t.remember = sync.OnceValue(func() error { return t.putRun(run) })
	ids, err := folder.List()
	traffic, trafficErr := folder.ListTraffic()
	effects, effectsErr := folder.ListEffects()
	t.oldFixtures, t.oldTraffic, t.oldEffects = byStep(ids), byStep(traffic), byStep(effects)
	err = errors.Join(err, trafficErr, effectsErr)
	if err == nil {
		err = cassettes.Begin() // a folder that cannot be written is better found before any call is paid for
	}
	if err != nil {
		return nil, ledger.Errorf(ledger.NotSaved, "cannot record into %s: %v", folder.Dir(), err)
	}
	return t, nil
}

func byStep(ids []fixtures.ID) map[string][]int {
	attempts := map[string][]int{}
	for _, id := range ids {
		attempts[id.Step] = append(attempts[id.Step], id.Attempt)
	}
	return attempts
}

// replaces reports whether the folder had anything of a step.
func (t *take) replaces(step string) bool {
	name := store.PortableName(step)
	return t.oldFixtures[name] != nil || t.oldTraffic[name] != nil || t.oldEffects[name] != nil
}

// begin announces an attempt, before any of its traffic.
func (t *take) begin(id fixtures.ID) error {
	if t.replaces(id.Step) {
		t.cassettes.ReplaceScope(id.Scope())
	}
	t.mu.Lock()
	if t.steps[id.Step] == nil {
		t.steps[id.Step] = &step{}
		delete(t.items, id.Step)
	}
	t.steps[id.Step].last, t.steps[id.Step].ended = id.Attempt, false
	t.mu.Unlock()
	return t.remember()
}

// end says that a step has made all its attempts, so that any more in the folder
// are left over from an older take.
func (t *take) end(step string, failure *ledger.Error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.steps[step]; s != nil {
		s.ended, s.failure = true, failure
	}
}

// add begins an attempt whose result is known already, and saves its fixture.
func (t *take) add(id fixtures.ID, fixture fixtures.Fixture) error {
	return cmp.Or(t.begin(id), t.save(id, fixture))
}

// save saves the fixture of an attempt that has begun.
func (t *take) save(id fixtures.ID, fixture fixtures.Fixture) error {
	t.mu.Lock()
	t.steps[id.Step].fake, t.saved[id.File()] = fixture.Fake, true
	t.mu.Unlock()
	same := func(content []byte) bool {
		old, err := t.folder.Read(id)
		if err != nil {
			return false
		}
		old.Ms, old.Facts = fixture.Ms, fixture.Facts // a call that only came at another time has not changed
		return bytes.Equal(scrub.BareBytes(jsonval.Indent(old)), scrub.BareBytes(content))
	}
	return t.cassettes.Put(store.Document{Name: id.File(), Content: jsonval.Indent(fixture), Replaces: t.replaces(id.Step), Same: same})
}

// saveEffects saves the effects of an attempt that has begun, if it had any.
func (t *take) saveEffects(id fixtures.ID, effects []fixtures.Effect) error {
	if len(effects) == 0 {
		return nil
	}
	t.mu.Lock()
	t.saved[id.EffectsFile()] = true
	t.mu.Unlock()
	return t.put(id.EffectsFile(), effects, t.replaces(id.Step))
}

// noteItem says which item a step is recorded for, if any.
func (t *take) noteItem(step, item string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if item != "" {
		t.items[step] = item
	}
}

// fail notes an error, which may be nil, for settle to return.
func (t *take) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = errors.Join(t.err, err)
}

// settle completes the take, once every attempt is over. It returns the steps
// whose take is worse than the folder's; a take with any must not be published.
// removeInside is called with the scope of each old attempt that goes.
func (t *take) settle(isLeftover func(step string) bool, removeInside func(exchange.Scope)) (worse []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err = t.err
	for _, name := range slices.Sorted(maps.Keys(t.steps)) {
		s := t.steps[name]
		if t.isWorse(name, s) {
			worse = append(worse, name)
		}
		if s.ended {
			err = errors.Join(err, t.removeOld(name, s.last, removeInside))
		}
	}
	changed := len(t.steps) > 0
	for _, old := range []map[string][]int{t.oldFixtures, t.oldTraffic, t.oldEffects} {
		for name := range old {
			if isLeftover(name) && t.isOwn(name) {
				changed = true
				delete(t.items, name)
				err = errors.Join(err, t.removeOld(name, 0, removeInside))
			}
		}
	}
	if !changed {
		return nil, err
	}
	return worse, errors.Join(err, t.updateRun())
}

// isOwn reports whether a step's files are known to be this workflow's recordings, and not
// files of the user's that are named like them.
func (t *take) isOwn(step string) bool {
	return t.was.Version > 0 && !slices.ContainsFunc(t.oldFixtures[step], func(n int) bool {
		_, err := t.folder.Read(fixtures.ID{Step: step, Attempt: n})
		return err != nil
	})
}

// removeOld removes what the folder has of a step and the take does not, given the number
// of the take's last attempt.
func (t *take) removeOld(step string, last int, removeInside func(exchange.Scope)) (err error) {
	onDisk := store.PortableName(step)
	var files []string
	for _, n := range t.oldFixtures[onDisk] {
		files = append(files, fixtures.ID{Step: step, Attempt: n}.File())
	}
	for _, n := range t.oldEffects[onDisk] {
		files = append(files, fixtures.ID{Step: step, Attempt: n}.EffectsFile())
	}
	for _, file := range files {
		if !t.saved[file] {
			err = errors.Join(err, t.cassettes.Remove(file))
		}
	}
	for _, n := range t.oldTraffic[onDisk] {
		if n > last {
			scope := exchange.Scope{Name: fixtures.ID{Step: step, Attempt: n}.Scope()}
			t.cassettes.ReplaceScope(scope.Name)
			removeInside(scope)
		}
	}
	return err
}

// isWorse reports whether a step failed or was faked where the folder has a real success, or
// met a passing failure where the folder has a lasting one. A code step has only its traffic
// and its tools to go by.
func (t *take) isWorse(step string, s *step) bool {
	if s.failure == nil && !s.fake {
		return false
	}
	name := store.PortableName(step)
	if attempts := t.oldFixtures[name]; attempts != nil {
		old, err := t.folder.Read(fixtures.ID{Step: step, Attempt: slices.Max(attempts)})
		if err != nil || old.Fake {
			return false
		}
		return old.Error == nil || s.failure != nil && fixtures.Transient(s.failure) && !fixtures.Transient(old.Error)
	}
	if attempts := t.oldTraffic[name]; attempts != nil {
		return endedWell(t.cassettes.Folder(), fixtures.ID{Step: step, Attempt: slices.Max(attempts)})
	}
	return false
}

// Written returns the files that the tools are known to write, as in [fixtures.Run].
func (r *Runner) Written() []string {
	if r.take == nil {
		return r.recordedRun.Written
	}
	return slices.Concat(r.recordedRun.Written, r.take.was.Written)
}

// NoteWritten sets the files that the recorded folder is to remember as written by tools.
func (r *Runner) NoteWritten(files []string) {
	if r.take != nil {
		r.take.run.Written = files
	}
}

// updateRun replaces what the folder remembers of its run. A take that changed nothing
// else leaves the old start, so that recording again makes no noise.
func (t *take) updateRun() error {
	run := t.run
	run.Items = t.items
	if t.was.Version > 0 && !t.cassettes.Changes(fixtures.RunFile) {
		run.Start = t.was.Start
	}
	return t.putRun(run)
}

func (t *take) putRun(run fixtures.Run) error { return t.put(fixtures.RunFile, run, false) }

// put saves a value as a document of the take.
func (t *take) put(name string, v any, replaces bool) error {
	same := func(content []byte) bool {
		current, _ := os.ReadFile(filepath.Join(t.folder.Dir(), name)) // what cannot be read differs
		return bytes.Equal(bytes.ReplaceAll(current, []byte("\r"), nil), content)
	}
	return t.cassettes.Put(store.Document{Name: name, Content: jsonval.Indent(v), Replaces: replaces, Same: same})
}
