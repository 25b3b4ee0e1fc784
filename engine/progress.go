package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/ledger"
)

// progress is what a run tells [Options.OnProgress], so that it can be resumed after a kill.
type progress struct {
	mu     sync.Mutex
	steps  map[string]ledger.Step
	unsent []string // the ids of those that have changed since the last update
	// generation is the scrubber's at the last report. A new one knows more secrets.
	generation int64
	started    bool
}

// newLedger returns the parts of the run's ledger that are known from its start.
func (r *run) newLedger() *ledger.Ledger {
	l := &ledger.Ledger{
		Version: ledger.Version, RunID: r.id, WorkflowID: r.root.Name(), GraphHash: r.root.hash(), Input: r.Input, Graph: r.root.Graph(),
		Steps: map[string]*ledger.Step{}, Effects: map[string]map[string]string{}, Recording: r.Fixtures,
		State: r.newState(),
	}
	if r.Record != "" {
		l.Recording, l.Takes = r.Record, append(r.earlierTakes(), r.id)
	}
	return l
}

func (r *run) newState() ledger.State {
	return ledger.State{Start: r.start, Now: r.start, Env: r.redactor.digests(r.id), Offline: new(!r.live())}
}

// earlierTakes returns the ids of the runs whose recording this one continues.
func (r *run) earlierTakes() []string {
	if r.FromRun == nil {
		return nil
	}
	return slices.Clone(r.FromRun.Takes)
}

// inherit returns the earlier run's steps that a later run must still know of, even if
// this one never reaches them: those that it may reuse, and those in doubt.
func (in *instance) inherit() map[string]ledger.Step {
	steps := map[string]ledger.Step{}
	for id, old := range in.old {
		t := in.byID[stepid.Root(id)]
		if t != nil && (old.InDoubt || t.seeded || t.afterSeeds() && id != t.id && !stopped(old)) {
			steps[id] = *old
		}
	}
	return steps
}

// report notes the state of a step. One that is as easily had again, as from a recording
// or an earlier ledger, waits for the next report.
func (r *run) report(id string, state ledger.Step) {
	if r.OnProgress == nil {
		return
	}
	p := &r.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps[id] = state
	p.unsent = append(p.unsent, id)
	ranCode := state.Source == ledger.Live && r.Fixtures == ""
	if !state.Seeded && state.Source != ledger.Fixture && (r.live() || ranCode) {
		r.OnProgress(r.nextUpdate())
	}
}

// nextUpdate returns what has changed since the last one. It is the whole ledger at first, and
// whenever the scrubber has learnt a secret. The caller holds the lock of the progress.
func (r *run) nextUpdate() *ledger.Ledger {
	p := &r.progress
	update := &ledger.Ledger{Steps: map[string]*ledger.Step{}, Effects: map[string]map[string]string{}, State: r.newState()}
	generation := r.session.Scrubber().Generation()
	sendsAll := !p.started || generation != p.generation
	if sendsAll {
		p.started, p.generation = true, generation
		p.unsent = sortedKeys(p.steps)
		update = r.newLedger()
		update.Status, update.Error = ledger.Cancelled, ledger.Errorf(ledger.Interrupted, "the run has not ended, or was killed")
	}
	for _, id := range p.unsent {
		step := p.steps[id]
		step.Attempts = slices.Clone(step.Attempts)
		update.Steps[id] = &step
	}
	p.unsent = nil

	r.mu.Lock()
	update.State.Suspended = maps.Clone(r.suspended)
	if sendsAll {
		maps.Copy(update.Effects, r.effects)
	}
	for _, id := range r.unsentEffects {
		update.Effects[id] = r.effects[id]
	}
	r.unsentEffects = nil
	r.mu.Unlock()

	r.redactor.ledger(update)
	return update
}

// reportInFlight says, before the attempt can have an effect, that it may have had one.
// dir is the folder of its program, if it runs one.
func (a *stepAttempt) reportInFlight(dir string) {
	if !a.live {
		return
	}
	a.begun = true
	state := a.Step
	state.Status, state.InDoubt, state.StepDir = ledger.Failed, true, dir
	state.Error = ledger.Errorf(ledger.EffectInDoubt, "the step had begun and not ended")
	a.run.report(a.id, state)
}

// isInDoubt reports whether the earlier run was killed in the middle of the step, and
// nobody has said since what to do about it.
func (s *step) isInDoubt() bool {
	r := s.run
	old := r.old[s.id]
	return old != nil && old.InDoubt && !stepid.Listed(r.Redo, s.id)
}

// salvageEffects keeps what `retake step once` had done in a step that was killed.
func (s *step) salvageEffects() {
	r := s.run
	old := r.old[s.id]
	if old == nil || old.StepDir == "" {
		return
	}
	if state, err := stepdir.Dir(old.StepDir).Read(); err == nil { // the folder is temporary, and may be gone
		s.keepEffects(state.Effects)
	}
}

// keepEffects replaces what the run holds of the step's `retake step once` commands.
func (s *step) keepEffects(effects map[string]string) {
	if len(effects) == 0 {
		return
	}
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	r.effects[s.stableID] = effects
	r.unsentEffects = append(r.unsentEffects, s.stableID)
	s.journal.withEffects = append(s.journal.withEffects, s.stableID)
}
