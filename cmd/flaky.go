package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/inspect"
	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/internal/plain"
	"github.com/retake/retake/internal/take"
	"github.com/retake/retake/ledger"
)

type flakyOptions struct {
	runOptions
	runs int
	step string
}

func (o *flakyOptions) folder(take int) string { return filepath.Join(o.record, strconv.Itoa(take)) }

func (a *app) flakyCommand() *cobra.Command {
	var o flakyOptions
	c := &cobra.Command{
		Use:   "flaky FILE|NAME --agents live --record DIR [flags]",
		Short: "Run a workflow many times, and rank its unsteady steps",
		Long: `Run a workflow live many times, and rank its steps by failures, schema breaks,
distinct answers and latency. Each take is kept in DIR/1, DIR/2 and so on, and
replays alone.

Only model calls repeat: http and invoke steps run once, and are replayed in the
later takes. It takes the flags of ` + "`retake run`" + `, and exits 0 whatever it finds.`,
		Example: `  retake flaky lead.retake.yaml --input @lead.json --runs 10 --agents live --record takes
  retake flaky lead.retake.yaml --input @lead.json --step draft --fixtures fixtures --agents live --record takes`,
		Args: oneWorkflow,
		RunE: func(c *cobra.Command, args []string) error { return a.flaky(c, args[0], &o) },
	}
	c.Flags().IntVar(&o.runs, "runs", 10, "the `number` of takes")
	c.Flags().StringVar(&o.step, "step", "", "repeat only the step with this `id`, replay what it needs, and stop after it")
	o.register(c, &a.json)
	c.MarkFlagsMutuallyExclusive("step", "until")
	return c
}

// A flakyReport is the --json document of the command.
type flakyReport struct {
	*inspect.Ranking
	// Folders holds the finished takes, in order.
	Folders []string `json:"folders"`
	// Replay and Diff are command lines for a take that shows the trouble.
	Replay string `json:"replay,omitempty"`
	Diff   string `json:"diff,omitempty"`
	// Stopped says why there are fewer takes than were asked for.
	Stopped string `json:"stopped,omitempty"`
}

func (a *app) flaky(c *cobra.Command, workflow string, o *flakyOptions) error {
	w, err := findWorkflow(&engine.Loader{Children: o.children}, workflow)
	if err != nil {
		return err
	}
	opts, err := a.flakyOptions(o, w)
	if err != nil {
		return err
	}
	a.say(normal, "retake: %s", liveCalls(w, opts, o))
	ctx, stop := interruptible(c.Context())
	defer stop()
	takes, ledgers, stopped := a.recordTakes(ctx, w, opts, o)
	if len(takes) == 0 {
		return stopped
	}

	report := flakyReport{Ranking: inspect.Rank(takes)}
	for _, t := range takes {
		report.Folders = append(report.Folders, t.Name)
	}
	bad, good := report.Samples()
	if bad > 0 {
		report.Replay = replayLine(c.Flags(), workflow, o.folder(bad), opts.Until)
	}
	if good > 0 {
		report.Diff = plain.Command("retake", "diff", o.folder(good), o.folder(bad))
	}
	if stopped != nil {
		report.Stopped = stopped.Error()
	}
	a.printFlakyReport(report, bad)
	if o.ledgerOut != "" {
		if err := take.WriteFile(o.ledgerOut, jsonval.Indent(ledgers[cmp.Or(bad, len(takes))-1])); err != nil {
			return failf(exitFailed, "--ledger-out: %w", err)
		}
	}
	return stopped
}

// flakyOptions checks the flags before anything is called or written.
func (a *app) flakyOptions(o *flakyOptions, w *engine.Workflow) (engine.Options, error) {
	opts, err := a.engineOptions(&o.runOptions, w)
	switch {
	case err != nil:
		return opts, err
	case !opts.LiveAgents || o.record == "":
		return opts, usagef("flaky calls real models and keeps each take; add --agents live --record DIR")
	case o.runs < 2:
		return opts, usagef("--runs %d leaves nothing to compare; ask for 2 or more", o.runs)
	case o.fromRun != "":
		return opts, usagef("--from-run would leave takes that cannot replay alone; use --step STEP --fixtures DIR")
	}
	if _, err := os.Stat(o.fixtures); o.fixtures != "" && err != nil {
		return opts, failf(exitNotFound, "there is no folder %s; name the one that was recorded into, or drop --fixtures", o.fixtures)
	}
	for n := 1; n <= o.runs; n++ {
		if entries, _ := os.ReadDir(o.folder(n)); len(entries) > 0 { // the engine reports a folder that it cannot use
			return opts, usagef("%s holds an earlier take, and a rare failure is worth keeping; give --record a new folder, or delete that one", o.folder(n))
		}
	}
	if o.step != "" {
		var ids []string
		for _, s := range w.Steps() {
			if s.CallsOut() {
				ids = append(ids, s.ID)
			}
		}
		if !slices.Contains(ids, engine.TaskID(o.step)) {
			return opts, usagef("--step %s names no step that calls out; %s", o.step, plain.Suggest(o.step, ids))
		}
		opts.Until, _, _ = strings.Cut(engine.TaskID(o.step), ".")
		opts.Redo = append(opts.Redo, o.step)
	}
	// An open question would otherwise end a take after its calls have been paid for.
	answered := slices.Concat(slices.Collect(maps.Keys(opts.Approve)), slices.Collect(maps.Keys(opts.Deny)), slices.Collect(maps.Keys(opts.StepOutputs)), opts.Expire)
	for _, s := range stepsUpto(w, opts.Until) {
		covers := func(id string) bool { return strings.HasPrefix(s.ID+".", engine.TaskID(id)+".") }
		if s.Verb == "approval" && opts.Ask == nil && !slices.ContainsFunc(answered, covers) {
			return opts, usagef("flaky does not prompt; answer the approval for every take with --approve %s or --deny %[1]s", s.ID)
		}
	}
	opts.RedoModels = o.step == ""
	later := opts
	later.Fixtures = o.folder(1)
	return opts, w.CheckOptions(later)
}

