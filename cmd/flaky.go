package cmd

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

type flakyOptions struct {
	runOptions
	runs int
	step string
	live []string
}

func (a *app) flakyCommand() *cobra.Command {
	var o flakyOptions
	c := &cobra.Command{
		Use:   "flaky FILE|NAME --agents live --record DIR [flags]",
		Short: "Run a workflow many times, and rank its unsteady steps",
		Long: `Run a workflow live many times, and rank its steps by failures, schema breaks,
distinct answers and latency. Each take is kept in DIR/1, DIR/2 and so on, and
replays alone.

Only model calls repeat. Any other request is sent once, and replayed in the later
takes. There a new GET is sent, and a new write makes the take inconclusive, unless
--live allows it. It takes the flags of ` + "`retake run`" + `, and exits 0 whatever it finds.`,
		Example: `  retake flaky lead.retake.yaml --input @lead.json --runs 10 --agents live --record takes
  retake flaky lead.retake.yaml --input @lead.json --step draft --fixtures fixtures --agents live --record takes`,
		Args: oneWorkflow,
		RunE: func(c *cobra.Command, args []string) error { return a.flaky(c, args[0], &o) },
	}
	c.Flags().IntVar(&o.runs, "runs", 10, "the `number` of takes")
	c.Flags().StringVar(&o.step, "step", "", "repeat only the step with this `id`, replay what it needs, and stop after it")
	c.Flags().StringArrayVar(&o.live, "live", nil, "let later takes send new requests to this `host`, or new input to this tool")
	o.register(c, &a.json)
	c.MarkFlagsMutuallyExclusive("step", "until")
	return c
}

// A flakyReport is the --json document of the command.
type flakyReport struct {
	*flaky.Ranking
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
	opts, err := a.engineOptions(&o.runOptions, w)
	if err != nil {
		return err
	}
	plan, err := flaky.NewPlan(w, opts, o.runs, o.step, o.live)
	if err != nil {
		return err
	}
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	a.say(plain.Normal, "retake: %s", plan.Cost())
	ctx, stop := interruptible(c.Context())
	defer stop()
	takes, ledgers, stopped := plan.Run(ctx, policy, flaky.Watcher{
		Event: func(take int, e ledger.Event) { a.progress("take %d of %d: %s %s", take, o.runs, e.Step, e.Type) },
		Done: func(take int, failure *ledger.Error) {
			switch {
			case failure == nil:
				a.say(plain.Faint, "take %d of %d: completed", take, o.runs)
			case failure.Code == ledger.NotRepeated:
				a.say(plain.Warning, "take %d of %d: inconclusive at %s: %s", take, o.runs, failure.StepID, failure.Message)
			default:
				a.say(plain.Bad, "take %d of %d: failed at %s", take, o.runs, cmp.Or(failure.StepID, "its outputs"))
			}
		},
	})
	if len(takes) == 0 {
		return stopped
	}

	report := flakyReport{Ranking: flaky.Rank(takes)}
	for _, t := range takes {
		report.Folders = append(report.Folders, t.Name)
	}
	bad, good := report.Samples()
	if bad > 0 {
		report.Replay = replayLine(c.Flags(), workflow, plan.Folder(bad), plan.Until())
	}
	if good > 0 {
		report.Diff = plain.Command("retake", "diff", plan.Folder(good), plan.Folder(bad))
	}
	if stopped != nil {
		report.Stopped = stopped.Error()
	}
	a.printFlakyReport(report, bad)
	if o.ledgerOut != "" {
		if err := files.Write(o.ledgerOut, jsonval.Indent(ledgers[cmp.Or(bad, len(takes))-1])); err != nil {
			return failf(exitFailed, "--ledger-out: %w", err)
		}
	}
	return stopped
}

// replayLine returns the command that replays a take with the same input and answers.
func replayLine(flags *pflag.FlagSet, workflow, folder, until string) string {
	recording := []string{"runs", "step", "live", "until", "agents", "platform", "record", "fixtures", "redo", "allow-stale", "fast-retries", "ledger-out", "json"}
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
	if report.Replay == "" && len(report.Inconclusive) > 0 {
		a.print(plain.Warning, "\nNo step failed as far as the takes went. To let them finish, pass --live as shown above.")
		return
	} else if report.Replay == "" {
		a.print(plain.Good, "\nNo step failed, or gave two answers to one input. A rarer flake needs more --runs.")
		return
	}
	a.print(plain.Normal, "\nTo replay take %d offline:\n  %s", sample, report.Replay)
	if report.Diff != "" {
		a.print(plain.Normal, "To see where it went its own way:\n  %s", report.Diff)
	}
}
