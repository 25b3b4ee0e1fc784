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

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/history"
	"github.com/retake/retake/ledger"
)

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	c := &cobra.Command{
		Use:   "run FILE|NAME [flags]",
		Short: "Run a workflow: offline, live, or from its fixtures",
		Long: `Run a workflow. By default models and platforms are faked, code steps run for real
with no network, and time is virtual.`,
		Example: `  retake run lead.retake.yaml --input @lead.json --agents live --record ./fixtures
  retake run lead.retake.yaml --input @lead.json --fixtures ./fixtures
  retake run lead.retake.yaml --step-output 'score={"fit":90}' --deny review`,
		Args: oneWorkflow,
		RunE: func(c *cobra.Command, args []string) error {
			w, err := findWorkflow(&engine.Loader{Children: o.children}, args[0])
			return a.run(c, &o, w, err)
		},
	}
	o.register(c, &a.json)
	return c
}

// workflowsCommand is the spelling that people bring from other tools.
func (a *app) workflowsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "workflows", Aliases: []string{"workflow"}, Short: "Other names for run and test",
		Example: "  retake workflows run lead-outreach --input @lead.json",
		RunE:    chooseSubcommand,
	}
	c.AddCommand(a.runCommand(), a.testCommand())
	return c
}

func oneWorkflow(c *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("name one workflow, as in `%s lead.retake.yaml`", c.CommandPath())
	}
	return nil
}

// findWorkflow loads a workflow by its file or, failing that, by its name.
func findWorkflow(loader *engine.Loader, argument string) (*engine.Workflow, error) {
	info, err := os.Stat(argument)
	switch {
	case err == nil && !info.IsDir(), err != nil && (strings.Contains(argument, ".y") || strings.ContainsAny(argument, `/\`)):
		return loader.Load(argument)
	case err == nil:
		if files, _ := engine.Find(argument); len(files) == 1 { // a folder that cannot be read may still be a name
			return loader.Load(files[0])
		}
	}
	return loader.Named(argument, ".")
}

// run runs a workflow, unless err says that it could not be loaded, and reports.
func (a *app) run(c *cobra.Command, o *runOptions, w *engine.Workflow, err error) error {
	var opts engine.Options
	if err == nil {
		opts, err = a.engineOptions(o, w)
	}
	if err != nil {
		return a.conclude(o, nil, err)
	}
	if opts.Ask == nil {
		opts.Ask = a.asker()
	}
	if !a.json {
		opts.OnEvent = a.printEvent
	}
	opts.OnProgress = a.progressSaver(o.ledgerOut)
	ctx, stop := interruptible(c.Context())
	defer stop()
	result, err := w.Run(ctx, opts)
	if result != nil {
		if saveErr := history.Save(result.Ledger); saveErr != nil {
			a.log.Warn().Msgf("the run cannot be resumed by its id: %v", saveErr)
		}
		if o.ledgerOut != "" {
			if saveErr := files.Write(o.ledgerOut, jsonval.Indent(result.Ledger)); saveErr != nil && err == nil {
				err = failf(exitFailed, "--ledger-out: %w", saveErr)
			} else if saveErr != nil {
				a.log.Warn().Msgf("--ledger-out: %v", saveErr)
			}
		}
	}
	return a.conclude(o, result, err)
}

// progressSaver returns what keeps a run's ledger on the disk while it runs.
func (a *app) progressSaver(ledgerOut string) func(*ledger.Ledger) {
	progress, warned := history.Progress{Copy: ledgerOut}, false
	return func(update *ledger.Ledger) {
		if err := progress.Add(update); err != nil && !warned {
			warned = true
			a.log.Warn().Msgf("the run cannot be resumed if it is killed: %v", err)
		}
	}
}

// printEvent prints one line of the timeline.
func (a *app) printEvent(e ledger.Event) {
	look := map[string]plain.Tone{"completed": plain.Good, "failed": plain.Bad, "cancelled": plain.Bad, "retry": plain.Warning, "on_error": plain.Warning, "stale": plain.Warning, "skipped": plain.Faint, "log": plain.Faint}[e.Type]
	line := cmp.Or(e.Step, "run") + " · " + e.Type
	switch {
	case e.Type == "from-run":
		a.print(plain.Faint, "[from-run] %s", e.Message)
		return
	case e.Type == "parked":
		a.print(plain.Warning, "[park:%s] %s", e.Step, e.Message)
		return
	case e.Type == "started":
		line = "run " + e.Message
	case e.Message != "":
		line += " · " + strings.ReplaceAll(e.Message, "\n", " ")
	}
	a.print(look, "[%s] %s", e.At.Format(time.TimeOnly), line)
}

// An envelope is the --json document of a run.
type envelope struct {
	Success bool `json:"success"`
	Data    struct {
		Status   ledger.Status  `json:"status"`
		Output   any            `json:"output"`
		ExitCode int            `json:"exitCode"`
		Error    *ledger.Error  `json:"error,omitempty"`
		Ledger   *ledger.Ledger `json:"ledger,omitempty"`
	} `json:"data"`
}

// conclude reports how a run ended. The result is nil if it never started.
func (a *app) conclude(o *runOptions, result *engine.Result, err error) error {
	failure, failed := errors.AsType[*ledger.Error](err)
	if a.json {
		doc := envelope{Success: err == nil}
		doc.Data.Status, doc.Data.ExitCode, doc.Data.Error = ledger.Failed, exitCode(err), failure
		if err != nil && !failed {
			doc.Data.Error = &ledger.Error{Code: ledger.BadOption, Message: err.Error()}
		}
		if result != nil {
			printed := *result.Ledger
			printed.Ahead = nil // which depends on timing
			doc.Data.Status, doc.Data.Ledger = result.Status, &printed
		}
		if err == nil {
			doc.Data.Output = result.Outputs
		}
		a.printJSON(doc)
	} else if result != nil && result.Outputs != nil {
		a.printValue("Workflow", result.Outputs)
	}
	if failed {
		a.reportFailure(o, failure, result != nil)
		err = exitWith(exitCode(err))
	}
	if result != nil && o.record != "" {
		a.reportTake(o.record, result)
	}
	return err
}

// printValue prints what a workflow or a command returned, after its shape.
func (a *app) printValue(what string, v any) {
	kind := jsonval.Kind(v)
	shape, first := strings.ToUpper(kind[:1])+kind[1:], v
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
		saved, dir, tokens(recorded.InputTokens, recorded.OutputTokens))
	if len(recorded.Worse) > 0 {
		a.say(plain.Warning, "retake: %s failed or was faked, and such a take never replaces a good one", strings.Join(recorded.Worse, ", "))
	}
	a.sayKeptAside(dir, recorded.KeptAside)
}
