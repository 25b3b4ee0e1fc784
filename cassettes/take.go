package cassettes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/internal/provider"
	"github.com/retake/retake/internal/take"
)

// A Take is what one run records into a folder.
//
// A request that the folder lacks is saved at once. A replacement is staged, and
// the old recording stands until [Take.Publish]. Failures alone never replace a
// success, fewer replies keep the old surplus, and the same replies again leave
// the file untouched. It is safe for concurrent use.
type Take struct {
	folder *Folder
	files  *take.Take

	// gate is held for reading while a tape is saved, and for writing while all
	// tapes are worked on.
	gate     sync.RWMutex
	mu       sync.Mutex
	tapes    map[tapeID]*tape
	whole    map[string]bool // scope folders that the take replaces outright
	sweeps   pacer
	swept    int64 // the scrubber's generation at the last sweep
	sweepSet bool  // a sweep has been put off
	errs     []error
	ended    bool
	summary  Summary

	memoMu    sync.Mutex
	memo      Memo
	memoSaved int // the size of memo when it was last saved
}

// A Summary says what a take did. Files are slash-separated paths in the folder.
type Summary struct {
	// Exchanges counts what was added to the take.
	Exchanges int
	// InputTokens and OutputTokens add up what the replies say they used.
	InputTokens, OutputTokens int
	// New, Replaced and Unchanged count distinct requests.
	New, Replaced, Unchanged int
	// KeptAside counts the changes that wait for `retake accept`.
	KeptAside int
	// Failures lists the files whose success was not replaced by failures.
	Failures []string
	// Ambiguous lists the files in which equal requests, outside any scope, got
	// different replies.
	Ambiguous []string
	// Merged lists the files whose requests differed only in their secrets.
	Merged []string
}

// NewTake starts a take. It touches the disk only once it has something to save.
func (f *Folder) NewTake() *Take {
	return &Take{
		folder: f, files: take.New(f.root), tapes: map[tapeID]*tape{}, whole: map[string]bool{},
		swept: f.policy.scrubber.Generation(), memo: Memo{Routes: map[string]string{}},
	}
}

// Folder returns the folder that the take records into.
func (t *Take) Folder() *Folder { return t.folder }

// Files returns the changes that are published with the take, to which the
// workflow driver adds its fixtures.
func (t *Take) Files() *take.Take { return t.files }

// ReplaceScope makes the take's exchanges in a scope, even none, stand for all of
// that scope once published. Call it before adding them.
func (t *Take) ReplaceScope(scope string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.whole[t.folder.ScopeDir(scope)] = true
}

// Add cleans an exchange and saves it. Among equal requests it takes its place
// by its At. An error is also reported when the take ends.
func (t *Take) Add(scope Scope, e Exchange) error {
	err := t.add(scope, e)
	if err != nil {
		return t.Lose(e.Request, err)
	}
	t.sweepSoon()
	return nil
}

// Lose notes that the exchange for r could not be recorded, so that the take
// ends in an error, and returns that error.
func (t *Take) Lose(r Request, cause error) error {
	scrubber := t.folder.policy.scrubber
	err := fmt.Errorf("%s %s was not saved in %s: %w", r.Method, scrubber.URL(r.URL), t.folder.Path(""), cause)
	t.fail(err)
	return err
}

func (t *Take) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.errs = append(t.errs, err)
	}
}

func (t *Take) add(scope Scope, sent Exchange) error {
	t.gate.RLock()
	defer t.gate.RUnlock()
	if t.ended {
		return errors.New("the recording has ended")
	}
	policy := t.folder.policy
	generation := policy.scrubber.Generation()
	e, err := policy.Clean(sent)
	if err == nil && generation != policy.scrubber.Generation() { // the reply may name a secret of the request
		generation = policy.scrubber.Generation()
		e, err = policy.Clean(e)
	}
	if err != nil {
		return err
	}
	if err := t.rememberKeys(e.Request); err != nil {
		return err
	}
	tp := t.tape(scope.Name, e.Request)
	tp.mu.Lock()
	defer tp.mu.Unlock()
	tp.insert(scope.Round, e, generation)
	tp.noteOriginal(sent.Request, e.Request)
	return tp.saveSoon()
}

