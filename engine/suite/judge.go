package suite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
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
		t.compare(result.Outputs, o)
	}
}

// isClean reports whether a run ended as any run of its scenario may.
func isClean(failure *ledger.Error, scenario string) bool {
	return failure == nil || scenario == RejectAll && failure.Code == ledger.ApprovalDenied
}

// compare holds the outputs of a completed run to its golden, or pins them.
func (t *Test) compare(outputs map[string]any, o Options) {
	path := t.goldenPath(o)
	needed := t.scenario.written.Expect == nil && (o.Update || !o.GoldensOptional)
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
	case o.Update:
		t.Drift = nil
		t.Err = files.Write(path, jsonval.Indent(outputs))
		t.Pinned = t.Err == nil
		if !t.Pinned {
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
