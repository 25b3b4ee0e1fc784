package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/transcript"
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

	// working bounds the bytes being cleaned and encoded at once, since each takes several
	// times its size while that lasts.
	working *semaphore.Weighted

	// gate is held for reading while a draft is saved, and for writing while all
	// drafts are worked on.
	gate      sync.RWMutex
	mu        sync.Mutex
	scopes    map[string]*scopeTake // by folder
	documents map[string]*document
	fixtures  map[fixturePlace]*fixture
	importing bool
	sweeps    pacer
	swept     int64 // the scrubber's generation at the last sweep
	sweepSet  bool  // a sweep has been put off
	firstErr  error
	errCount  int
	ended     bool
	summary   Summary

	manifestMu    sync.Mutex
	manifest      Manifest
	manifestSaved string // manifest, as JSON, when it was last saved
}

const mostWorking = 2500 << 10

// NewTake starts a take. It touches the disk only once it has something to save.
func (f *Folder) NewTake() *Take {
	return &Take{
		folder: f, view: f.Sub(""), files: staging.New(f.root), scopes: map[string]*scopeTake{}, documents: map[string]*document{},
		fixtures: map[fixturePlace]*fixture{},
		working:  semaphore.NewWeighted(mostWorking),
		swept:    f.policy.Scrubber().Generation(), manifest: Manifest{Routes: map[string]string{}},
	}
}

// Folder returns the folder that the take records into.
func (t *Take) Folder() *Folder { return t.folder }

// Before returns that folder as it was before the take.
func (t *Take) Before() *Folder { return t.view }

// ReadThrough has the take read its folder through same, which the run replays from, so that
// nothing is listed or parsed twice. Call it before anything is added.
func (t *Take) ReadThrough(same *Folder) { t.view = same }

// SetBatch makes the take one of a batch, which `retake accept` and `retake undo` treat as
// one take. The id must be fit for a file name. Call it before anything is added.
func (t *Take) SetBatch(id string) { t.files.Batch = id }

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
	t.setVerdict(scope, incomplete)
	err := fmt.Errorf("%s %s was not saved in %s: %w", r.Method, t.folder.policy.Scrubber().URL(r.URL), t.folder.Path(""), cause)
	t.fail(err)
	return err
}

// failScope is like fail, for an error that leaves a scope short of something. The caller
// has the scope to itself.
func (t *Take) failScope(s *scopeTake, err error) {
	if err != nil {
		s.verdict = incomplete
		t.fail(err)
	}
}

// fail notes an error, if there is one, to report when the take ends.
func (t *Take) fail(err error) {
	if err == nil {
		return
	}
	t.files.MarkIncomplete()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.firstErr = cmp.Or(t.firstErr, err)
	t.errCount++
}

// err returns the take's first error, and says how many follow.
func (t *Take) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.errCount > 1 {
		return fmt.Errorf("%w (and %d more like it)", t.firstErr, t.errCount-1)
	}
	return t.firstErr
}

func (t *Take) add(scope exchange.Scope, request *match.Captured, sent exchange.Exchange) error {
	size := int64(min(mostWorking, len(request.Sent.Body)+len(sent.Response.Body)))
	_ = t.working.Acquire(context.Background(), size) // only its context can fail it
	defer t.working.Release(size)
	t.gate.RLock()
	defer t.gate.RUnlock()
	if t.ended {
		return errors.New("the recording has ended")
	}
	policy := t.folder.policy
	var e exchange.Exchange
	generation, err := policy.Scrubber().UntilSettled(func() (err error) {
		e, err = policy.CleanCaptured(request, sent)
		return err
	})
	if err != nil {
		return err
	}
	altered := alterations(policy, sent.Response, e.Response)
	if altered != nil {
		if err := match.CheckReplayable(e.Response); err != nil {
			return err
		}
	}
	if err := t.rememberKeys(request.Sent); err != nil {
		return err
	}
	asked, until := e.Request.Body, e.At
	if transcript.Is(e.Response.ContentType()) {
		asked, until = append(transcript.ClientLines(e.Response.Body), asked...), e.At.Add(e.Response.Duration)
	}
	e.Run = policy.Mentioned(e.Run, until, []byte(e.Request.URL), asked)
	return t.addClean(scope, e, generation, altered)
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

// addClean stages a clean exchange. The caller holds the gate.
func (t *Take) addClean(scope exchange.Scope, e exchange.Exchange, generation int64, altered []string) error {
	request := t.folder.policy.Prepare(e)
	address := request.Address()
	it, pieces, err := t.folder.encode(e, request)
	if err != nil {
		return err
	}
	it.altered = altered

	s := t.lockScope(scope.Name)
	defer s.mu.Unlock()
	d, r := s.drafts[address], s.round(scope.Round, it.at)
	if d == nil {
		d = &draft{address: address, round: r, generation: generation, said: clientsPart(e.Response)}
		if err := t.startDraft(s, request, d); err != nil {
			return err
		}
	}
	if replacedRound := d.insert(r, it, generation); replacedRound {
		s.untidy = true
	}
	if d.conflicts() || t.isOvertaken(s) {
		if err := t.hold(s); err != nil {
			return err
		}
	}
	if err := t.stagePieces(s, pieces, len(d.old) == 0); err != nil {
		return err
	}
	return t.saveSoon(s, d)
}
