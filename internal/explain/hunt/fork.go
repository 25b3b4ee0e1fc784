package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider/compose"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// An Original is a take that is to be forked.
type Original struct {
	dir     string
	subject Subject
	policy  *match.Policy
	calls   []call
	// logged and first are known if the take is one of a hunt's. first is the take that
	// has the services' replies, if that is another.
	logged Take
	first  string
}

// OpenOriginal reads the take in dir, which subject must have made.
func OpenOriginal(dir string, subject Subject, policy *match.Policy) (o *Original, err error) {
	o = &Original{dir: filepath.Clean(dir), subject: subject, policy: policy}
	_, isWorkflow := subject.(*Workflow)
	switch info, err := os.Stat(dir); {
	case err != nil || !info.IsDir():
		return nil, files.NotFoundf("there is no take at %s; name a folder that flaky or record made, such as takes/4", dir)
	case HoldsTakes(dir):
		return nil, fmt.Errorf("%s holds several takes; name one, such as %s", dir, takeDir(dir, 1))
	case isOfWorkflow(dir) && !isWorkflow:
		return nil, fmt.Errorf("%s is a workflow's take; name the workflow's file in place of a command", dir)
	case !isOfWorkflow(dir) && isWorkflow:
		return nil, fmt.Errorf("%s is no take of a workflow; for a command's, give the command after --", dir)
	}
	if o.calls, err = readCalls(dir, policy); err != nil {
		return nil, err
	}
	if len(o.calls) == 0 {
		return nil, fmt.Errorf("%s holds no model call, so there is no reply to change", dir)
	}
	return o, o.readHunt()
}

func (o *Original) readHunt() error {
	n := numberOf(o.dir)
	if n == 0 {
		return nil
	}
	log, err := readLog(filepath.Dir(o.dir))
	if err != nil || n > len(log.Takes) || log.Takes[n-1].Outcome == "" {
		return err
	}
	o.logged = log.Takes[n-1]
	first := log.Takes[0]
	// A workflow's task is live in the first take that reaches it, and one that passed has reached all.
	if i := slices.IndexFunc(log.Takes, func(t Take) bool { return t.Outcome == Passed }); i > 0 && isOfWorkflow(o.dir) {
		first = log.Takes[i]
	}
	if first.Folder != o.dir {
		o.first = first.Folder
	}
	return nil
}

// Calls counts the take's model calls.
func (o *Original) Calls() int { return len(o.calls) }

// Replies returns how each of them was answered.
func (o *Original) Replies() []Reply { return repliesOf(o.calls) }

// Find returns the number of the call that the value of --at names: a number, or a step,
// which stands for its first model call.
func (o *Original) Find(at string) (int, error) {
	if n, err := strconv.Atoi(at); err == nil {
		if n < 1 || n > len(o.calls) {
			return 0, fmt.Errorf("--at %d: %s has %s, counted from 1", n, o.dir, plain.Count(len(o.calls), "model call"))
		}
		return n, nil
	}
	var known []string
	for _, c := range o.calls {
		if slices.ContainsFunc(c.steps, func(step fixtures.ID) bool { return isNamed(step, at) }) {
			return c.number, nil
		}
		if c.step() != "" && !slices.Contains(known, c.step()) {
			known = append(known, c.step())
		}
	}
	if known == nil {
		return 0, fmt.Errorf("--at %s: %s has no steps; give a model call's number, from 1 to %d", at, o.dir, len(o.calls))
	}
	return 0, fmt.Errorf("--at %s names no step that called a model in %s; %s", at, o.dir, plain.Suggest(at, known))
}

// isNamed reports whether a name stands for a step, for that attempt of it, or for a task
// that it is part of.
func isNamed(step fixtures.ID, name string) bool {
	return step.Step == store.PortableName(name) || step.Scope() == name || stepid.Listed([]string{name}, step.Step) || slices.Contains(stepid.Outer(step.Step), name)
}

