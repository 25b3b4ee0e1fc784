// Package attempt makes one attempt at a step's work. It chooses where the result
// comes from, checks that a fixture is not stale, injects faults, and saves what
// happened. It knows nothing of workflows: the caller decides what the work is, and
// whether to try again.
package attempt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// A Mode says what a run may call, and which steps it treats in a special way. Steps
// are named as [stepid.Aliases] allows.
type Mode struct {
	// LiveAgents calls real models and platforms, and LivePlatform only the platforms.
	LiveAgents, LivePlatform bool
	// Redo names steps that are called although they are recorded.
	Redo []string
	// Repeat is nil unless the run repeats earlier takes.
	Repeat *Repeat
	// Rerun names steps that replay their cassettes instead of their fixtures.
	Rerun []string
	// AllowStale replays a fixture whose input has changed.
	AllowStale bool
	// Faults holds the kind of fault for each "step.attempt" that is to fail.
	Faults map[string]string
	// Expects, if set, reports whether the run is meant to meet a failure.
	Expects func(*ledger.Error) bool
}

// Work is what a step does, with its fields resolved.
type Work struct {
	Step  string
	Reach Reach
	// Tool names the tool that the work is one call of, if it is.
	Tool string
	// Attempts is how many the step may make.
	Attempts int
	// IsLast reports whether the step gives up after its nth attempt has failed.
	IsLast func(n int, failure *ledger.Error) bool
	// Do does the work for real, with its HTTP through transport, which is nil for work
	// that reaches nothing. With a failure, its value is the reply at fault.
	Do func(ctx context.Context, transport *session.Transport) (any, *ledger.Error)

	// Input is what a fixture of the work holds. It is nil for work that has no fixtures.
	Input map[string]any
	// Fake makes up an output. For code, which always runs, that is done only if its HTTP
	// is refused offline, and Fake may be nil.
	Fake func() (any, error)
	// Tolerates reports whether a difference from a fixture's input does not count.
	Tolerates func(jsondiff.Change) bool

	// Item names the step by the value of its item, if it belongs to a for_each.
	Item string
	// Given holds what the expressions of a code step gave. Its effects are recorded with it.
	Given map[string]any
	// Once is set before each call of Do, which passes it through the programs that it runs.
	Once stepdir.Once
	// Inside is set likewise, and takes the calls of those programs' own steps and tools.
	Inside *Program

	bindings  *match.Bindings // the ids that have passed to the work, if those are not the whole run's
	movedFrom string          // the step under which the work was recorded, if that is another
}

// A Result is how an attempt ended.
type Result struct {
	Output  any
	Failure *ledger.Error
	// Ms is how long its call took, when that was made.
	Ms int64
	// Fixture is the one that was replayed, if any. Stale lists how its input differs.
	Fixture *fixtures.Fixture
	Stale   []jsondiff.Change
	// OnlyReplayed says that a code step reached out, and recordings gave every answer.
	OnlyReplayed bool
	// Faked says that code ran, and that its output had to be made up.
	Faked bool
}

// maxBusy is how many commands and live calls a run has going at once.
const maxBusy = 64

// A Runner makes the attempts of one session. It is safe for concurrent use.
type Runner struct {
	session  *session.Session
	mode     Mode
	from     *fixtures.Folder // nil unless the run replays
	take     *take            // nil unless it records
	bindings match.Bindings   // ids pass from step to step, so the whole run shares them
	busy     chan struct{}

	recordedRun fixtures.Run // what from remembers
	items       func() map[string][]recordedItem
	claimed     sync.Map // the step that each recorded step stands for
	// resumed holds the ids of the runs whose take this one continues, and earlier what they left aside.
	resumed []string
	earlier []*fixtures.Folder

	faulted set // the keys of Mode.Faults that an attempt has met

	mu      sync.Mutex
	numbers map[string]int // the last fixture number that each step has used
}

