// Package hunt finds the reply at fault by experiment. It runs a workflow or a command again
// and again, with new replies from its models, and repeats nothing else that has an effect.
//
// [Flaky] makes whole takes, [Original.Fork] makes one that starts as another did, and
// [Bisection.Run] forks a failed take until it knows which reply made failure likely.
package hunt

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/explain/hunt/changepoint"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/ledger"
)

// A Subject is what a hunt runs: a [Workflow] or a [Command]. A take that fails is no error.
// An error means that the next take would fare no better.
type Subject interface {
	// next makes the next whole take, in the folder dir.
	next(ctx context.Context, dir string) (Take, error)
	// fork makes a take in dir that starts as the one in from did.
	fork(ctx context.Context, from, dir string, fork session.Fork) (Take, error)
	// focus lets later forks stop after the step at which this take failed.
	focus(failed Take)
	rank(takes []Take, policy *match.Policy) (*flaky.Ranking, error)
}

// An Outcome is how a take ended.
type Outcome = changepoint.Outcome

// The outcomes. A take is inconclusive if it was kept from making a request.
const (
	Passed       = changepoint.Passed
	Failed       = changepoint.Failed
	Inconclusive = changepoint.Inconclusive
)

// A Take is one run of a subject.
type Take struct {
	Folder  string  `json:"folder,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Detail follows the outcome in a sentence, as in "failed at extract".
	Detail string `json:"detail,omitempty"`
	// FailedTests names those that a command's test runner said had failed.
	FailedTests []string `json:"failedTests,omitempty"`

	// Strayed says that a fork asked something new before it got to its first live call.
	Strayed bool `json:"-"`
	// Code, Output and ModelCalls are a command's. Output is the end of what it printed, if
	// that was hidden.
	ModelCalls int    `json:"-"`
	Code       int    `json:"-"`
	Output     string `json:"-"`
	// Result and Failure are a workflow's.
	Result  *engine.Result `json:"-"`
	Failure *ledger.Error  `json:"-"`

	passedTests map[string]bool
}

// String says how the take ended.
func (t Take) String() string {
	switch t.Outcome {
	case Passed:
		return "completed"
	case "":
		return "its ending is not known"
	}
	return string(t.Outcome) + t.Detail
}

// clears reports whether the take's failure is known to be that of other tests than this one.
func (t Take) clears(test string) bool { return len(t.FailedTests) > 0 && t.passedTests[test] }

// judgedBy returns a failed take as it would have ended had only some tests counted.
func (t Take) judgedBy(tests []string) Take {
	switch {
	case t.Outcome != Failed || len(tests) == 0 || len(t.FailedTests) == 0:
		// There are no verdicts to go by.
	case slices.ContainsFunc(tests, func(test string) bool { return slices.Contains(t.FailedTests, test) }):
		// One of them failed, so the outcome stands.
	case slices.ContainsFunc(tests, t.clears):
		t.Outcome = Passed
	default:
		t.Outcome, t.Detail = Inconclusive, ": it failed"+t.Detail+", and did not finish "+tests[0]
	}
	return t
}

func interruption() error { return ledger.Errorf(ledger.Interrupted, "the run was interrupted") }

// checkUnused refuses a folder that a take would be recorded over.
func checkUnused(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 { // a folder that cannot be used is reported when it is written
		return fmt.Errorf("%s holds an earlier take, and a rare failure is worth keeping; give --record a new folder, or delete that one", dir)
	}
	return nil
}
