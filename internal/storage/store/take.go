package store

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"path"
	"sync"
	"time"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/staging"
)

// A Take is what one run records into a folder. It is safe for concurrent use.
//
// Each scope of it is published whole or not at all. While a scope replaces nothing, its
// files appear in the folder as they are made. From its first replacement on, all of them
// wait for the take to end; judge.go says what happens then.
type Take struct {
	folder *Folder
	view   *Folder // the same folder, as it was before the take
	files  *staging.Area
	// Command is a digest of the command line that is being recorded. Empty stands for
	// whatever recorded the folder before. Set it before anything is added.
	Command string

	// gate is held for reading while a draft is saved, and for writing while all
	// drafts are worked on.
	gate      sync.RWMutex
	mu        sync.Mutex
	scopes    map[string]*scopeTake // by folder
	documents map[string]*document
	importing bool
	sweeps    pacer
	swept     int64 // the scrubber's generation at the last sweep
	sweepSet  bool  // a sweep has been put off
	errs      []error
	ended     bool
	summary   Summary

	manifestMu    sync.Mutex
	manifest      Manifest
	manifestSaved string // manifest, as JSON, when it was last saved
}

// A scopeTake is the part of a take that belongs to one scope.
type scopeTake struct {
	name, dir string

	mu       sync.Mutex
	drafts   map[match.Address]*draft
	names    map[string]bool // of the drafts' files
	shown    map[string]bool // the pieces that have been placed
	replayed map[place]bool  // what the run was served from this very scope
	copied   map[place]bool  // those of them that a draft holds
	verdict  verdict
	held     bool // its files are kept out of the folder
	untidy   bool // it may have staged pieces that nothing names
}

// NewTake starts a take. It touches the disk only once it has something to save.
func (f *Folder) NewTake() *Take {
	return &Take{
		folder: f, view: f.Sub(""), files: staging.New(f.root), scopes: map[string]*scopeTake{}, documents: map[string]*document{},
		swept: f.policy.Scrubber().Generation(), manifest: Manifest{Routes: map[string]string{}},
	}
}

// Folder returns the folder that the take records into.
func (t *Take) Folder() *Folder { return t.folder }

// lockScope returns the part of the take for a scope, locked.
func (t *Take) lockScope(name string) *scopeTake {
	dir := t.view.ScopeDir(name)
	t.mu.Lock()
	s := t.scopes[dir]
	if s == nil {
		s = &scopeTake{name: name, dir: dir, drafts: map[match.Address]*draft{}, names: map[string]bool{}, shown: map[string]bool{}, replayed: map[place]bool{}, copied: map[place]bool{}}
		t.scopes[dir] = s
	}
	t.mu.Unlock()
	s.mu.Lock()
	return s
}

// ReplaceScope makes the take's exchanges in a scope, even none, stand for all of that
// scope, if the take is published. Call it before adding them.
func (t *Take) ReplaceScope(scope string) {
	s := t.lockScope(scope)
	defer s.mu.Unlock()
	s.verdict, s.held = followsTake, true
}

// SetVerdict says how the test ended that a scope belongs to. If it passed, the scope is
// published however the rest of the run goes, and what the test no longer asks for is
// removed. If it failed, nothing of the scope is replaced.
func (t *Take) SetVerdict(scope string, passed bool) {
	s := t.lockScope(scope)
	defer s.mu.Unlock()
	if s.verdict != incomplete {
		s.verdict = map[bool]verdict{false: testFailed, true: testPassed}[passed]
	}
}

// Keep notes that the run was served an entry of the same folder and scope, which
// therefore stays as it is.
func (t *Take) Keep(scope string, e Entry) {
	s := t.lockScope(scope)
	defer s.mu.Unlock()
	s.replayed[place{e.File, e.Index}] = true
}

// Add cleans an exchange and saves it. Among equal requests it takes its place
// by its At. An error is also reported when the take ends.
func (t *Take) Add(scope exchange.Scope, e exchange.Exchange) error {
	return t.AddCaptured(scope, &match.Captured{Sent: e.Request}, e)
}

// AddCaptured is like [Take.Add], with request for that of e.
func (t *Take) AddCaptured(scope exchange.Scope, request *match.Captured, e exchange.Exchange) error {
	if err := t.add(scope, request, e); err != nil {
		return t.Lose(scope.Name, request.Sent, err)
	}
	t.Sweep()
	return nil
}

// Lose notes that the exchange for r could not be recorded, so that its scope replaces
// nothing and the take ends in an error, and returns that error.
func (t *Take) Lose(scope string, r exchange.Request, cause error) error {
	s := t.lockScope(scope)
	s.verdict = incomplete
	s.mu.Unlock()
	err := fmt.Errorf("%s %s was not saved in %s: %w", r.Method, t.folder.policy.Scrubber().URL(r.URL), t.folder.Path(""), cause)
	t.fail(err)
	return err
}

