package attempt

import (
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/ledger"
)

// A Repeat says that earlier takes have been made, and that the work is done again for new
// replies from its models. Nothing else with an effect is done twice.
type Repeat struct {
	// AsksModels says that the work's model calls are sent, even those that are recorded.
	AsksModels bool
	// WasTried says that an earlier take has done the work. If none has, it runs live.
	WasTried bool
	// Live holds the tools and the URL patterns that may be given new input.
	Live []string
}

// chooseRepeat is [Runner.Choose] for work that has a [Repeat].
func (r *Runner) chooseRepeat(w *Work) Method {
	wantsNewReply := w.Reach == ToModel && w.Repeat.AsksModels
	// A fork is one of many, so nothing in it is done for the first time.
	isFirst := !w.Repeat.WasTried && !r.session.Forks()
	switch {
	case !wantsNewReply && w.Reach != ToCode && r.isRecorded(w):
		return replayed
	case isFirst, w.Tool != "" && slices.Contains(w.Repeat.Live, w.Tool):
		return live
	case w.Tool != "":
		return withheld
	}
	return repeated
}

// repeatRule returns the rule for the requests of work that has a [Repeat].
func (w *Work) repeatRule() *session.Repeat {
	rule := session.NewRepeat(w.Repeat.AsksModels, w.Repeat.Live)
	for n := range w.Attempts {
		rule.Scopes = append(rule.Scopes, fixtures.ID{Step: w.Step, Attempt: n + 1}.Scope())
	}
	return rule
}

func notRepeated(tool string) Result {
	return Result{Failure: ledger.Errorf(ledger.NotRepeated,
		"the tool %s was not run: an earlier take gave it another input, and it may have an effect; to run it, pass --live %[1]s", tool)}
}
