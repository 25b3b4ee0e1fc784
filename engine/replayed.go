package engine

import (
	"regexp"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// acceptReplayed checks the result that an attempt got from its fixture, and makes it the step's.
func (s *step) acceptReplayed(result attempt.Result, w *work) attempt.Result {
	if failure := s.checkReplayedTools(); failure != nil {
		return attempt.Result{Failure: failure}
	}
	if len(result.Stale) > 0 {
		s.note("stale", "replayed although "+result.Stale[0].Path+" differs")
	}
	if result.Fixture.Fake {
		s.Source = ledger.Fake
		s.note("fake", "its fixture was made up, and is no real reply")
	}
	if result.Failure == nil {
		result.Output, result.Failure = s.outputOf(result, w)
	}
	return result
}

// outputOf returns the step's output from a replayed success.
func (s *step) outputOf(replayed attempt.Result, w *work) (output any, _ *ledger.Error) {
	output = replayed.Output
	if w.adopt != nil && !replayed.Fixture.IsNative() {
		var err error
		if output, err = w.adopt(output); err != nil {
			return nil, expressionFailure(err)
		}
	}
	output = asOutput(s.task.Task, output)
	if strings.Contains(jsonval.Text(output), scrub.Marker) { // it did fit its schema, before it was scrubbed
		return output, nil
	}
	return output, s.checkSchema(output)
}

// checkReplayedTools makes a fixture stale if a tool that it stands for has no program any more.
func (s *step) checkReplayedTools() *ledger.Error {
	if s.run.AllowStale {
		return nil
	}
	for _, name := range toolsOf(s.task.Task) {
		if missing := s.run.toolFiles.missing[s.workflow().tool(name.Text)]; missing != nil && missing() != "" {
			return ledger.Errorf(ledger.FixtureStale, "%s: step %q was recorded with the tool %q, which runs %s, and that is missing; add it, or pass --allow-stale",
				ledger.FixtureStale, s.id, name.Text, missing())
		}
	}
	return nil
}

// These match the paths of parts of a fixture's input.
var (
	variablesPath   = regexp.MustCompile(`^input\.env($|\.)`)
	toolFilesPath   = regexp.MustCompile(`^input(\.tools\[\d+])?\.files`)
	declarationPath = regexp.MustCompile(`^input\.tools\[\d+]\.(command|result)$`)
)

// isTolerated reports whether a difference from a fixture leaves it fresh.
func isTolerated(c jsondiff.Change) bool {
	switch {
	case variablesPath.MatchString(c.Path), toolFilesPath.MatchString(c.Path):
		return c.Kind != jsondiff.Changed // one of the two runs did not have it
	case declarationPath.MatchString(c.Path):
		return c.Kind == jsondiff.Added // older fixtures do not hold it
	}
	return isUnsetVariable(c)
}

// isUnsetVariable reports whether a difference from a fixture is only that a variable
// is unset in this run. That matches whatever it was when recorded.
func isUnsetVariable(c jsondiff.Change) bool {
	now, _ := c.New.(string)
	return c.Kind == jsondiff.Changed && strings.HasPrefix(c.Path, "input.body") && expr.HasSymbol(now) && expr.Fits(jsonval.Text(c.Old), now)
}
