// Package flaky runs a workflow many times, and repeats only the calls that are safe
// to repeat.
package flaky

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/ledger"
)

// A Plan is a number of takes of one workflow, checked and ready to run.
type Plan struct {
	workflow *engine.Workflow
	opts     engine.Options
	runs     int
	step     string
	repeat   engine.Repeat
}

// A Watcher is told how the takes are going. Their numbers count from 1.
type Watcher struct {
	Event func(take int, e ledger.Event)
	Done  func(take int, failure *ledger.Error)
}

// Folder returns where a take is kept.
func (p *Plan) Folder(take int) string { return filepath.Join(p.opts.Record, strconv.Itoa(take)) }

// Until returns the task after which each take stops, or "".
func (p *Plan) Until() string { return p.opts.Until }

// NewPlan checks the options before anything is called or written. If step is not
// empty, only that one is repeated. live names the tools and hosts that may be given new input.
func NewPlan(w *engine.Workflow, opts engine.Options, runs int, step string, live []string) (*Plan, error) {
	p := &Plan{w, opts, runs, step, engine.Repeat{Step: step, Live: live}}
	switch {
	case !opts.LiveAgents || opts.Record == "":
		return nil, errors.New("flaky calls real models and keeps each take; add --agents live --record DIR")
	case runs < 2:
		return nil, fmt.Errorf("--runs %d leaves nothing to compare; ask for 2 or more", runs)
	case opts.FromRun != nil:
		return nil, errors.New("--from-run would leave takes that cannot replay alone; use --step STEP --fixtures DIR")
	}
	if _, err := os.Stat(opts.Fixtures); opts.Fixtures != "" && err != nil {
		return nil, files.NotFoundf("there is no folder %s; name the one that was recorded into, or drop --fixtures", opts.Fixtures)
	}
	for n := 1; n <= p.runs; n++ {
		if entries, _ := os.ReadDir(p.Folder(n)); len(entries) > 0 { // the engine reports a folder that it cannot use
			return nil, fmt.Errorf("%s holds an earlier take, and a rare failure is worth keeping; give --record a new folder, or delete that one", p.Folder(n))
		}
	}
	if p.step != "" {
		var ids []string
		for _, s := range w.Steps() {
			if s.CallsOut() {
				ids = append(ids, s.ID)
			}
			if s.ID == stepid.Task(p.step) && (s.Verb == "http" || s.Verb == "invoke") { // it has nothing else to repeat
				opts.Redo = append(opts.Redo, p.step)
			}
		}
		if !slices.Contains(ids, stepid.Task(p.step)) {
			return nil, fmt.Errorf("--step %s names no step that calls out; %s", p.step, plain.Suggest(p.step, ids))
		}
		opts.Until = stepid.Root(p.step)
	}
	// An open question would otherwise end a take after its calls have been paid for.
	answered := slices.Concat(slices.Collect(maps.Keys(opts.Approve)), slices.Collect(maps.Keys(opts.Deny)), slices.Collect(maps.Keys(opts.StepOutputs)), opts.Expire)
	for _, s := range stepsUpto(w, opts.Until) {
		covers := func(id string) bool { return strings.HasPrefix(s.ID+".", stepid.Task(id)+".") }
		if s.Verb == "approval" && opts.Ask == nil && !slices.ContainsFunc(answered, covers) {
			return nil, fmt.Errorf("flaky does not prompt; answer the approval for every take with --approve %s or --deny %[1]s", s.ID)
		}
	}
	opts.Repeat = &p.repeat
	later := opts
	later.Fixtures = p.Folder(1)
	p.opts = opts
	return p, w.CheckOptions(later)
}

// stepsUpto returns the steps that a run has if it stops after the task until.
func stepsUpto(w *engine.Workflow, until string) []engine.StepInfo {
	needed := ledger.Upto(w.Graph(), until)
	return slices.DeleteFunc(w.Steps(), func(s engine.StepInfo) bool { return !needed[stepid.Root(s.ID)] })
}

// Cost says what the takes will cost.
func (p *Plan) Cost() string {
	w, opts := p.workflow, p.opts
	models := 0
	for _, s := range stepsUpto(w, opts.Until) {
		if (s.Verb == "infer" || s.Verb == "agent") && s.ID != stepid.Task(p.step) {
			models++
		}
	}
	calls, of := p.runs*models, plain.Count(models, "model step")
	switch {
	case p.step != "" && opts.Fixtures == "":
		calls, of = p.runs+models, p.step
	case p.step != "":
		calls, of = p.runs, p.step
	}
	return fmt.Sprintf("%d takes of %s will make %s, and more for any items, loops, retries, tool turns or calls from code",
		p.runs, of, plain.Count(calls, "live call"))
}

// Run runs the takes one after another. With an error, it still returns those
// that finished.
func (p *Plan) Run(ctx context.Context, policy *match.Policy, watch Watcher) (takes []*conversation.Recording, ledgers []*ledger.Ledger, err error) {
	w, opts := p.workflow, p.opts
	if entries, _ := os.ReadDir(opts.Fixtures); len(entries) > 0 { // with none, no step has been tried
		given, err := conversation.Open(opts.Fixtures, policy)
		if err != nil {
			return nil, nil, err
		}
		p.noteTried(given)
	}
	furthest := -1
	for n := 1; n <= p.runs; n++ {
		this := opts
		this.Record = p.Folder(n)
		if this.Fixtures == "" {
			this.Redo, this.Repeat = nil, nil // with nothing to replay, all is live
		}
		this.OnEvent = func(e ledger.Event) { watch.Event(n, e) }
		result, err := w.Run(ctx, this)
		failure, _ := errors.AsType[*ledger.Error](err)
		if err != nil && (result == nil || !endsOnlyItsTake(failure)) {
			return takes, ledgers, fmt.Errorf("take %d of %d: %w; %s kept in %s", n, p.runs, err, plain.Count(len(takes), "finished take"), opts.Record)
		}
		recording, err := conversation.FromLedger(result.Ledger, this.Record, policy)
		if err != nil {
			return takes, ledgers, err
		}
		takes, ledgers = append(takes, recording), append(ledgers, result.Ledger)
		watch.Done(n, failure)
		p.noteTried(recording)
		// Later takes replay the one that got furthest, which has the most of the platforms' replies.
		if reached := recording.Reached(); reached > furthest && (failure == nil || failure.Code != ledger.NotRepeated) {
			furthest, opts.Fixtures = reached, this.Record
		}
	}
	return takes, ledgers, nil
}

// endsOnlyItsTake reports whether the next take may fare better.
func endsOnlyItsTake(failure *ledger.Error) bool {
	return failure != nil && (failure.Code == ledger.NotRepeated || failure.Code.Class() == ledger.StepFailure && failure.Status != http.StatusUnauthorized)
}

func (p *Plan) noteTried(r *conversation.Recording) {
	for _, s := range r.Steps {
		if task := stepid.Task(s.ID); len(s.Attempts) > 0 && !slices.Contains(p.repeat.Tried, task) {
			p.repeat.Tried = append(p.repeat.Tried, task)
		}
	}
}
