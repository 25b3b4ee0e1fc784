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
	"github.com/retake/retake/internal/explain/inspect"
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
// empty, only that one is repeated.
func NewPlan(w *engine.Workflow, opts engine.Options, runs int, step string) (*Plan, error) {
	p := &Plan{w, opts, runs, step}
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
		}
		if !slices.Contains(ids, stepid.Task(p.step)) {
			return nil, fmt.Errorf("--step %s names no step that calls out; %s", p.step, plain.Suggest(p.step, ids))
		}
		opts.Until = stepid.Root(p.step)
		opts.Redo = append(opts.Redo, p.step)
	}
	// An open question would otherwise end a take after its calls have been paid for.
	answered := slices.Concat(slices.Collect(maps.Keys(opts.Approve)), slices.Collect(maps.Keys(opts.Deny)), slices.Collect(maps.Keys(opts.StepOutputs)), opts.Expire)
	for _, s := range stepsUpto(w, opts.Until) {
		covers := func(id string) bool { return strings.HasPrefix(s.ID+".", stepid.Task(id)+".") }
		if s.Verb == "approval" && opts.Ask == nil && !slices.ContainsFunc(answered, covers) {
			return nil, fmt.Errorf("flaky does not prompt; answer the approval for every take with --approve %s or --deny %[1]s", s.ID)
		}
	}
	opts.RedoModels = p.step == ""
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
func (p *Plan) Run(ctx context.Context, policy *match.Policy, watch Watcher) (takes []*inspect.Recording, ledgers []*ledger.Ledger, err error) {
	w, opts := p.workflow, p.opts
	furthest := -1
	for n := 1; n <= p.runs; n++ {
		this := opts
		this.Record = p.Folder(n)
		if this.Fixtures == "" {
			this.Redo, this.RedoModels = nil, false // with nothing to replay, all is live
		}
		this.OnEvent = func(e ledger.Event) { watch.Event(n, e) }
		result, err := w.Run(ctx, this)
		failure, _ := errors.AsType[*ledger.Error](err)
		if err != nil && (result == nil || failure == nil || failure.Code.Class() != ledger.StepFailure || failure.Status == http.StatusUnauthorized) {
			return takes, ledgers, fmt.Errorf("take %d of %d: %w; %s kept in %s", n, p.runs, err, plain.Count(len(takes), "finished take"), opts.Record)
		}
		recording, err := inspect.FromLedger(result.Ledger, this.Record, policy)
		if err != nil {
			return takes, ledgers, err
		}
		takes, ledgers = append(takes, recording), append(ledgers, result.Ledger)
		watch.Done(n, failure)
		// Later takes replay the one that got furthest, so that no platform is called twice.
		if reached := recording.Reached(); reached > furthest {
			furthest, opts.Fixtures = reached, this.Record
			if p.step == "" {
				opts.Redo = slices.Concat(p.opts.Redo, p.modelCallers(recording))
			}
		}
	}
	return takes, ledgers, nil
}

// modelCallers returns the code steps that can run live again with no effect but their cost.
func (p *Plan) modelCallers(r *inspect.Recording) []string {
	only, mixed := r.ModelCallers()
	for _, id := range mixed {
		if !slices.Contains(p.opts.Redo, id) && !slices.Contains(p.opts.Redo, stepid.Task(id)) {
			p.opts.Log.Warn().Msgf("%s calls a model and other services too, so later takes replay all its calls; to repeat them all, pass --redo %s", id, plain.Command(id))
		}
	}
	return only
}
