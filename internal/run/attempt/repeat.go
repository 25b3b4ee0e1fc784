package attempt

import (
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/ledger"
)

// A Repeat says that a run does again what earlier takes have done, for new replies from
// its models. Nothing else with an effect is done twice.
type Repeat struct {
	// Step names the only step whose model calls are repeated. If empty, all are.
	Step string
	// Tried holds the tasks that an earlier take has run. Any other runs live.
	Tried []string
	// Live holds the tools and the URL patterns that may be given new input.
	Live []string
}

func (p *Repeat) wantsModels(step string) bool {
	return p.Step == "" || stepid.Listed([]string{p.Step}, step)
}

// chooseRepeat is [Runner.Choose] for a run that repeats.
func (r *Runner) chooseRepeat(w *Work) Method {
	repeat := r.mode.Repeat
	isWanted := w.Reach == ToModel && repeat.wantsModels(w.Step)
	// A fork is one of many, so nothing in it is done for the first time.
	isFirst := !slices.Contains(repeat.Tried, stepid.Task(w.Step)) && !r.session.Forks()
	switch {
	case !isWanted && w.Reach != ToCode && r.isRecorded(w):
		return replayed
	case isFirst, w.Tool != "" && slices.Contains(repeat.Live, w.Tool):
		return live
	case w.Tool != "":
		return withheld
	}
	return repeated
}

// forTransport returns the rule for the requests of a step.
func (p *Repeat) forTransport(w *Work) *session.Repeat {
	rule := session.NewRepeat(p.wantsModels(w.Step), p.Live)
	for n := range w.Attempts {
		rule.Scopes = append(rule.Scopes, fixtures.ID{Step: w.Step, Attempt: n + 1}.Scope())
	}
	return rule
}

func notRepeated(tool string) Result {
	return Result{Failure: ledger.Errorf(ledger.NotRepeated,
		"the tool %s was not run: an earlier take gave it another input, and it may have an effect; to run it, pass --live %[1]s", tool)}
}