func (t *Take) fail(err error) {
	if err == nil {
		return
	}
	t.files.MarkIncomplete()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.errs = append(t.errs, err)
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

func (t *Take) add(scope exchange.Scope, request *match.Captured, sent exchange.Exchange) error {
	t.gate.RLock()
	defer t.gate.RUnlock()
	if t.ended {
		return errors.New("the recording has ended")
	}
	policy := t.folder.policy
	var e exchange.Exchange
	generation := int64(-1)
	for generation != policy.Scrubber().Generation() { // so that it is known what e is clean of
		generation = policy.Scrubber().Generation()
		var err error
		if e, err = policy.CleanCaptured(request, sent); err != nil {
			return err
		}
	}
	if err := t.rememberKeys(request.Sent); err != nil {
		return err
	}
	e.Run = match.Mentioned(e.Run, e.At, []byte(e.Request.URL), e.Request.Body)
	return t.addClean(scope, e, generation, alterations(policy, sent.Response, e.Response))
}

// alterations says why a reply was stored with another body than it had.
func alterations(policy *match.Policy, sent, clean exchange.Response) []string {
	if bytes.Equal(sent.Body, clean.Body) {
		return nil
	}
	_, decoded, _ := httpbody.Decode(sent.Header, sent.Body, policy.MaxBody()) // as much as cleaning saw
	if bytes.Equal(decoded, clean.Body) {
		return nil
	}
	if reasons := policy.Scrubber().Reasons(clean.Body); reasons != nil {
		return reasons
	}
	return []string{"a known secret"}
}

var hashSeed = maphash.MakeSeed()

// encode returns the item for a clean exchange, and the pieces that it names.
func encode(e exchange.Exchange) (item, []piece, error) {
	text, pieces, err := marshalInteraction(e)
	return item{
		outcome: outcomeOf(e), text: text, size: int64(len(text)), checksum: addressDecides(e.Request),
		request: maphash.String(hashSeed, fmt.Sprint(e.Request.URL, e.Request.Header)) ^ maphash.Bytes(hashSeed, e.Request.Body),
		body:    maphash.Bytes(hashSeed, e.Response.Body),
		usage:   provider.UsageOf(e.Response.ContentType(), e.Response.Body),
	}, pieces, err
}

// addClean stages a clean exchange. The caller holds the gate.
func (t *Take) addClean(scope exchange.Scope, e exchange.Exchange, generation int64, altered []string) error {
	request := t.folder.policy.Prepare(e)
	address := request.Address()
	it, pieces, err := encode(e)
	if err != nil {
		return err
	}
	it.altered = altered

	s := t.lockScope(scope.Name)
	defer s.mu.Unlock()
	d := s.drafts[address]
	if d == nil {
		if d, err = t.newDraft(s, request, address, scope.Round); err != nil {
			return err
		}
	}
	s.untidy = d.insert(scope.Round, it, generation) || s.untidy
	if d.conflicts() {
		if err := t.hold(s); err != nil {
			return err
		}
	}
	if err := t.stagePieces(s, pieces, len(d.old) == 0); err != nil {
		return err
	}
	return t.saveSoon(s, d)
}

func (t *Take) stagePieces(s *scopeTake, pieces []piece, show bool) error {
	for _, p := range pieces {
		name := t.folder.name(path.Join(s.dir, p.name))
		if !t.files.Has(name) {
			if err := t.files.Stage(name, p.content); err != nil {
				return err
			}
			s.shown[p.name] = false
		}
		if show && !s.held && !s.shown[p.name] {
			t.files.Place(name) // if the folder has it, it is the same
			s.shown[p.name] = true
		}
	}
	return nil
}

// saveSoon saves a draft now. Each save rewrites its file, so those of a request that is
// repeated very often are put off for a moment and done together.
func (t *Take) saveSoon(s *scopeTake, d *draft) error {
	const often, mostPending = 16, 8 << 20
	waiting := 0
	for _, it := range d.items {
		waiting += len(it.text)
	}
	if len(d.items) <= often || d.saves.due() || waiting > mostPending {
		return t.save(s, d)
	}
	if !d.pending {
		d.pending = true
		time.AfterFunc(time.Until(d.saves.next), func() {
			t.gate.RLock()
			defer t.gate.RUnlock()
			s.mu.Lock()
			defer s.mu.Unlock()
			if d.pending && !t.ended {
				t.fail(t.save(s, d))
			}
		})
	}
	return nil
}

// save stages a draft, and shows it in the folder if its scope replaces nothing so far.
func (t *Take) save(s *scopeTake, d *draft) error {
	name := t.folder.name(d.file)
	if err := d.save(t.files, name); err != nil || s.held || len(d.old) > 0 || t.files.Place(name) {
		return err
	}
	// Another recorder got there first, or a damaged file is there.
	return t.hold(s)
}

// hold takes a scope's files out of the folder again, now that it replaces something.
func (t *Take) hold(s *scopeTake) error {
	if s.held {
		return nil
	}
	s.held = true
	var names []string
	for _, d := range s.drafts {
		names = append(names, t.folder.name(d.file))
	}
	return errors.Join(t.files.Withdraw(names...), t.files.Collect(t.folder.name(s.dir)))
}
