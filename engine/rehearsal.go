package engine

import (
	"maps"
	"regexp"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// isAnswer reports whether a step's result is what somebody said it is.
func isAnswer(t *spec.Task, s *ledger.Step) bool {
	return s.Source == ledger.Supplied || s.Reason == ledger.Parked || s.Attempt > 0 && (t.Approval != nil || t.Signal != nil)
}

// markRehearsed marks the rehearsed steps of a ledger from before [ledger.Step.Rehearsed].
// Such a ledger does not say whether its run was live, so an answer counts as real only
// if the run made a live call, or finished a program after the answer.
func (r *run) markRehearsed() {
	from := r.FromRun
	mayBeLive := regexp.MustCompile(`^local-\d{13}$`).MatchString(from.RunID) // other ids are digests, which only offline runs get
	actedOn := map[string]bool{}
	for id, old := range r.old {
		if old.Source == ledger.Live && old.Input != nil {
			return
		}
		if old.Source == ledger.Live && mayBeLive && !stopped(old) {
			maps.Copy(actedOn, ledger.Upto(from.Graph, stepid.Root(id)))
		}
	}
	marked := make(map[string]*ledger.Step, len(r.old))
	for id, old := range r.old {
		step := *old
		if _, t, err := r.root.taskOf(id); err == nil {
			step.Replayed = t.Exec != nil && !mayBeLive && from.Recording != ""
			step.Rehearsed = isAnswer(t, old) && !actedOn[stepid.Root(id)]
		}
		marked[id] = &step
	}
	r.old = marked
}
