package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// A run with [Options.FromRun] resumes an earlier one. A step is seeded if it takes its result
// from that run's ledger instead of running. That needs every step before it to be seeded too.

// fingerprint identifies what, besides other tasks, decides the task's result.
func (t *task) fingerprint() string {
	w, parts := t.instance.workflow, []string{t.Hash}
	for _, name := range t.ReadsVars {
		read := map[string]any{name: t.instance.vars[name]}
		if name == "" {
			read = t.instance.vars
		}
		parts = append(parts, t.instance.hashable(read))
	}
	if t.ModelCall() != nil && w.spec.Model != nil {
		parts = append(parts, w.spec.Model.Text)
	}
	if t.Workflow != nil {
		if child, err := w.child(t.Task); err == nil {
			parts = append(parts, child.deepHash(nil))
		}
	}
	return spec.Hash(parts...)
}

// hash returns the [ledger.Ledger.GraphHash].
func (w *Workflow) hash() string {
	var parts []string
	for _, t := range w.spec.Tasks {
		parts = append(parts, t.Hash)
	}
	if w.spec.Model != nil {
		parts = append(parts, w.spec.Model.Text)
	}
	return spec.Hash(parts...)
}

// deepHash changes with anything in the workflow or its children.
func (w *Workflow) deepHash(callers []*Workflow) string {
	parts := []string{w.spec.Digest}
	for _, t := range w.spec.Tasks {
		parts = append(parts, t.Hash)
		if t.Workflow != nil && !slices.Contains(callers, w) {
			if child, err := w.child(t); err == nil {
				parts = append(parts, child.deepHash(append(slices.Clip(callers), w)))
			}
		}
	}
	return spec.Hash(parts...)
}

// afterSeeds reports whether every task that this one needs is seeded.
func (t *task) afterSeeds() bool {
	return t.instance.resumable && !slices.ContainsFunc(t.Needs, func(id string) bool { return !t.instance.byID[id].seeded })
}

// canSeed reports whether the earlier run's result can stand for a step of the task.
func (t *task) canSeed(id, hash string) bool { return t.instance.whyNotSeeded(id, hash) == "" }

// whyNotSeeded says why the earlier run's result cannot stand for a step, or is "".
func (r *run) whyNotSeeded(id, hash string) string {
	switch old := r.old[id]; {
	case old == nil:
		return "is new"
	case old.Hash != hash:
		return "changed"
	case stopped(old):
		return "did not finish"
	}
	for _, part := range r.partsOf(id) {
		switch old := r.old[part]; {
		case old.Status == ledger.Completed && r.answersOtherwise(part, old):
			return "is given another answer"
		case old.InDoubt:
			return "is in doubt"
		case old.Rehearsed && r.live():
			return "was only rehearsed"
		case r.changedRead(old) != "":
			return "read " + r.changedRead(old) + ", which has changed"
		case r.wouldDoBetter(old) && old.Source == ledger.Fake:
			return "was only faked"
		case r.wouldDoBetter(old):
			return "was only replayed"
		case stepid.Listed(r.Redo, part) || stepid.Listed(r.Rerun, part):
			return "is asked for again"
		}
	}
	return ""
}

// answersOtherwise reports whether the options give a finished step another result.
func (r *run) answersOtherwise(id string, old *ledger.Step) bool {
	_, t, err := r.root.taskOf(id)
	if err != nil || isWhole(id, t) {
		return false
	}
	answer, given := stepid.Lookup(r.StepOutputs, id)
	switch {
	case given:
		answer = asOutput(t, answer)
	case t.Approval != nil:
		answer, given = r.decision(id)
	case t.Signal != nil:
		answer, given = r.Signals[t.Signal.Name.Text]
	}
	return given && jsonval.Text(r.redactor.value(answer)) != jsonval.Text(old.Output)
}

// isWhole reports whether id names a for_each or a loop, and not one item or turn.
func isWhole(id string, t *spec.Task) bool {
	return !stepid.IsIndexed(id) && (t.ForEach != nil || t.Loop != nil)
}

// wouldDoBetter reports whether this run would call or replay a step that the earlier
// run faked, or call one that it replayed.
func (r *run) wouldDoBetter(old *ledger.Step) bool {
	name, isModel := old.Input["model"].(string)
	calls := r.LiveAgents || r.LivePlatform && !isModel
	if old.Source == ledger.Fake {
		m, _ := model.Parse(name) // a step with no model gives the zero Model, which is no mock
		return !m.Mock && (calls || r.Fixtures != "")
	}
	return (old.Source == ledger.Fixture || old.Replayed) && calls && r.Fixtures == ""
}