// tape returns the tape for a clean request.
func (t *Take) tape(scope string, r Request) *tape {
	id := tapeID{t.folder.ScopeDir(scope), t.folder.policy.Key(r)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tapes[id] == nil {
		t.tapes[id] = &tape{tapeID: id, take: t, whole: t.whole[id.dir]}
	}
	return t.tapes[id]
}

// Publish ends the take and puts its replacements in place, all together. If any
// exchange could not be saved, it keeps them aside instead.
func (t *Take) Publish() (Summary, error) { return t.end(true) }

// Close ends the take and keeps its replacements aside for `retake accept`.
// After [Take.Publish] it does nothing.
func (t *Take) Close() (Summary, error) { return t.end(false) }

func (t *Take) end(publish bool) (Summary, error) {
	t.gate.Lock()
	defer t.gate.Unlock()
	if t.ended {
		return t.summary, nil
	}
	t.ended = true
	t.sweep()
	tapes := slices.Collect(maps.Values(t.tapes))
	for _, tp := range tapes {
		if tp.pending {
			t.fail(tp.save())
		}
	}
	if len(tapes) > 0 {
		t.fail(t.saveMemo(true))
	}
	publish = publish && t.err() == nil

	// Failures go to a take of their own, so that the rest can be published.
	aside, kept, failures := take.New(t.folder.root), tapes[:0:0], tapes[:0:0]
	for _, tp := range tapes {
		if t.summary.count(tp); publish && tp.state == failed {
			t.fail(tp.moveTo(aside))
			failures = append(failures, tp)
		} else {
			kept = append(kept, tp)
		}
	}
	t.fail(errors.Join(t.supersede(t.files, kept), t.supersede(aside, failures), t.clearWhole(tapes)))
	t.summary.sort()
	t.summary.KeptAside = t.files.Staged() + aside.Staged()
	if publish && t.err() == nil {
		staged := t.files.Staged()
		if t.fail(t.files.Publish()); t.err() == nil {
			t.summary.KeptAside -= staged
		}
	}
	t.fail(errors.Join(t.files.Close(), aside.Close()))
	return t.summary, t.err()
}

// err returns the take's first error, and says how many follow.
func (t *Take) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch len(t.errs) {
	case 0:
		return nil
	case 1:
		return t.errs[0]
	}
	return fmt.Errorf("%w (and %d more like it)", t.errs[0], len(t.errs)-1)
}

// supersede takes replaced exchanges out of the other files that held them.
func (t *Take) supersede(files *take.Take, tapes []*tape) error {
	replaced := Places{}
	for _, tp := range tapes {
		for _, old := range tp.old {
			if tp.staged && !t.whole[tp.dir] && old.File != tp.file {
				replaced[old.File] = append(replaced[old.File], old.Index)
			}
		}
	}
	return t.folder.stageWithout(files, replaced)
}

// clearWhole stages the removal of what else the replaced scopes hold.
func (t *Take) clearWhole(tapes []*tape) error {
	written := map[string]bool{}
	for _, tp := range tapes {
		written[tp.file] = true
	}
	stale := Places{}
	for dir := range t.whole {
		files, err := t.folder.files(dir)
		if err != nil {
			return err
		}
		for _, file := range files {
			if !written[file] {
				stale[file] = nil
			}
		}
	}
	return t.folder.stageWithout(t.files, stale)
}

func (s *Summary) count(tp *tape) {
	s.Exchanges += len(tp.exchanges)
	for _, e := range tp.exchanges {
		usage := provider.UsageOf(e.Response.ContentType(), e.Response.Body)
		s.InputTokens, s.OutputTokens = s.InputTokens+usage.Input, s.OutputTokens+usage.Output
	}
	switch tp.state {
	case added:
		s.New++
	case replaced:
		s.Replaced++
	case unchanged:
		s.Unchanged++
	case failed:
		s.Failures = append(s.Failures, tp.file)
	}
	if tp.merged {
		s.Merged = append(s.Merged, tp.file)
	} else if tp.dir == "" && tp.ambiguous() {
		s.Ambiguous = append(s.Ambiguous, tp.file)
	}
}

func (s *Summary) sort() {
	slices.Sort(s.Failures)
	slices.Sort(s.Merged)
	slices.Sort(s.Ambiguous)
}

// A pacer spaces out work that grows with the take, so that it takes a bounded
// share of the run however often it is called for.
type pacer struct{ next time.Time }

func (p *pacer) due() bool { return !time.Now().Before(p.next) }

func (p *pacer) spent(start time.Time) { p.next = time.Now().Add(10 * time.Since(start)) }
