package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/ledger"
)

// printEvent prints one line of the timeline.
func (a *app) printEvent(e ledger.Event) {
	switch e.Type {
	case "from-run":
		a.print(plain.Faint, "[from-run] %s", e.Message)
	case "parked":
		a.print(plain.Warning, "[park:%s] %s", e.Step, e.Message)
	case "started":
		a.print(plain.Normal, "[%s] run %s", e.At.Format(time.TimeOnly), e.Message)
	default:
		line := sheet.Dotted(cmp.Or(e.Step, "run"), e.Type, strings.ReplaceAll(e.Message, "\n", " "))
		a.print(eventTone(e), "[%s] %s", e.At.Format(time.TimeOnly), line)
	}
}

func eventTone(e ledger.Event) plain.Tone {
	switch e.Type {
	case "completed":
		return plain.Good
	case "failed", "cancelled":
		return plain.Bad
	case "retry", "on_error", "stale":
		return plain.Warning
	case "skipped", "log":
		return plain.Faint
	}
	return plain.Normal
}

// A runReport is the --json document of a run.
type runReport struct {
	Success bool `json:"success"`
	Data    struct {
		Status   ledger.Status  `json:"status"`
		Output   any            `json:"output"`
		ExitCode int            `json:"exitCode"`
		Error    *ledger.Error  `json:"error,omitempty"`
		Ledger   *ledger.Ledger `json:"ledger,omitempty"`
	} `json:"data"`
}

func newRunReport(result *engine.Result, err error) runReport {
	report := runReport{Success: err == nil}
	report.Data.Status, report.Data.ExitCode = ledger.Failed, exitCode(err)
	if result != nil {
		printed := *result.Ledger
		printed.Ahead = nil // which depends on timing
		report.Data.Status, report.Data.Ledger = result.Status, &printed
	}
	switch failure, failed := errors.AsType[*ledger.Error](err); {
	case err == nil:
		report.Data.Output = result.Outputs
	case failed:
		report.Data.Error = failure
	default:
		report.Data.Error = &ledger.Error{Code: ledger.BadOption, Message: err.Error()}
	}
	return report
}

// reportRun reports how a run ended, and returns the error that gives its exit code. The result
// is nil if it never started.
func (a *app) reportRun(o *runOptions, result *engine.Result, err error) error {
	if a.json {
		a.printJSON(newRunReport(result, err))
	} else if result != nil && result.Outputs != nil {
		a.printValue("Workflow", result.Outputs)
	}
	if failure, failed := errors.AsType[*ledger.Error](err); failed {
		a.reportFailure(o, failure, result != nil)
		err = exitWith(exitCode(err))
	}
	if result != nil && o.record != "" {
		a.reportTake(o.record, result)
	}
	return err
}

// printValue prints what a workflow or a command returned, under a line that sums up its shape.
func (a *app) printValue(what string, v any) {
	shape, first := plain.Capital(jsonval.Kind(v)), v
	if list, ok := v.([]any); ok {
		shape = fmt.Sprintf("Array[%d]", len(list))
		if len(list) > 0 {
			first = list[0]
		}
	}
	if object, _ := first.(map[string]any); len(object) > 0 {
		shape += " — fields: " + plain.Line(strings.Join(slices.Sorted(maps.Keys(object)), ", "), 200)
	}
	a.print(plain.Strong, "%s returned: %s", what, shape)
	a.print(plain.Normal, "Output:")
	a.print(plain.Normal, "%s", strings.TrimSuffix(string(jsonval.Indent(v)), "\n"))
}

// headline returns "CODE message", with the code said once.
func headline(failure *ledger.Error) string {
	if strings.HasPrefix(failure.Message, string(failure.Code)) {
		return failure.Message
	}
	return string(failure.Code) + " " + failure.Message
}

func (a *app) reportFailure(o *runOptions, failure *ledger.Error, started bool) {
	if !started {
		a.say(plain.Bad, "%s", headline(failure))
		return
	}
	a.say(plain.Bad, "✖ Workflow failed: %s", headline(failure))
	if failure.StepID != "" {
		a.say(plain.Normal, "  at step %q", failure.StepID)
	}
	if dir := o.fixtures; failure.Code.Class() == ledger.Recording && dir != "" {
		if _, err := os.Stat(dir); err != nil {
			a.say(plain.Normal, "  there is no folder %s; check its name", dir)
		}
		a.say(plain.Normal, "  to record what is missing or stale, run again with: %s", plain.Command("--agents", "live", "--record", dir, "--fixtures", dir))
	}
}

// reportTake says what a recorded run called, replayed and saved.
func (a *app) reportTake(dir string, result *engine.Result) {
	called, replayed := 0, 0
	for _, s := range result.Steps {
		switch {
		case s.Seeded:
		case s.Input != nil && s.Source == ledger.Live:
			called++
		case s.Source == ledger.Fixture:
			replayed++
		}
	}
	recorded := result.Recorded
	saved := plain.Count(recorded.Exchanges, "HTTP exchange")
	if recorded.Fixtures > 0 {
		saved += " and " + plain.Count(recorded.Fixtures, "call") + " of code steps' own steps and tools"
	}
	a.say(plain.Normal, "retake: %s called and %d replayed, with %s in %s%s", plain.Count(called, "step"), replayed,
		saved, dir, tokenSuffix(recorded.InputTokens, recorded.OutputTokens))
	if len(recorded.Worse) > 0 {
		a.say(plain.Warning, "retake: %s failed or was faked, and such a take never replaces a good one", strings.Join(recorded.Worse, ", "))
	}
	a.sayKeptAside(dir, recorded.KeptAside)
}