// refreshSecrets has a seeded task run again if one that is to run reads a secret in
// its output, which no ledger keeps. What else followed it stays done.
func (in *instance) refreshSecrets() {
	refresh := func(ids []string) {
		for _, id := range ids {
			if read := in.byID[id]; read.seeded {
				read.refreshed = !in.hasWholeOutput(read.id)
			}
		}
	}
	if in.caller != nil { // its parent goes on with the outputs
		refresh(in.workflow.spec.OutputsRead)
	}
	for _, t := range slices.Backward(in.tasks) {
		if !t.seeded || t.refreshed {
			refresh(t.Reads)
		}
	}
}

// hasWholeOutput reports whether the earlier run's ledger has all of a step's output.
func (r *run) hasWholeOutput(id string) bool {
	_, whole := r.redactor.original(r.old[id].Output)
	return whole
}

// partsOf returns a step of the earlier run, with its items, turns and children.
func (r *run) partsOf(id string) []string { return append([]string{id}, r.oldParts[id]...) }

// seed ends the step with the earlier run's result.
func (s *step) seed() *ledger.Step {
	r := s.run
	var result *ledger.Step
	for _, id := range r.partsOf(s.id) {
		old := *r.old[id]
		old.Attempts, old.Seeded = slices.Clone(old.Attempts), true
		old.Output, _ = r.redactor.original(old.Output) // if a later step needed a lost secret, this one would have run again
		s.journal.steps = append(s.journal.steps, entry{id, &old})
		r.report(id, old)
		r.attempts.Inherit(id, r.asRecorded(old))
		if id == s.id {
			result = &old
		}
	}
	s.seeded = true
	s.clock = later(s.clock, result.Ended)
	result.Ended = s.clock
	s.note("seeded", "")
	return result
}

// asRecorded returns a reused step with its input as a fixture holds it, or with none if
// the ledger lacks a part of its input or output.
func (r *run) asRecorded(old ledger.Step) *ledger.Step {
	if r.Record == "" || old.Input == nil {
		return &old
	}
	input, hasInput := r.redactor.original(old.Input)
	_, hasOutput := r.redactor.original(old.Output)
	old.Input = nil
	if hasInput && hasOutput {
		old.Input, _ = input.(map[string]any)
	}
	return &old
}

// resume inherits the earlier run's effects and what its suspended steps saved.
func (r *run) resume() {
	r.old, r.oldParts = r.FromRun.AllSteps(), map[string][]string{}
	if r.FromRun.State.Offline == nil {
		r.markRehearsed()
	}
	for _, id := range slices.Sorted(maps.Keys(r.old)) {
		for _, outer := range stepid.Outer(id) {
			r.oldParts[outer] = append(r.oldParts[outer], id)
		}
	}
	all := map[string]map[string]string{}
	maps.Copy(all, r.FromRun.Effects)
	if r.FromRun.Ahead != nil {
		maps.Copy(all, r.FromRun.Ahead.Effects)
	}
	for step, effects := range all {
		r.effects[step] = map[string]string{}
		for key, result := range effects {
			r.effects[step][key] = r.redactor.restore.Replace(result)
		}
	}
	for step, saved := range r.FromRun.State.Suspended {
		r.suspended[step], _ = r.redactor.original(saved) // a secret in it is lost either way
	}
}

// describeSeeds says what the instance takes from the earlier run, and what it runs
// again although that had finished it.
func (in *instance) describeSeeds() []string {
	var lines []string
	seeded := 0
	if in.FromRun.GraphHash != in.workflow.hash() {
		lines = append(lines, "the workflow has changed since that run")
	}
	for _, t := range in.tasks {
		old := in.old[t.id]
		switch why := in.whyNotSeeded(t.id, t.hash); {
		case t.refreshed:
			lines = append(lines, t.id+" runs again: a later step needs a secret or an --env value that it gave, which no ledger keeps")
		case t.seeded:
			seeded++
		case old == nil || stopped(old):
		case why == "":
			lines = append(lines, t.id+" runs again: it follows a step that does")
		default:
			lines = append(lines, t.id+" runs again: it "+why)
		}
	}
	return slices.Insert(lines, 0, fmt.Sprintf("%d step(s) seeded from %s", seeded, in.FromRun.RunID))
}
