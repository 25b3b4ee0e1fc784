package conversation

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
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
	return open(path, policy, provider.NewReader())
}

// OpenOther opens a recording to set beside r. The two share the messages that both have.
func (r *Recording) OpenOther(path string) (*Recording, error) {
	return open(path, r.policy, r.requests)
}

func open(path string, policy *match.Policy, requests *provider.Reader) (*Recording, error) {
	return store.UntilClean(policy, func() (*Recording, error) {
		r := &Recording{Name: path, policy: policy, requests: requests}
		return r, r.read(path)
	})
}

// FromLedger reads a run that has just ended, with the traffic that it recorded in dir.
func FromLedger(l *ledger.Ledger, dir string, policy *match.Policy) (*Recording, error) {
	return store.UntilClean(policy, func() (*Recording, error) {
		r := &Recording{Name: dir, policy: policy, requests: provider.NewReader()}
		if err := r.readLedger(l, dir); err != nil {
			return nil, err
		}
		r.finish()
		return r, nil
	})
}

func (r *Recording) read(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &missingError{path}
	case err != nil:
		return err
	case info.IsDir():
		err = r.readFolder(path)
	case strings.HasSuffix(path, ".yaml") || strings.HasSuffix(path, ".yml"):
		err = r.readCassette(path)
	default:
		err = r.readJSON(path)
	}
	if err != nil {
		return err
	}
	if len(r.Steps) == 0 && len(r.Graph) == 0 {
		return &missingError{path}
	}
	r.finish()
	return nil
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
	if run.Version == 0 && (len(ids) == 0 || holdsCassettes(dir)) {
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

// holdsCassettes tells a program's folder, or one of its scopes, from a workflow's fixtures,
// which keep their cassettes in a sub-folder.
func holdsCassettes(dir string) bool {
	entries, _ := os.ReadDir(dir) // it has been listed before
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return store.IsManifest(entry.Name()) || store.IsNamedByDigest(entry.Name()) || entry.IsDir() && exchange.IsCall(entry.Name())
	})
}

func (r *Recording) readCassette(path string) error {
	if err := r.openTraffic(filepath.Dir(path)); err != nil {
		return err
	}
	exchanges, err := r.readFiles([]string{filepath.Base(path)})
	if err == nil && len(exchanges) == 0 {
		_, err = store.ReadFile(path) // which says why it is no cassette
	}
	r.Kind, r.Steps = Cassettes, []*Step{{Attempts: []*Attempt{{Number: 1, Exchanges: exchanges}}}}
	return err
}

func (r *Recording) openTraffic(dir string) (err error) {
	if r.traffic, err = store.OpenFolder(dir, r.policy); err == nil {
		r.reader = r.traffic.Reader()
	}
	return err
}

// readTraffic reads the exchanges of one scope.
func (r *Recording) readTraffic(scope string) ([]*Exchange, error) {
	files, err := r.traffic.Files(scope)
	if err != nil {
		return nil, err
	}
	return r.readFiles(files)
}

// openFixtures opens a folder of fixtures, and its cassettes as r.traffic.
func (r *Recording) openFixtures(dir string) (*fixtures.Folder, error) {
	if err := r.openTraffic(filepath.Join(dir, fixtures.CassettesDir)); err != nil {
		return nil, err
	}
	return fixtures.Open(dir, (*cassettes.Policy)(r.policy))
}

// Forget frees what is kept only to read a scope's files quickly. No other scope needs it.
func (r *Recording) Forget() {
	if r.reader != nil {
		r.reader.Forget()
	}
}

// finish works out what depends on more than one file.
func (r *Recording) finish() {
	r.Forget()
	r.Error = r.Error.Reworded(r.policy.Scrubber().Text)
	for _, s := range r.Steps {
		s.scrub(r.policy.Scrubber())
		for _, a := range s.Attempts {
			exchanges := a.Exchanges
			if r.Kind == Cassettes {
				exchanges = s.Exchanges() // a conversation may go on from one step to the next
			}
			link(exchanges)
			a.Ms = cmp.Or(a.Ms, pace(exchanges))
		}
		s.paceCalls()
	}
	if r.Kind != Cassettes {
		r.arrange()
	}
	r.sumUsage()
}

// scrub cleans what came from fixtures and ledgers.
func (s *Step) scrub(scrubber *scrub.Scrubber) {
	for _, a := range s.Attempts {
		if a.Input != nil {
			a.Input, _ = scrubber.Value(a.Input).(map[string]any)
		}
		a.Output, a.Error = scrubber.Value(a.Output), a.Error.Reworded(scrubber.Text)
		for _, call := range a.Calls {
			call.scrub(scrubber)
		}
	}
	for _, call := range s.Calls {
		call.scrub(scrubber)
	}
}
