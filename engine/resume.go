package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/ledger"
)

// fingerprint identifies what, besides other tasks, decides the task's result.
func (t *task) fingerprint() string {
	w, parts := t.frame.workflow, []string{t.Hash}
	for _, name := range t.ReadsVars {
		read := map[string]any{name: t.frame.vars[name]}
		if name == "" {
			read = t.frame.vars
		}
		// Even a digest of a password has no place in a ledger.
		parts = append(parts, string(t.frame.policy.Scrubber().Bytes(jsonval.Compact(read))))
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

// deepHash changes with anything in the workflow or its children.
func (w *Workflow) deepHash(callers []*Workflow) string {
	parts := []string{w.spec.Digest}
	for _, t := range w.spec.Tasks {
		if parts = append(parts, t.Hash); t.Workflow != nil && !slices.Contains(callers, w) {
			if child, err := w.child(t); err == nil {
				parts = append(parts, child.deepHash(append(slices.Clip(callers), w)))
			}
		}
	}
	return spec.Hash(parts...)
}

// afterSeeds reports whether all that the task needs was taken from the earlier run.
func (t *task) afterSeeds() bool {
	return t.frame.resumable && !slices.ContainsFunc(t.Needs, func(id string) bool { return !t.frame.byID[id].seeded })
}

// canSeed reports whether the earlier run's result can stand for a step of the task.
func (t *task) canSeed(id, hash string) bool { return t.frame.whyNotSeeded(id, hash, t.Task) == "" }

// whyNotSeeded says why the earlier run's result cannot stand for a step, or is "".
func (r *run) whyNotSeeded(id, hash string, t *spec.Task) string {
	old := r.FromRun.Steps[id]
	switch {
	case old == nil:
		return "is new"
	case old.Hash != hash:
		return "changed"
	case stopped(old):
		return "did not finish"
	}
	parts := r.partsOf(id, t)
	for _, part := range parts {
		s := r.FromRun.Steps[part]
		output, whole := r.censor.original(s.Output)
		supplied, given := lookup(r.StepOutputs, part)
		switch {
		case given && s.Status == ledger.Completed && (part != id || len(parts) == 1 || t.Workflow != nil) && jsonval.Text(asOutput(t, supplied)) != jsonval.Text(output):
			return "has another --step-output"
		case !whole:
			return "gave a secret or an --env value, which no ledger keeps"
		case s.Source == ledger.Fake && r.wouldNotFake(s):
			return "was only faked"
		case listed(r.Redo, part) || listed(r.Rerun, part):
			return "is asked for again"
		}
	}
	return ""
}

// wouldNotFake reports whether this run has something better for a step that the
// earlier run faked.
func (r *run) wouldNotFake(old *ledger.Step) bool {
	name, isModel := old.Input["model"].(string)
	m, _ := model.Parse(name) // what is no model is no mock
	return !m.Mock && (r.LiveAgents || r.Fixtures != "" || r.LivePlatform && !isModel)
}

// partsOf returns a step of the earlier run, with its items, turns and children.
func (r *run) partsOf(id string, t *spec.Task) []string {
	parts := []string{id}
	if isPart := strings.HasSuffix(id, "]") || strings.Contains(id[strings.LastIndexByte(id, '.')+1:], "#"); t.Workflow != nil || !isPart && (t.ForEach != nil || t.Loop != nil) {
		for _, separator := range []string{"#", ".", "["} {
			first, _ := slices.BinarySearch(r.oldSteps, id+separator)
			for i := first; i < len(r.oldSteps) && strings.HasPrefix(r.oldSteps[i], id+separator); i++ {
				parts = append(parts, r.oldSteps[i])
			}
		}
	}
	return parts
}

// seed ends the step with the earlier run's result.
func (s *step) seed() *ledger.Step {
	r := s.task.frame.run
	var result *ledger.Step
	for _, id := range r.partsOf(s.id, s.task.Task) {
		old := *r.FromRun.Steps[id]
		old.Attempts = slices.Clone(old.Attempts)
		old.Output, _ = r.censor.original(old.Output) // it was checked when the step was chosen
		if s.journal.steps = append(s.journal.steps, entry{id, &old}); id == s.id {
			result = &old
		}
	}
	s.seeded, s.clock = true, later(s.clock, result.Ended)
	result.Ended = s.clock
	s.note("seeded", "")
	return result
}

// resume takes over the earlier run's effects and what its suspended steps saved.
func (r *run) resume() {
	r.oldSteps = slices.Sorted(maps.Keys(r.FromRun.Steps))
	for step, effects := range r.FromRun.Effects {
		r.effects[step] = map[string]string{}
		for key, result := range effects {
			r.effects[step][key] = r.censor.restore.Replace(result)
		}
	}
	for step, saved := range r.FromRun.State.Suspended {
		r.suspended[step], _ = r.censor.original(saved) // a secret in it is lost either way
	}
}

// describeSeeds says what the frame takes from the earlier run, and what it runs
// again although that had finished it.
func (f *frame) describeSeeds() []string {
	lines, seeded := []string{""}, 0
	if f.FromRun.GraphHash != f.workflow.hash() {
		lines = append(lines, "the workflow has changed since that run")
	}
	for _, t := range f.tasks {
		old := f.FromRun.Steps[t.id]
		switch why := f.whyNotSeeded(t.id, t.hash, t.Task); {
		case t.seeded:
			seeded++
		case old == nil || stopped(old):
		case why == "":
			lines = append(lines, t.id+" runs again: it follows a step that does")
		default:
			lines = append(lines, t.id+" runs again: it "+why)
		}
	}
	lines[0] = fmt.Sprintf("%d step(s) seeded from %s", seeded, f.FromRun.RunID)
	return lines
}
