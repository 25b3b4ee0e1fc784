package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/staging"
)

// A Take is what one run records into a folder.
//
// A request that the folder lacks is saved at once. A replacement is staged, and
// the old recording stands until [Take.Publish]. Failures alone never replace a
// success, fewer replies keep the old surplus, and the same replies again leave
// the file untouched. It is safe for concurrent use.
type Take struct {
	folder *Folder
	files  *staging.Area

	// gate is held for reading while a draft is saved, and for writing while all
	// drafts are worked on.
	gate      sync.RWMutex
	mu        sync.Mutex
	drafts    map[draftID]*draft
	documents map[string]*document
	whole     map[string]bool // scope folders that the take replaces outright
	sweeps    pacer
	swept     int64 // the scrubber's generation at the last sweep
	sweepSet  bool  // a sweep has been put off
	errs      []error
	ended     bool
	summary   Summary

	manifestMu    sync.Mutex
	manifest      Manifest
	manifestSaved int // the size of manifest when it was last saved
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
		folder: f, files: staging.New(f.root), drafts: map[draftID]*draft{}, documents: map[string]*document{}, whole: map[string]bool{},
		swept: f.policy.Scrubber().Generation(), manifest: Manifest{Routes: map[string]string{}},
	}
}

// Folder returns the folder that the take records into.
func (t *Take) Folder() *Folder { return t.folder }

// ReplaceScope makes the take's exchanges in a scope, even none, stand for all of
// that scope once published. Call it before adding them.
func (t *Take) ReplaceScope(scope string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.whole[t.folder.ScopeDir(scope)] = true
}

// Add cleans an exchange and saves it. Among equal requests it takes its place
// by its At. An error is also reported when the take ends.
func (t *Take) Add(scope exchange.Scope, e exchange.Exchange) error {
	return t.AddCaptured(scope, &match.Captured{Sent: e.Request}, e)
}

// AddCaptured is like [Take.Add], with request for that of e.
func (t *Take) AddCaptured(scope exchange.Scope, request *match.Captured, e exchange.Exchange) error {
	if err := t.add(scope, request, e); err != nil {
		return t.Lose(request.Sent, err)
	}
	t.Sweep()
	return nil
}

// Lose notes that the exchange for r could not be recorded, so that the take
// ends in an error, and returns that error.
func (t *Take) Lose(r exchange.Request, cause error) error {
	scrubber := t.folder.policy.Scrubber()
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

func (t *Take) add(scope exchange.Scope, request *match.Captured, sent exchange.Exchange) error {
	t.gate.RLock()
	defer t.gate.RUnlock()
	if t.ended {
		return errors.New("the recording has ended")
	}
	policy := t.folder.policy
	generation := policy.Scrubber().Generation()
	e, err := policy.CleanCaptured(request, sent)
	if err == nil && generation != policy.Scrubber().Generation() { // the reply may name a secret of the request
		generation = policy.Scrubber().Generation()
		e, err = policy.Clean(e)
	}
	if err != nil {
		return err
	}
	if err := t.rememberKeys(e.Request); err != nil {
		return err
	}
	d := t.draft(scope.Name, e.Request)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.insert(scope.Round, e, generation)
	d.noteOriginal(request.Sent, e.Request)
	return d.saveSoon()
}

// draft returns the draft for a clean request.
func (t *Take) draft(scope string, r exchange.Request) *draft {
	id := draftID{t.folder.ScopeDir(scope), t.folder.policy.Key(r)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.drafts[id] == nil {
		t.drafts[id] = &draft{draftID: id, take: t, whole: t.whole[id.dir]}
	}
	return t.drafts[id]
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
	drafts := slices.Collect(maps.Values(t.drafts))
	for _, d := range drafts {
		if d.pending {
			t.fail(d.save())
		}
	}
	if len(drafts) > 0 {
		t.fail(t.saveManifest(true))
	}
	publish = publish && t.err() == nil

	// Failures go to a take of their own, so that the rest can be published.
	aside, kept, failures := staging.New(t.folder.root), drafts[:0:0], drafts[:0:0]
	for _, d := range drafts {
		if t.summary.count(d); publish && d.state == failed {
			t.fail(d.moveTo(aside))
			failures = append(failures, d)
		} else {
			kept = append(kept, d)
		}
	}
	t.fail(errors.Join(t.supersede(t.files, kept), t.supersede(aside, failures), t.clearWhole(drafts)))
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
func (t *Take) supersede(files *staging.Area, drafts []*draft) error {
	replaced := Places{}
	for _, d := range drafts {
		for _, old := range d.old {
			if d.staged && !t.whole[d.dir] && old.File != d.file {
				replaced[old.File] = append(replaced[old.File], old.Index)
			}
		}
	}
	return t.folder.stageWithout(files, replaced)
}

// clearWhole stages the removal of what else the replaced scopes hold.
func (t *Take) clearWhole(drafts []*draft) error {
	written := map[string]bool{}
	for _, d := range drafts {
		written[d.file] = true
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

func (s *Summary) count(d *draft) {
	s.Exchanges += len(d.exchanges)
	for _, e := range d.exchanges {
		usage := provider.UsageOf(e.Response.ContentType(), e.Response.Body)
		s.InputTokens, s.OutputTokens = s.InputTokens+usage.Input, s.OutputTokens+usage.Output
	}
	switch d.state {
	case added:
		s.New++
	case replaced:
		s.Replaced++
	case unchanged:
		s.Unchanged++
	case failed:
		s.Failures = append(s.Failures, d.file)
	}
	if d.merged {
		s.Merged = append(s.Merged, d.file)
	} else if d.dir == "" && d.ambiguous() {
		s.Ambiguous = append(s.Ambiguous, d.file)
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
