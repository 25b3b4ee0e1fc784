package conversation

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// A missingError is the error for a path that holds no recording.
type missingError struct{ Path string }

func (e *missingError) Error() string {
	if _, err := os.Stat(filepath.Join(e.Path, "1")); err == nil {
		return fmt.Sprintf("%s holds several takes; name one, such as %s", e.Path, filepath.Join(e.Path, "1"))
	}
	return fmt.Sprintf("there is no recording at %s; name a folder of cassettes or fixtures, one such file, or a ledger", e.Path)
}

// Unwrap returns [fs.ErrNotExist].
func (e *missingError) Unwrap() error { return fs.ErrNotExist }

// Open reads a folder of cassettes or fixtures, one such file, or a ledger.
func Open(path string, policy *match.Policy) (*Recording, error) {
	r := &Recording{Name: path, policy: policy}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &missingError{path}
	case err != nil:
		return nil, err
	case info.IsDir():
		err = r.readFolder(path)
	case strings.HasSuffix(path, ".yaml") || strings.HasSuffix(path, ".yml"):
		err = r.readCassette(path)
	default:
		err = r.readJSON(path)
	}
	if err != nil {
		return nil, err
	}
	if len(r.Steps) == 0 && len(r.Graph) == 0 {
		return nil, &missingError{path}
	}
	return r, r.finish()
}

// FromLedger reads a run that has just ended, with the traffic that it recorded in dir.
func FromLedger(l *ledger.Ledger, dir string, policy *match.Policy) (*Recording, error) {
	r := &Recording{Name: dir, policy: policy}
	if err := r.readLedger(l, dir); err != nil {
		return nil, err
	}
	return r, r.finish()
}

func (r *Recording) readFolder(dir string) error {
	folder, err := r.openFixtures(dir)
	if err != nil {
		return err
	}
	ids, err := folder.List()
	if err != nil {
		return err
	}
	run, err := folder.Run()
	if err != nil {
		return err
	}
	if len(ids) == 0 && run.Version == 0 {
		return r.readCassettes(dir)
	}
	traffic, err := folder.ListTraffic()
	if err != nil {
		return err
	}
	r.Workflow, r.Graph = run.Workflow, run.Graph
	return r.readFixtures(folder, ids, traffic)
}

// readJSON reads a ledger, or else a fixture.
func (r *Recording) readJSON(path string) error {
	l, notLedger := ledger.Read(path)
	if notLedger == nil {
		dir := l.Recording
		if _, err := os.Stat(dir); err != nil && dir != "" && !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(path), dir)
		}
		return r.readLedger(l, dir)
	}
	folder, err := r.openFixtures(filepath.Dir(path))
	if err != nil {
		return err
	}
	ids, err := folder.List()
	if err != nil {
		return err
	}
	for _, id := range ids {
		if folder.Path(id) == filepath.Clean(path) {
			return r.readFixtures(folder, []fixtures.ID{id}, nil)
		}
	}
	return fmt.Errorf("%w (a fixture is named STEP.ATTEMPT.json, and another tool's recording needs `retake import`)", notLedger)
}

func (r *Recording) readCassettes(dir string) error {
	r.Kind = Cassettes
	folder, err := store.OpenFolder(dir, r.policy)
	if err != nil {
		return err
	}
	scopes, err := folder.Scopes()
	if err != nil {
		return err
	}
	for _, scope := range scopes {
		exchanges, err := readScope(folder, scope)
		if err != nil {
			return err
		}
		if len(exchanges) > 0 {
			r.Steps = append(r.Steps, &Step{ID: scope, Attempts: []*Attempt{{Number: 1, Exchanges: exchanges}}})
		}
	}
	return nil
}

func readScope(folder *store.Folder, scope string) ([]*Exchange, error) {
	entries, err := folder.Entries(scope)
	exchanges := make([]*Exchange, len(entries))
	for i, entry := range entries {
		exchanges[i] = &Exchange{File: entry.File, raw: entry.Exchange}
	}
	return exchanges, err
}

func (r *Recording) readCassette(path string) error {
	raw, err := store.ReadFile(path)
	attempt := &Attempt{Number: 1}
	for _, e := range raw {
		r.policy.Scrubber().LearnHeader(e.Request.Header)
		attempt.Exchanges = append(attempt.Exchanges, &Exchange{File: filepath.Base(path), raw: e})
	}
	r.Kind, r.Steps = Cassettes, []*Step{{Attempts: []*Attempt{attempt}}}
	return err
}

// finish scrubs and reads what was loaded. It comes last, so that a credential in
// one file's headers is known when any other file is scrubbed.
func (r *Recording) finish() error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, e := range r.Exchanges() {
		group.Go(func() error { return e.read(r.policy) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	r.Error = r.Error.Reworded(r.policy.Scrubber().Text)
	for _, s := range r.Steps {
		for _, a := range s.Attempts {
			if a.Input != nil {
				a.Input, _ = r.policy.Scrubber().Value(a.Input).(map[string]any)
			}
			a.Output, a.Error = r.policy.Scrubber().Value(a.Output), a.Error.Reworded(r.policy.Scrubber().Text)
			link(a.Exchanges)
			a.Ms = cmp.Or(a.Ms, pace(a.Exchanges))
		}
	}
	if r.Kind != Cassettes {
		r.arrange()
	}
	r.count()
	return nil
}

// openFixtures opens a folder of fixtures, and its cassettes as r.traffic.
func (r *Recording) openFixtures(dir string) (_ *fixtures.Folder, err error) {
	if r.traffic, err = store.OpenFolder(filepath.Join(dir, fixtures.CassettesDir), r.policy); err != nil {
		return nil, err
	}
	return fixtures.Open(dir, (*cassettes.Policy)(r.policy))
}
