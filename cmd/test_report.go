package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

// updateLine returns the command that pins a test's outputs.
func updateLine(o *testOptions, t *suite.Test) string {
	words := []string{"retake", "test", t.Path, "--update"}
	if t.Scenario != suite.Happy {
		words = append(words, "--scenario", t.Scenario)
	}
	if o.fixtures != "" {
		words = append(words, "--fixtures", o.fixtures)
	}
	for _, child := range o.children {
		words = append(words, "--child", child)
	}
	return plain.Command(words...)
}

// explainTest returns what there is to say about a test besides its verdict.
func explainTest(o *testOptions, t *suite.Test) string {
	update := updateLine(o, t)
	failure, _ := errors.AsType[*ledger.Error](t.Err)
	switch {
	case t.Pinned:
		return fmt.Sprintf("✔ golden written · %s\n  review it once and commit it; from then on `retake test` holds the workflow to it", t.Golden)
	case t.Verdict == suite.NoGolden:
		return fmt.Sprintf("no golden yet for %s\n  A golden pins the workflow's outputs in this offline run, and later runs must match it.\n  create it:   %s\n  then commit: %s", t.Path, update, t.Golden)
	case len(t.Drift) > 0:
		return fmt.Sprintf("✖ outputs drifted from the golden · %s\n  %s\n  intended? re-pin with: %s", t.Golden, strings.Join(driftLines(t.Drift), "\n  "), update)
	case t.Err == nil:
		return ""
	case t.Verdict == suite.NotRecorded && t.Fixtures != "" && !errors.Is(t.Err, suite.ErrSharedFixtures):
		return fmt.Sprintf("%v\n  record it: %s", t.Err,
			plain.Command("retake", "run", t.Path, "--scenario", t.Scenario, "--agents", "live", "--record", t.Fixtures, "--fixtures", t.Fixtures))
	case failure != nil && failure.StepID != "":
		return fmt.Sprintf("%v\n  at step %q", t.Err, failure.StepID)
	}
	return t.Err.Error()
}

// driftLines cuts a long drift short.
func driftLines(drift []string) []string {
	const most = 50
	if len(drift) > most {
		return append(drift[:most:most], "and "+plain.Count(len(drift)-most, "more difference"))
	}
	return drift
}

type testCounts struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	Total  int `json:"total"`
}

func countTests(tests []*suite.Test) testCounts {
	passed := 0
	for _, t := range tests {
		if t.Verdict == suite.Passed {
			passed++
		}
	}
	return testCounts{Passed: passed, Failed: len(tests) - passed, Total: len(tests)}
}

func (a *app) printSuite(o *testOptions, report *suite.Report) {
	several := slices.ContainsFunc(report.Tests, func(t *suite.Test) bool { return t.Path != report.Tests[0].Path })
	for i, t := range report.Tests {
		if several && (i == 0 || t.Path != report.Tests[i-1].Path) {
			a.print(plain.Strong, "%s", t.Path)
		}
		if t.Verdict == suite.Passed {
			a.print(plain.Good, "✓  %-12s (%.2fs)", t.Scenario, t.Duration.Seconds())
		} else {
			a.print(plain.Bad, "✗  %-12s (%.2fs)", cmp.Or(t.Scenario, t.Path), t.Duration.Seconds())
		}
		if !several || t.Verdict > suite.NoGolden {
			for _, moment := range t.Timeline() {
				a.print(plain.Faint, "    [%8v] %-20s %s", moment.At, moment.Step, moment.Outcome)
			}
		}
		if text := explainTest(o, t); text != "" {
			a.print(plain.Normal, "%s", text)
		}
	}
	if o.coverage {
		coverage := report.Coverage()
		a.print(plain.Strong, "coverage: %d of %d reached", coverage.Reached, coverage.Total)
		for _, p := range coverage.Missed {
			a.print(plain.Warning, "  %s · %s · never %s", p.File, p.Step, p.Outcome)
		}
	}
	n := countTests(report.Tests)
	a.print(plain.Strong, "summary: %d passed, %d failed (of %d)", n.Passed, n.Failed, n.Total)
}

type scenarioReport struct {
	Name     string         `json:"name"`
	Workflow string         `json:"workflow"`
	File     string         `json:"file"`
	Passed   bool           `json:"passed"`
	ExitCode int            `json:"exitCode"`
	Seconds  float64        `json:"duration_s"`
	Error    string         `json:"error,omitempty"`
	Golden   string         `json:"golden,omitempty"`
	Pinned   bool           `json:"pinned,omitzero"`
	Drift    []string       `json:"drift,omitempty"`
	Events   []ledger.Event `json:"events"`
}

// A suiteReport is the --json document of a suite.
type suiteReport struct {
	Summary   testCounts       `json:"summary"`
	Scenarios []scenarioReport `json:"scenarios"`
	Coverage  *suite.Coverage  `json:"coverage,omitempty"`
}

func newSuiteReport(o *testOptions, report *suite.Report) suiteReport {
	doc := suiteReport{Summary: countTests(report.Tests)}
	for _, t := range report.Tests {
		s := scenarioReport{
			Name: t.Scenario, Workflow: t.Workflow, File: t.Path, Passed: t.Verdict == suite.Passed, ExitCode: verdictCode(t.Verdict),
			Seconds: math.Round(t.Duration.Seconds()*1000) / 1000, Golden: t.Golden, Pinned: t.Pinned, Drift: driftLines(t.Drift),
		}
		if !s.Passed {
			s.Error = explainTest(o, t)
		}
		if t.Ledger != nil {
			s.Events = t.Ledger.Events
		}
		doc.Scenarios = append(doc.Scenarios, s)
	}
	if o.coverage {
		doc.Coverage = new(report.Coverage())
	}
	return doc
}
