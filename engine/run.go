package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// Epoch returns where the clock starts in a test, and in a replay whose folder
// remembers no start.
func Epoch() time.Time { return time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC) }

// A run is one execution of a workflow.
type run struct {
	Options
	root      *Workflow
	id        string
	start     time.Time
	env       environ.Env
	redactor  redactor
	session   *session.Session
	attempts  *attempt.Runner
	toolFiles *toolFiles
	// old holds the steps of FromRun, and oldParts the sorted ids of each one's items,
	// turns and children.
	old      map[string]*ledger.Step
	oldParts map[string][]string
	// inherited holds those of them that stay in the ledger unless this run reaches them.
	inherited map[string]ledger.Step
	progress  progress

	callbacks sync.Mutex // held while calling Ask or OnEvent

	mu sync.Mutex
	// effects holds what each `retake step once` printed, by its step's stable id and its key.
	// unsentEffects holds the ids of those that have changed since the last report.
	effects       map[string]map[string]string
	unsentEffects []string
	suspended     map[string]any // what each suspended step saved
	scratch       string         // the temporary folder of the code steps
	discarded     journal        // of the items that were discarded
}

// Run runs the workflow. The result is nil if the options were refused, in which
// case nothing has run or been written. A run that did not complete returns its
// result and its [*ledger.Error].
func (w *Workflow) Run(ctx context.Context, opts Options) (*Result, error) {
	r := &run{Options: opts, root: w, effects: map[string]map[string]string{}, suspended: map[string]any{}}
	top, err := r.prepare()
	if err != nil {
		return nil, r.redactor.refusal(err)
	}
	var j journal
	r.announce(&j, top)
	outputs, failure := top.execute(ctx, &j)
	if failure == nil {
		failure = r.attempts.UnreachedFault()
	}
	failure = cmp.Or(halted(ctx), failure)
	if err := os.RemoveAll(r.scratch); err != nil {
		r.session.Warn("temporary files are left: %v", err)
	}
	return r.conclude(&j, top.end, outputs, failure)
}

// conclude publishes the take or keeps it aside, and returns the result of a run that has ended.
func (r *run) conclude(j *journal, end time.Time, outputs map[string]any, failure *ledger.Error) (*Result, error) {
	l := r.newLedger()
	for _, s := range j.steps {
		l.Steps[s.id] = s.Step
	}
	r.attempts.NoteWritten(r.toolFiles.allWritten())
	summary, worse, err := r.attempts.Close(failure == nil || r.expects(failure), r.leftovers(l.Steps))
	if err != nil {
		failure = ledger.Errorf(ledger.NotSaved, "%v", err)
	}

	l.Status, l.Error, l.Output = statusOf(failure), failure, outputs
	l.Effects, l.State.Now, l.State.Suspended = r.effects, end, r.suspended
	r.note(j, ledger.Event{At: end, Type: string(l.Status), Message: r.describe(failure)})
	l.Events = j.events
	l.Ahead = r.splitDiscarded(l)
	result := &Result{Ledger: l, Outputs: r.redactor.withoutSecrets(outputs), Recorded: Recorded{cassettes.Summary(summary), worse}}
	r.redactor.ledger(l)
	if l.Error != nil {
		return result, l.Error
	}
	return result, nil
}

// prepare checks everything that can be checked, and only then opens the folders.
func (r *run) prepare() (*instance, error) {
	if r.Environ == nil {
		r.Environ = os.Environ()
	}
	r.env = r.root.project.dotenv.With(environ.From(r.Environ), environ.From(r.Routes), r.Env)
	if err := r.openSession(); err != nil {
		return nil, err
	}
	vars, err := r.checkOptions()
	if err != nil {
		return nil, err
	}
	r.session.Scrubber().LearnInputs(vars, r.Env)
	from, remembered, err := r.openFixtures()
	if err != nil {
		return nil, err
	}
	r.setClock(remembered)
	if r.FromRun != nil {
		r.resume()
	}
	top := r.newInstance(r.root, nil, vars, r.start, r.FromRun != nil)
	if err := top.checkNeeds(); err != nil {
		return nil, err
	}
	r.inherited = top.inherit()
	r.progress.steps = maps.Clone(r.inherited)
	if err := r.startAttempts(from); err != nil {
		return nil, err
	}
	r.toolFiles = r.root.findToolFiles(r.attempts.Written())
	return top, nil
}

func (r *run) expects(failure *ledger.Error) bool { return r.Expects != nil && r.Expects(failure) }

// live reports whether the run may call anything.
func (r *run) live() bool { return r.LiveAgents || r.LivePlatform }

// setClock sets the run's start and id. Both are the same every time for a replay,
// and for an offline run at a given time.
func (r *run) setClock(remembered time.Time) {
	present := time.Now().UTC()
	replaying := r.Fixtures != "" && !r.live()
	switch {
	case !r.Now.IsZero():
		r.start = r.Now
	case r.FromRun != nil && !r.FromRun.State.Start.IsZero():
		r.start = r.FromRun.State.Start
	case !remembered.IsZero():
		r.start = remembered
	case replaying:
		r.start = Epoch()
	default:
		r.start = present.Truncate(time.Second)
	}
	r.id = fmt.Sprint("local-", present.UnixMilli())
	if replaying || !r.live() && !r.Now.IsZero() {
		r.id = "local-" + spec.Hash(r.root.Name(), r.start.String(), r.choices())[:12]
	}
}

// choices returns the options that decide what an offline run does, so that runs that
// differ in them have different ids and keep their own ledgers.
func (r *run) choices() string {
	choices := []any{r.Input, r.StepOutputs, r.Approve, r.Deny, r.Signals, r.Resume, r.Expire, r.Park, r.Faults, r.Until}
	if r.FromRun != nil {
		choices = append(choices, r.FromRun.RunID)
	}
	return r.hashable(choices)
}

// hashable returns the JSON of a value without its secrets. Even a digest of a password has
// no place in a ledger.
func (r *run) hashable(v any) string {
	return scrub.Bare(string(r.session.Scrubber().ForService().Bytes(jsonval.Compact(v))))
}

// announce notes the events that open the timeline.
func (r *run) announce(j *journal, top *instance) {
	if r.FromRun != nil {
		for _, line := range top.describeSeeds() {
			r.note(j, ledger.Event{At: r.start, Type: "from-run", Message: line})
		}
	}
	r.note(j, ledger.Event{At: r.start, Type: "started", Message: fmt.Sprintf("%s · %d planned step(s)", r.id, len(top.tasks))})
}

func statusOf(failure *ledger.Error) ledger.Status {
	switch {
	case failure == nil:
		return ledger.Completed
	case failure.Code == ledger.Interrupted:
		return ledger.Cancelled
	}
	return ledger.Failed
}

// worseOf returns the failure that a run with both would report.
func worseOf(first, next *ledger.Error) *ledger.Error {
	if first == nil || next != nil && next.Code.Class() > first.Code.Class() {
		return next
	}
	return first
}
