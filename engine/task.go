package engine

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

const defaultParallel = 8

// execute waits for what the task needs, and then runs it: once, for each item, or in
// a loop.
func (t *task) execute(ctx context.Context) *ledger.Step {
	now := t.instance.start
	for _, id := range t.Needs {
		needed := t.instance.byID[id]
		<-needed.done
		now = later(now, needed.result.Ended)
		t.upstream = worseOf(t.upstream, needed.stoppedBy())
	}
	s := &step{
		run: t.instance.run, task: t, id: t.id, stableID: t.stableID, journal: &t.journal,
		clock: now, bindings: bindings{instance: t.instance, now: now},
	}
	s.Hash = t.hash
	s.noteVariables(t.variables)
	if t.Loop != nil {
		s.bindings.self, s.bindings.turn = t, &ledger.Step{}
	}
	switch {
	case t.seeded && !t.refreshed:
		return s.seed()
	case t.upstream != nil && (!t.RunsAfterFailure() || t.upstream.Code.Class() != ledger.StepFailure):
		return s.skip(ledger.Upstream)
	case t.upstream == nil && t.RunsOnlyAfterFailure():
		return s.skip(ledger.When)
	case t.ForEach == nil && t.Loop == nil:
		return s.execute(ctx)
	}
	if !t.WhenIsPerItem() {
		if result := s.checkCondition(); result != nil {
			return result
		}
	}
	if t.ForEach != nil {
		return s.forEach(ctx)
	}
	return s.loop(ctx)
}

// stoppedBy returns the failure that kept a finished task from its result: its own,
// or one upstream. It is nil if there is none.
func (t *task) stoppedBy() *ledger.Error {
	switch {
	case t.result.Reason == ledger.Upstream:
		return t.upstream
	case stopped(t.result):
		return t.result.Error
	}
	return nil
}

// part returns the step for one item or turn of s.
func (s *step) part(suffix string, j *journal, start time.Time) *step {
	part := &step{run: s.run, task: s.task, id: s.id + suffix, stableID: s.stableID + suffix, journal: j, clock: start, bindings: s.bindings}
	part.bindings.now = start
	part.Hash, part.Reads = spec.Hash(s.task.hash, suffix), s.Reads
	return part
}

// forEach runs the items in parallel. With fail_fast it keeps the results up to
// the lowest index that fails and discards the rest, so that the outcome is the
// same whichever finished first.
func (s *step) forEach(ctx context.Context) *ledger.Step {
	t := s.task
	v, err := t.ForEach.Items.Eval(s.bindings.scope())
	items, isList := v.([]any)
	switch {
	case err != nil:
		return s.settle(nil, expressionFailure(err))
	case !isList:
		return s.settle(nil, ledger.Errorf(ledger.ExpressionError, "for_each needs a list, and got %s; for one that may be null, add ?? []", jsonval.Kind(v)))
	case len(items) == 0 && t.Dialect == spec.Nika:
		return s.skip(ledger.When)
	case len(items) > MaxItems:
		return s.settle(nil, ledger.Errorf(ledger.LimitExceeded, "for_each has %d items, and the limit is %d; work in batches", len(items), MaxItems))
	}
	journals, results := make([]journal, len(items)), make([]*ledger.Step, len(items))
	failFast, resumable := t.FailFast == nil || *t.FailFast, t.afterSeeds()
	width := *cmp.Or(t.MaxParallel, new(defaultParallel))
	stableIDs := s.stableItemIDs(items)
	kept := spread(ctx, len(items), width, func(ctx context.Context, i int) (carryOn bool) {
		item := s.part("["+strconv.Itoa(i)+"]", &journals[i], s.clock)
		item.bindings.item, item.bindings.index, item.resumable = items[i], i, resumable
		if stableIDs != nil {
			item.stableID = stableIDs[i]
		}
		results[i] = item.execute(ctx)
		return !failFast || !stopped(results[i])
	})

	var failure *ledger.Error
	outputs := make([]any, kept)
	for i, result := range results[:kept] {
		s.journal.join(&journals[i])
		outputs[i] = result.Output
		s.clock = later(s.clock, result.Ended)
		if stopped(result) {
			failure = worseOf(failure, result.Error)
		}
	}
	if kept < len(items) {
		s.run.setAside(journals[kept:])
		s.note("discarded", fmt.Sprintf("%s after the one that failed", plain.Count(len(items)-kept, "item")))
	}
	s.Attempt = 1
	return s.finish(outputs, failure)
}

// stableItemIDs names each item by its value, so that its effects stay its own when a
// resumed run has it at another index. It is nil if the items can have no effects.
func (s *step) stableItemIDs(items []any) []string {
	if t := s.task; t.Exec == nil && t.Invoke == nil && t.Agent == nil && t.Workflow == nil {
		return nil
	}
	stableIDs, seen := make([]string, len(items)), map[string]int{}
	for i, item := range items {
		digest := spec.Hash(scrub.Bare(string(jsonval.Compact(s.run.session.Scrubber().ForService().Value(item)))))
		seen[digest]++
		stableIDs[i] = fmt.Sprintf("%s[%s-%d]", s.stableID, digest, seen[digest])
	}
	return stableIDs
}

// spread calls do for each index below n, in order, on up to width goroutines.
// When do returns false, no higher index is started and those that are running
// are cancelled. It returns the number of indexes up to the lowest such.
func spread(ctx context.Context, n, width int, do func(context.Context, int) bool) (kept int) {
	var mu sync.Mutex
	kept, running := n, map[int]context.CancelFunc{}
	parallel.Each(n, width, func(i int) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		mu.Lock()
		running[i] = cancel
		wanted := i < kept
		mu.Unlock()

		failed := wanted && !do(ctx, i)

		mu.Lock()
		defer mu.Unlock()
		delete(running, i)
		if failed {
			kept = min(kept, i+1)
			for other, cancel := range running {
				if other >= kept {
					cancel()
				}
			}
		}
	})
	return kept
}

// loop runs turns until the condition holds. Each turn sees the one before as the
// task itself.
func (s *step) loop(ctx context.Context) *ledger.Step {
	t, resumable := s.task, s.task.afterSeeds()
	s.Attempt = 1
	for i := range t.Loop.Max {
		turn := s.part("#"+strconv.Itoa(i+1), s.journal, s.clock)
		turn.bindings.index, turn.resumable = i, resumable
		result := turn.execute(ctx)
		s.clock, s.bindings.turn = result.Ended, result
		resumable = turn.seeded
		if stopped(result) {
			return s.finish(nil, result.Error)
		}
		if t.Loop.Until == nil {
			continue
		}
		after := s.bindings
		after.index, after.now = i, s.clock
		switch done, failure := after.holds(t, t.Loop.Until); {
		case failure != nil:
			return s.settle(nil, failure)
		case done:
			return s.finish(result.Output, nil)
		}
	}
	if t.Loop.Until != nil {
		return s.settle(nil, ledger.Errorf(ledger.LimitExceeded, "until was still false after %s, the loop's max; raise that or, offline, end the loop with --step-output '%s#1=…'",
			plain.Count(t.Loop.Max, "turn"), s.id))
	}
	return s.finish(s.bindings.turn.Output, nil)
}