// NewRunner returns a runner that replays the fixtures in from, which may be nil.
func NewRunner(s *session.Session, mode Mode, from *fixtures.Folder) *Runner {
	r := &Runner{session: s, mode: mode, from: from, busy: make(chan struct{}, maxBusy), numbers: map[string]int{}}
	if from != nil {
		run, _ := from.Run() // a damaged one remembers nothing
		r.recordedRun = run
	}
	return r
}

// Record has the runner save fixtures into the folder that its session records. The
// take is known by the run's id, and continues those of the runs that it resumes.
func (r *Runner) Record(into *fixtures.Folder, run fixtures.Run, id string, resumed []string) (err error) {
	r.session.Take().SetBatch(id)
	if r.take, err = newTake(into, r.session.Take(), run); err != nil {
		return err
	}
	if r.from != nil {
		r.items = itemsIn(r.from)
	}
	r.resumed = resumed
	return r.openEarlier(resumed)
}

// Run makes the attempt with that number, from 1, by the method that [Runner.Choose] gave.
func (r *Runner) Run(ctx context.Context, w *Work, how Method, number int) Result {
	if failure := r.injectFault(w, how, number); failure != nil {
		return Result{Failure: failure}
	}
	switch {
	case w.Reach == ToNothing:
		output, failure := w.Do(ctx, nil)
		return Result{Output: output, Failure: failure}
	case how == faked:
		return r.fake(w)
	case how == replayed:
		return r.replay(w)
	case how == withheld:
		return notRepeated(w.Tool)
	}
	return r.call(ctx, w, how)
}

// End says that a step has made all its attempts, and how the last one ended.
func (r *Runner) End(step string, failure *ledger.Error) {
	if r.take != nil && Recordable(failure) {
		r.take.end(step, failure)
	}
}

// Close closes the session. Its take is published if the run succeeded and no step is
// worse: failed or faked where the folder holds a success. The recordings of the steps
// that isLeftover names go with it.
func (r *Runner) Close(succeeded bool, isLeftover func(step string) bool) (summary store.Summary, worse []string, err error) {
	if r.take != nil {
		worse, err = r.take.settle(NewProgram(r.session, Overrides{}), func(step string) bool { return succeeded && isLeftover(step) })
	}
	summary, closeErr := r.session.Close(succeeded && err == nil && worse == nil)
	err = errors.Join(err, closeErr)
	if err == nil && succeeded && len(r.resumed) > 0 { // this take has all that is still wanted of theirs
		err = staging.DiscardBatches(r.take.folder.Dir(), r.resumed)
	}
	return summary, worse, err
}

// Recordable reports whether an attempt ended in a way that a replay should repeat.
func Recordable(failure *ledger.Error) bool {
	return failure == nil || failure.Code.Class() == ledger.StepFailure || failure.Code == ledger.ParentTimeout
}

// nextID returns the id of a step's next fixture, and uses up that many. Its number is
// the attempt's own, unless a fault or a retry of a parent workflow has come between.
func (r *Runner) nextID(step string, use int) fixtures.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.numbers[step] += use
	return fixtures.ID{Step: step, Attempt: r.numbers[step] - use + 1}
}

// fake makes up a result. Where only platforms are live, a model's fake is recorded,
// so that the take can be replayed.
func (r *Runner) fake(w *Work) Result {
	output, err := w.Fake()
	if err != nil {
		return Result{Failure: ledger.Errorf(ledger.NoFake,
			"%s cannot be faked: %v; give it an output with --step-output %[1]s=JSON, replay it with --fixtures, or call it with %[3]s",
			w.Step, err, map[Reach]string{ToPlatform: "--platform live", ToModel: "--agents live", ToMock: "another model", ToCode: "--agents live"}[w.Reach])}
	}
	if r.take != nil && w.Reach != ToMock {
		id, f := r.nextID(w.Step, 1), r.newFixture(w, Result{Output: output})
		f.Fake = true
		if err := cmp.Or(r.take.begin(id), r.take.save(id, f)); err != nil {
			return notSaved(id, err)
		}
	}
	return Result{Output: output}
}

