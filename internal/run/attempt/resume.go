package attempt

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// openKeptAside opens the takes that the runs with those ids left aside in a folder, the
// newest first. Each holds only what differs from the folder.
func (r *Runner) openKeptAside(folder *fixtures.Folder, runs []string) (takes []*fixtures.Folder, _ error) {
	for _, run := range slices.Backward(runs) {
		for _, dir := range staging.KeptFiles(folder.Dir(), run) {
			take, err := fixtures.Open(dir, (*cassettes.Policy)(r.session.Policy()))
			if err != nil {
				return nil, err
			}
			takes = append(takes, take)
		}
	}
	return takes, nil
}

// Inherit adds to the take what an earlier run recorded for a step that this run reuses.
// If that fails, the take is not published.
func (r *Runner) Inherit(step string, result *ledger.Step) {
	if r.take == nil || result.Source == "" || result.Source == ledger.Supplied {
		return
	}
	var err error
	switch i := slices.IndexFunc(r.earlier, func(f *fixtures.Folder) bool { return holds(f, step, result.Attempt) }); {
	case i >= 0:
		run, _ := r.earlier[i].Run() // with none, the folder's is the same
		for n := 1; n <= result.Attempt; n++ {
			err = errors.Join(err, r.inheritAttempt(r.earlier[i], fixtures.ID{Step: step, Attempt: n}))
		}
		r.take.noteItem(step, cmp.Or(run.Items[step], r.take.was.Items[step]))
	case r.lacksResult(step, result): // that take was discarded, and only the ledger is left
		err = r.take.add(fixtures.ID{Step: step, Attempt: 1}, fixtures.Fixture{Input: result.Input, Output: result.Output})
	default:
		return
	}
	r.take.end(step, result.Error)
	r.take.fail(err)
}

// holds reports whether a take has anything of a step's attempts.
func holds(take *fixtures.Folder, step string, attempts int) bool {
	for n := range attempts {
		id := fixtures.ID{Step: step, Attempt: n + 1}
		if has(take, id.File()) || has(take, id.EffectsFile()) || has(take, fixtures.CassettesDir, id.Scope()) {
			return true
		}
	}
	return false
}

// has reports whether a folder has a file or a folder at that path.
func has(f *fixtures.Folder, name ...string) bool {
	_, err := os.Stat(filepath.Join(f.Dir(), filepath.Join(name...)))
	return err == nil
}

// inheritAttempt copies an attempt to the take. Each part comes from the earlier take if that
// has it, and otherwise from the folder.
func (r *Runner) inheritAttempt(earlier *fixtures.Folder, id fixtures.ID) error {
	source := func(name ...string) *fixtures.Folder {
		if has(earlier, name...) {
			return earlier
		}
		return r.take.folder
	}
	if err := r.take.begin(id); err != nil {
		return err
	}
	if from := source(id.File()); has(from, id.File()) {
		f, err := from.Read(id)
		if err != nil {
			return err
		}
		if err := r.take.save(id, *f); err != nil {
			return err
		}
	}
	effects, effectsErr := source(id.EffectsFile()).Effects(id)
	traffic, err := store.OpenFolder(source(fixtures.CassettesDir, id.Scope()).Dir(), r.session.Policy())
	if err := cmp.Or(err, effectsErr, r.take.saveEffects(id, effects)); err != nil {
		return err
	}
	return r.copyTraffic(traffic.Sub(fixtures.CassettesDir), id, id)
}

// lacksResult reports whether a step was called with success, and the folder's fixtures
// end otherwise.
func (r *Runner) lacksResult(step string, result *ledger.Step) bool {
	if result.Source != ledger.Live || result.Input == nil || result.Error != nil {
		return false
	}
	text := func(v any) string { return bareText(r.session.Scrubber().Value(v)) }
	f, err := r.take.folder.Read(fixtures.ID{Step: step, Attempt: result.Attempt})
	return err != nil || f.Error != nil || text(f.Output) != text(result.Output)
}