// stepsUpto returns the steps that a run has if it stops after the task until.
func stepsUpto(w *engine.Workflow, until string) []engine.StepInfo {
	needed := ledger.Upto(w.Graph(), until)
	return slices.DeleteFunc(w.Steps(), func(s engine.StepInfo) bool {
		task, _, _ := strings.Cut(s.ID, ".")
		return !needed[task]
	})
}

// liveCalls says what the takes will cost.
func liveCalls(w *engine.Workflow, opts engine.Options, o *flakyOptions) string {
	models := 0
	for _, s := range stepsUpto(w, opts.Until) {
		if (s.Verb == "infer" || s.Verb == "agent") && s.ID != engine.TaskID(o.step) {
			models++
		}
	}
	calls, of := o.runs*models, plain.Count(models, "model step")
	switch {
	case o.step != "" && opts.Fixtures == "":
		calls, of = o.runs+models, o.step
	case o.step != "":
		calls, of = o.runs, o.step
	}
	return fmt.Sprintf("%d takes of %s will make %s, and more for any items, loops, retries, tool turns or calls from code",
		o.runs, of, plain.Count(calls, "live call"))
}

// recordTakes runs the takes one after another. With an error, it still returns
// those that finished.
func (a *app) recordTakes(ctx context.Context, w *engine.Workflow, opts engine.Options, o *flakyOptions) (takes []*inspect.Recording, ledgers []*ledger.Ledger, err error) {
	_, policy, err := a.settings()
	if err != nil {
		return nil, nil, err
	}
	furthest := -1
	for n := 1; n <= o.runs; n++ {
		this := opts
		if this.Record = o.folder(n); this.Fixtures == "" {
			this.Redo, this.RedoModels = nil, false // with nothing to replay, all is live
		}
		this.OnEvent = func(e ledger.Event) { a.progress("take %d of %d: %s %s", n, o.runs, e.Step, e.Type) }
		result, err := w.Run(ctx, this)
		failure, _ := errors.AsType[*ledger.Error](err)
		if err != nil && (result == nil || failure == nil || failure.Code.Class() != ledger.StepFailure || failure.Status == http.StatusUnauthorized) {
			return takes, ledgers, fmt.Errorf("take %d of %d: %w; %s kept in %s", n, o.runs, err, plain.Count(len(takes), "finished take"), o.record)
		}
		recording, err := inspect.FromLedger(result.Ledger, this.Record, policy)
		if err != nil {
			return takes, ledgers, err
		}
		takes, ledgers = append(takes, recording), append(ledgers, result.Ledger)
		if failure != nil {
			a.say(bad, "take %d of %d: failed at %s", n, o.runs, cmp.Or(failure.StepID, "its outputs"))
		} else {
			a.say(faint, "take %d of %d: completed", n, o.runs)
		}
		// Later takes replay the one that got furthest, so that no platform is called twice.
		if reached := recording.Reached(); reached > furthest {
			furthest, opts.Fixtures = reached, this.Record
			if o.step == "" {
				opts.Redo = slices.Concat(o.redo, a.modelCallers(recording, o.redo))
			}
		}
	}
	return takes, ledgers, nil
}

// modelCallers returns the code steps that can run live again with no effect but their cost.
func (a *app) modelCallers(r *inspect.Recording, redo []string) []string {
	only, mixed := r.ModelCallers()
	for _, id := range mixed {
		if !slices.Contains(redo, id) && !slices.Contains(redo, engine.TaskID(id)) {
			a.log.Warn().Msgf("%s calls a model and other services too, so later takes replay all its calls; to repeat them all, pass --redo %s", id, plain.Command(id))
		}
	}
	return only
}

// replayLine returns the command that replays a take with the same input and answers.
func replayLine(flags *pflag.FlagSet, workflow, folder, until string) string {
	recording := []string{"runs", "step", "until", "agents", "platform", "record", "fixtures", "redo", "allow-stale", "fast-retries", "ledger-out", "json"}
	words := []string{"retake", "run", workflow}
	flags.Visit(func(f *pflag.Flag) {
		switch list, repeats := f.Value.(pflag.SliceValue); {
		case slices.Contains(recording, f.Name), f.NoOptDefVal != "":
		case repeats:
			for _, value := range list.GetSlice() {
				words = append(words, "--"+f.Name, value)
			}
		default:
			words = append(words, "--"+f.Name, f.Value.String())
		}
	})
	if until != "" {
		words = append(words, "--until", until)
	}
	return plain.Command(append(words, "--fixtures", folder)...)
}

func (a *app) printFlakyReport(report flakyReport, sample int) {
	if a.json {
		a.printJSON(report)
		return
	}
	a.printLines(report.Lines())
	if report.Replay == "" {
		a.print(good, "\nNo step failed, or gave two answers to one input. A rarer flake needs more --runs.")
		return
	}
	a.print(normal, "\nTo replay take %d offline:\n  %s", sample, report.Replay)
	if report.Diff != "" {
		a.print(normal, "To see where it went its own way:\n  %s", report.Diff)
	}
}