// call does work that reaches out, and records it if the run records.
func (r *Runner) call(ctx context.Context, w *Work, how Method) (result Result) {
	id := r.nextID(w.Step, 1)
	select {
	case r.busy <- struct{}{}:
		defer func() { <-r.busy }()
	case <-ctx.Done():
	}
	if r.take != nil {
		if err := r.take.begin(id); err != nil {
			return notSaved(id, err)
		}
	}
	source := map[Method]session.Source{fromCassettes: session.Replay, toppedUp: session.ReplayOrLive, repeated: session.ReplayOrLive, live: session.Live}[how]
	transport := r.session.Transport(source, id.Scope())
	transport.Fixed = true
	if w.movedFrom != "" {
		transport.From = w.recorded(id).Scope()
	}
	if w.Once, result.Failure = r.recordedOnce(w, id, how); result.Failure != nil {
		return result
	}
	if how == repeated {
		transport.Repeat = r.mode.Repeat.forTransport(w)
	}

	w.Inside = NewProgram(r.session, Overrides{})
	began := time.Now()
	result.Output, result.Failure = w.Do(ctx, transport)
	if how.IsLive() {
		result.Ms = time.Since(began).Milliseconds()
	}
	r.settleInside(w, id)
	if err := transport.Err(); err != nil && ctx.Err() == nil { // whatever the step made of it
		if errors.Is(err, session.ErrOffline) && w.Fake != nil {
			result = r.fake(w)
			result.Faked = true
			return result
		}
		return Result{Failure: refused(w.Step, err), Ms: result.Ms}
	}
	calls := transport.Calls()
	if failure := r.endOnce(w, id, how, calls, result.Failure == nil); failure != nil {
		return Result{Failure: failure, Ms: result.Ms}
	}
	result.OnlyReplayed = w.Reach == ToCode && how != live && how != offline && onlyReplayed(w, calls)
	if r.take != nil && w.Input != nil && Recordable(result.Failure) {
		if err := r.take.save(id, r.newFixture(w, result)); err != nil {
			return notSaved(id, err)
		}
	}
	return result
}

func onlyReplayed(w *Work, calls []session.Call) bool {
	isSent := func(c session.Call) bool { return c.File == "" }
	hasRun := func(e stepdir.Effect) bool { return !e.Began.IsZero() }
	return reachedOut(w, calls) && !slices.ContainsFunc(calls, isSent) && !slices.ContainsFunc(w.Once.Asked, hasRun) && w.Inside.ranTools.isEmpty()
}

// reachedOut reports whether an attempt has made a request, or asked for a once command or a tool.
func reachedOut(w *Work, calls []session.Call) bool {
	return len(calls) > 0 || len(w.Once.Asked) > 0 || !w.Inside.ranTools.isEmpty() || !w.Inside.replayedTools.isEmpty()
}

func notSaved(id fixtures.ID, err error) Result {
	return Result{Failure: ledger.Errorf(ledger.NotSaved, "%s was not saved: %v", id.Scope(), err)}
}

// SecretUnknown returns the failure of a step that would send a stand-in for a secret.
func SecretUnknown() *ledger.Error {
	return ledger.Errorf(ledger.SecretUnknown, "the step needs a secret that an earlier step gave, and no recording or ledger keeps one; have that step run again, with --redo STEP if it was replayed")
}

// refused returns the failure for a request that a step's transport refused.
func refused(step string, err error) *ledger.Error {
	switch {
	case errors.Is(err, session.ErrStandIn):
		return SecretUnknown()
	case errors.Is(err, session.ErrNotRepeated):
		return ledger.Errorf(ledger.NotRepeated, "%v", err)
	case errors.Is(err, session.ErrUnrecorded):
		return ledger.Errorf(ledger.NotSaved, "%v", err)
	case errors.Is(err, session.ErrOffline):
		return ledger.Errorf(ledger.CassetteMissing, "%v; let it through with --platform live, record it with --agents live --record DIR, or give the step an output with --step-output %s", err, plain.Command(step+"=JSON"))
	}
	return ledger.Errorf(ledger.CassetteMissing, "%v", err)
}
