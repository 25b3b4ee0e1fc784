// Package attempt makes one attempt at a step's work. It chooses where the result
// comes from, checks that a fixture is not stale, injects faults, and saves what
// happened. It knows nothing of workflows: the caller decides what the work is, and
// whether to try again.
package attempt

import (
	"context"
	"errors"
	"sync"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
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
	// Repeat is nil unless the run repeats earlier takes.
	Repeat *Repeat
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
	busy     chan struct{}    // holds one value for each command or live call in progress

	recordedRun fixtures.Run // what from remembers
	// items returns the for_each items that from has, by their [family]. claimed maps each
	// recorded step to the step of this run that it answers.
	items   func() map[string][]recordedItem
	claimed sync.Map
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
		r.recordedRun, _ = from.Run() // a damaged one remembers nothing
	}
	return r
}

// Record has the runner save fixtures into the folder that its session records. The
// take is known by the run's id, and continues those of the runs that it resumes.
func (r *Runner) Record(into *fixtures.Folder, run fixtures.Run, id string, resumed []string) (err error) {
	r.resumed = resumed
	if r.earlier, err = r.openKeptAside(into, resumed); err != nil {
		return err
	}
	if r.from != nil {
		r.items = itemsIn(r.from)
	}
	r.session.Take().SetBatch(id)
	r.take, err = newTake(into, r.session.Take(), run)
	return err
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
	return r.execute(ctx, w, how)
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
		// A program that has made no call replaces all the calls inside a scope with none.
		removeInside := NewProgram(r.session, Overrides{}).replaceInside
		worse, err = r.take.settle(func(step string) bool { return succeeded && isLeftover(step) }, removeInside)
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

// nextID uses up the id of a step's next fixture, and returns it. Its number is the
// attempt's own, unless a fault or a retry of a parent workflow has come between.
func (r *Runner) nextID(step string) fixtures.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.numbers[step]++
	return fixtures.ID{Step: step, Attempt: r.numbers[step]}
}

// peekID returns what [Runner.nextID] would, and leaves it unused.
func (r *Runner) peekID(step string) fixtures.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fixtures.ID{Step: step, Attempt: r.numbers[step] + 1}
}