// A Change says how a fork differs from its original.
type Change struct {
	// At is the number of the first call that is not replayed.
	At int
	// Reply, if not nil, is that call's answer. Model, if set, is asked in the live calls.
	Reply *string
	Model string
	// MaxCalls, if not nil, is the most live model calls that the fork may make.
	MaxCalls *int
}

// A Fork is a take that started as another did.
type Fork struct {
	Take
	// Replayed and Live count its model calls. Supplied says that one got the user's reply.
	Replayed int  `json:"replayedCalls"`
	Live     int  `json:"liveCalls"`
	Supplied bool `json:"supplied"`

	calls        []call
	isOverBudget bool
}

// Check finds what would stop a fork into dir, before anything is called or written.
func (o *Original) Check(dir string, change Change) error {
	if err := cmp.Or(o.checkFolder(dir), o.checkReach(change.At)); err != nil {
		return err
	}
	request := o.calls[change.At-1].Request
	if change.Reply != nil {
		if _, err := compose.Reply(request, *change.Reply); err != nil {
			return fmt.Errorf("--reply: %w", err)
		}
	}
	if u, err := url.Parse(request.URL); err == nil && change.Model != "" {
		if _, _, err := compose.WithModel(*u, request.Body, change.Model); err != nil {
			return fmt.Errorf("--model: %w", err)
		}
	}
	return nil
}

func (o *Original) checkFolder(dir string) error {
	if dir != "" && files.Within(o.dir, dir) {
		return fmt.Errorf("--record %s would change the take that is forked; name a new folder", dir)
	}
	return checkUnused(dir)
}

// Fork makes a take, and keeps it in dir unless that is empty. With an error, it still says
// how many live calls were made.
func (o *Original) Fork(ctx context.Context, dir string, change Change) (Fork, error) {
	if dir != "" {
		return o.forkInto(ctx, dir, change)
	}
	scratch, err := os.MkdirTemp("", "retake-fork-")
	if err != nil {
		return Fork{}, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // it is scrubbed, and in a temporary folder
	fork, err := o.forkInto(ctx, scratch, change)
	fork.Folder = ""
	return fork, err
}

func (o *Original) forkInto(ctx context.Context, dir string, change Change) (fork Fork, err error) {
	var asked, supplied atomic.Int64
	plan := session.Fork{At: change.At, Model: change.Model, First: o.first}
	plan.Admit = func() bool {
		n := asked.Add(1)
		return change.MaxCalls == nil || n <= int64(*change.MaxCalls)
	}
	if change.Reply != nil {
		plan.Reply = func() string {
			supplied.Add(1)
			return *change.Reply
		}
	}
	fork.Take, err = o.subject.fork(ctx, o.dir, dir, plan)
	fork.Live, fork.Supplied = int(asked.Load()), supplied.Load() > 0
	if change.MaxCalls != nil && fork.Live > *change.MaxCalls {
		fork.Live, fork.isOverBudget = *change.MaxCalls, true
	}
	if err != nil {
		return fork, err
	}
	fork.calls, err = readCalls(dir, o.policy)
	fork.Replayed = max(0, len(fork.calls)-fork.Live-int(supplied.Load()))
	return fork, err
}

// Verify returns an error if a fork is not the one that was asked for.
func (o *Original) Verify(fork Fork, change Change) error {
	var problem error
	switch {
	case fork.Strayed:
		problem = fmt.Errorf("the run asked something new before the fork%s\nIf a value changes on every run, `retake replay --learn` writes a rule for it. If a prompt was edited, fork at that call, or make new takes", fork.Detail)
	case change.Reply != nil && !fork.Supplied:
		problem = fmt.Errorf("the run never made call %d, so the reply was not used; run the command that made the take", change.At)
	case change.At > len(o.calls) && fork.Replayed == 0:
		problem = errors.New("the run asked for none of its replies; run the command that made the take, with the same flags")
	default:
		return nil
	}
	return ledger.Errorf(ledger.CassetteMissing, "%s does not replay: %v", o.dir, problem)
}
