package suite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// options returns the options that run the test offline.
func (t *Test) options(o Options) (engine.Options, error) {
	opts, err := t.scenario.Options()
	opts.Environ, opts.Fixtures = o.Environ, t.Fixtures
	if opts.Now.IsZero() && opts.Fixtures == "" {
		opts.Now = engine.Epoch()
	}
	return opts, err
}

// goldenPath returns where the test's golden is kept.
func (t *Test) goldenPath(o Options) string {
	switch {
	case o.Fixtures != "":
		return filepath.Join(t.Fixtures, "outputs.golden.json")
	case t.Scenario == Happy:
		return t.Path + ".golden.json"
	}
	return t.Path + "." + t.Scenario + ".golden.json"
}

// run runs the test and gives its verdict.
func (t *Test) run(ctx context.Context, o Options) {
	s := t.scenario
	opts, err := t.options(o)
	if err != nil {
		t.Verdict, t.Err = Invalid, err
		return
	}
	result, err := s.workflow.Run(ctx, opts)
	if result != nil {
		t.Ledger = result.Ledger
	}
	failure, _ := errors.AsType[*ledger.Error](err)
	expect := s.written.Expect
	switch {
	case failure != nil && failure.Code.Class() == ledger.Recording:
		t.Verdict, t.Err = NotRecorded, err
	case result == nil && errors.Is(err, fs.ErrNotExist): // a child workflow
		t.Verdict, t.Err = Failed, err
	case result == nil || failure != nil && failure.Code.Class() == ledger.Usage:
		t.Verdict, t.Err = Invalid, err
	case expect != nil:
		t.Err = expect.unmet(result, t.Scenario)
	case !isClean(failure, t.Scenario):
		t.Err = err
	}
	if t.Err != nil {
		t.Verdict = max(t.Verdict, Failed)
	} else if failure == nil && !o.NoGolden {
		t.compare(t.goldenPath(o), result.Outputs, o.Update, expect == nil && (o.Update || !o.GoldensOptional))
	}
}

// isClean reports whether a run ended as any run of its scenario may.
func isClean(failure *ledger.Error, scenario string) bool {
	return failure == nil || scenario == RejectAll && failure.Code == ledger.ApprovalDenied
}

// compare holds the outputs of a completed run to its golden, or pins them.
func (t *Test) compare(path string, outputs map[string]any, update, needed bool) {
	text, err := files.ReadText(path)
	absent := errors.Is(err, fs.ErrNotExist)
	if absent && !needed {
		return
	}
	var golden any
	t.Golden = path
	if err == nil {
		golden, err = jsonval.Parse(text)
	}
	if err == nil {
		t.Drift = drift(golden, outputs)
	}
	switch {
	case err == nil && len(t.Drift) == 0:
	case update:
		t.Drift, t.Err = nil, files.Write(path, jsonval.Indent(outputs))
		if t.Pinned = t.Err == nil; !t.Pinned {
			t.Verdict = Failed
		}
	case absent:
		t.Verdict = NoGolden
	case err != nil:
		t.Verdict, t.Err = Failed, fmt.Errorf("%s is damaged: %w; restore it, or pin it again with --update", path, err)
	default:
		t.Verdict = Failed
	}
}

// drift words each difference between a golden and the outputs of a run.
func drift(golden, outputs any) (lines []string) {
	for _, c := range jsondiff.Compare("outputs", golden, outputs) {
		was, now := c.Excerpts()
		switch c.Kind {
		case jsondiff.Added:
			lines = append(lines, fmt.Sprintf("+ %s · not in the golden (%s)", c.Path, now))
		case jsondiff.Removed:
			lines = append(lines, fmt.Sprintf("- %s · only in the golden (%s)", c.Path, was))
		default:
			lines = append(lines, fmt.Sprintf("~ %s · golden %s, now %s", c.Path, was, now))
		}
	}
	return lines
}

// unmet returns every expectation that the run does not meet.
func (e *expectation) unmet(result *engine.Result, scenario string) error {
	var unmet []error
	add := func(format string, args ...any) { unmet = append(unmet, fmt.Errorf(format, args...)) }
	wantsFailure := e.Error != nil || e.Status != nil && e.Status.Text == string(ledger.Failed)
	switch failure := result.Error; {
	case wantsFailure && failure == nil:
		add("expected the run to fail, and it completed")
	case wantsFailure && e.Error != nil && e.Error.Text != string(failure.Code):
		add("expected the error %s, and got %w", e.Error.Text, failure)
	case !wantsFailure && failure != nil && (e.Status != nil || !isClean(failure, scenario)):
		unmet = append(unmet, failure)
	}
	for _, id := range e.Ran {
		if !ran(result.Ledger, id.Text) {
			add("expected %s to run, and it did not", id.Text)
		}
	}
	for _, id := range e.Skipped {
		if why := whyNotSkipped(result.Ledger, id.Text); why != "" {
			add("expected %s to be skipped, and %s", id.Text, why)
		}
	}
	scope := func(root string) any {
		switch root {
		case "outputs":
			return result.Outputs
		case "status":
			return string(result.Status)
		case "now":
			return result.State.Now.Format(time.RFC3339Nano)
		}
		return expr.Table(func(id string) (any, bool) {
			if s := result.Steps[id]; s != nil {
				return s.Value(), true
			}
			return nil, false
		})
	}
	for _, assertion := range e.Assert {
		if holds, err := assertion.Holds(scope); err != nil {
			add("assert %s: %w", assertion.Code(), err)
		} else if !holds {
			add("assert %s is false%s", assertion.Code(), plain.Cut(assertion.Readings(scope), 300))
		}
	}
	return errors.Join(unmet...)
}

// ran reports whether a step was attempted or, if it has items or turns, any of those.
func ran(l *ledger.Ledger, id string) bool {
	if s := l.Steps[id]; s != nil && l.Steps[id+"[0]"] == nil {
		return attempted(s)
	}
	for step, s := range l.Steps {
		if step != id && stepid.Task(step) == id && attempted(s) && l.Steps[step+"[0]"] == nil {
			return true
		}
	}
	return false
}

// whyNotSkipped says what became of a step that was not skipped, or is "".
func whyNotSkipped(l *ledger.Ledger, id string) string {
	s, task := l.Steps[id], stepid.Task(id)
	switch {
	case s == nil && task != id && ran(l, task):
		return "there was no such item or turn"
	case ran(l, id) && (s == nil || s.Status != ledger.Skipped):
		return "it ran"
	}
	return ""
}

func attempted(s *ledger.Step) bool { return s.Reason != ledger.When && s.Reason != ledger.Upstream }
