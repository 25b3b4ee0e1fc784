package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// A Workflow is a [Subject] whose takes are folders of fixtures.
type Workflow struct {
	workflow *engine.Workflow
	// opts.Fixtures is the take that later ones replay: the one that got furthest, and so
	// has the most of the platforms' replies.
	opts     engine.Options
	furthest int
	repeat   engine.Repeat
	policy   *match.Policy
}

// NewWorkflow checks the options before anything is called or written. If step is not
// empty, only that one is repeated. live names the tools and hosts that may be given new input.
func NewWorkflow(w *engine.Workflow, opts engine.Options, step string, live []string, policy *match.Policy) (*Workflow, error) {
	opts.LiveAgents = true
	s := &Workflow{workflow: w, opts: opts, furthest: -1, repeat: engine.Repeat{Step: step, Live: live}, policy: policy}
	if opts.FromRun != nil {
		return nil, errors.New("--from-run would leave takes that cannot replay alone; use --step STEP --fixtures DIR")
	}
	if err := cmp.Or(s.readGiven(), s.limitTo(step), s.checkApprovals()); err != nil {
		return nil, err
	}
	later := s.opts // as a take after the first has them, with any folders
	later.Fixtures, later.Record, later.Repeat = "1", "2", &s.repeat
	return s, w.CheckOptions(later)
}

// readGiven notes which tasks were tried in the take that --fixtures names, if it names one.
func (s *Workflow) readGiven() error {
	if s.opts.Fixtures == "" {
		return nil
	}
	entries, err := os.ReadDir(s.opts.Fixtures)
	if err != nil {
		return files.NotFoundf("there is no folder %s; name the one that was recorded into, or drop --fixtures", s.opts.Fixtures)
	}
	if len(entries) == 0 {
		return nil
	}
	given, err := conversation.Open(s.opts.Fixtures, s.policy)
	if err == nil {
		s.noteTried(given)
	}
	return err
}

// limitTo has each take stop after a step, if one is named.
func (s *Workflow) limitTo(step string) error {
	if step == "" {
		return nil
	}
	var ids []string
	for _, info := range s.workflow.Steps() {
		if info.CallsOut() {
			ids = append(ids, info.ID)
		}
		if info.ID == stepid.Task(step) && (info.Verb == "http" || info.Verb == "invoke") { // it has nothing else to repeat
			s.opts.Redo = append(s.opts.Redo, step)
		}
	}
	if !slices.Contains(ids, stepid.Task(step)) {
		return fmt.Errorf("--step %s names no step that calls out; %s", step, plain.Suggest(step, ids))
	}
	s.opts.Until = stepid.Root(step)
	return nil
}

// checkApprovals refuses an open question, which would end a take after its calls have been paid for.
func (s *Workflow) checkApprovals() error {
	opts := s.opts
	answered := slices.Concat(slices.Collect(maps.Keys(opts.Approve)), slices.Collect(maps.Keys(opts.Deny)), slices.Collect(maps.Keys(opts.StepOutputs)), opts.Expire)
	for _, info := range s.steps() {
		covers := func(id string) bool { return strings.HasPrefix(info.ID+".", stepid.Task(id)+".") }
		if info.Verb == "approval" && opts.Ask == nil && !slices.ContainsFunc(answered, covers) {
			return fmt.Errorf("a repeated run does not prompt; answer the approval for every take with --approve %s or --deny %[1]s", info.ID)
		}
	}
	return nil
}

// steps returns those that a take has.
func (s *Workflow) steps() []engine.StepInfo {
	needed := ledger.Upto(s.workflow.Graph(), s.opts.Until)
	return slices.DeleteFunc(s.workflow.Steps(), func(info engine.StepInfo) bool { return !needed[stepid.Root(info.ID)] })
}

// Until returns the task after which each take stops, or "".
func (s *Workflow) Until() string { return s.opts.Until }

// Cost says what a number of whole takes will cost.
func (s *Workflow) Cost(runs int) string {
	step, models := s.repeat.Step, 0
	for _, info := range s.steps() {
		if (info.Verb == "infer" || info.Verb == "agent") && info.ID != stepid.Task(step) {
			models++
		}
	}
	calls, of := runs*models, plain.Count(models, "model step")
	switch {
	case step != "" && s.opts.Fixtures == "":
		calls, of = runs+models, step
	case step != "":
		calls, of = runs, step
	}
	return fmt.Sprintf("%d takes of %s will make %s, and more for any items, loops, retries, tool turns or calls from code",
		runs, of, plain.Count(calls, "live call"))
}

func (s *Workflow) next(ctx context.Context, dir string) (Take, error) {
	opts := s.opts
	opts.Record, opts.Repeat = dir, &s.repeat
	if opts.Fixtures == "" {
		opts.Redo, opts.Repeat = nil, nil // with nothing to replay, all is live
	}
	take, err := s.run(ctx, opts)
	if err != nil {
		return take, err
	}
	recording, err := conversation.FromLedger(take.Result.Ledger, dir, s.policy)
	if err != nil {
		return take, err
	}
	s.noteTried(recording)
	if reached := recording.Reached(); reached > s.furthest && take.Outcome != Inconclusive {
		s.furthest, s.opts.Fixtures = reached, dir
	}
	return take, nil
}

func (s *Workflow) fork(ctx context.Context, from, dir string, fork session.Fork) (Take, error) {
	if name, model, ok := strings.Cut(fork.Model, "/"); ok { // as a workflow writes it
		if _, isProvider := provider.Named(name); isProvider {
			fork.Model = model
		}
	}
	opts := s.opts
	opts.Fixtures, opts.Record, opts.Repeat, opts.Fork = from, dir, &s.repeat, (*engine.Fork)(&fork)
	return s.run(ctx, opts)
}

func (s *Workflow) focus(failed Take) {
	if failed.Failure.StepID != "" {
		s.opts.Until = stepid.Root(failed.Failure.StepID)
	}
}

func (s *Workflow) run(ctx context.Context, opts engine.Options) (Take, error) {
	result, err := s.workflow.Run(ctx, opts)
	failure, _ := errors.AsType[*ledger.Error](err)
	take := Take{Folder: opts.Record, Outcome: Passed, Result: result, Failure: failure}
	switch {
	case err == nil:
	case result == nil || failure == nil:
		return take, err
	case failure.Code == ledger.NotRepeated, failure.Code == ledger.CassetteMissing && opts.Fork != nil:
		take.Outcome, take.Detail = Inconclusive, " at "+failure.StepID+": "+failure.Message
		take.Strayed = failure.Code == ledger.CassetteMissing
	case failure.Code.Class() == ledger.StepFailure && failure.Status != http.StatusUnauthorized:
		take.Outcome, take.Detail = Failed, " at "+cmp.Or(failure.StepID, "its outputs")
	default:
		return take, err
	}
	return take, nil
}

func (s *Workflow) noteTried(r *conversation.Recording) {
	for _, step := range r.Steps {
		if task := stepid.Task(step.ID); len(step.Attempts) > 0 && !slices.Contains(s.repeat.Tried, task) {
			s.repeat.Tried = append(s.repeat.Tried, task)
		}
	}
}

func (s *Workflow) rank(takes []Take, policy *match.Policy) (*flaky.Ranking, error) {
	recordings := make([]*conversation.Recording, len(takes))
	for i, take := range takes {
		var err error
		if recordings[i], err = conversation.FromLedger(take.Result.Ledger, take.Folder, policy); err != nil {
			return nil, err
		}
	}
	return flaky.Rank(recordings), nil
}
