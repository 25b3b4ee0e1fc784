package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/ledger"
)

type flakyOptions struct {
	subjectOptions
	runs int
	step string
}

func (a *app) flakyCommand() *cobra.Command {
	var o flakyOptions
	c := &cobra.Command{
		Use:   "flaky --record DIR [flags] {FILE --agents live | -- COMMAND [ARG...]}",
		Short: "Run a command or a workflow many times, and rank its unsteady steps",
		Long: `Run a command or a workflow live many times, and rank its steps, or its model calls
where it has no steps. Each take is kept in DIR/1, DIR/2 and so on, and replays alone.
A command's take fails if the command does.

Only model calls repeat. Any other request is sent once, and replayed in the later
takes. There a new GET is sent, and a new write makes the take inconclusive, unless
--live allows it. It takes the flags of ` + "`retake record` or `retake run`" + `, and exits 0
whatever it finds.`,
		Example: `  retake flaky --runs 20 --record takes -- pytest -k refund
  retake flaky lead.retake.yaml --input @lead.json --runs 10 --agents live --record takes
  retake flaky lead.retake.yaml --input @lead.json --step draft --fixtures fixtures --agents live --record takes`,
		RunE: func(c *cobra.Command, args []string) error {
			if _, err := o.parse(c, args, false); err != nil {
				return err
			}
			return a.flaky(c, &o)
		},
	}
	c.Flags().IntVar(&o.runs, "runs", 10, "the `number` of takes")
	c.Flags().StringVar(&o.step, "step", "", "repeat only the workflow's step with this `id`, replay what it needs, and stop after it")
	o.register(c, &a.json, "keep the takes in this `folder`")
	o.workflowFlags = append(o.workflowFlags, "step")
	c.MarkFlagsMutuallyExclusive("step", "until")
	return c
}

// A flakyReport is the --json document of the command.
type flakyReport struct {
	*flaky.Ranking
	// Folders holds the finished takes, in order.
	Folders []string `json:"folders"`
	// Replay, Diff and Bisect are command lines for a take that shows the trouble.
	Replay string `json:"replay,omitempty"`
	Diff   string `json:"diff,omitempty"`
	Bisect string `json:"bisect,omitempty"`
	// Stopped says why there are fewer takes than were asked for.
	Stopped string `json:"stopped,omitempty"`
}

func (a *app) flaky(c *cobra.Command, o *flakyOptions) error {
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	current, until := 0, ""
	plan := hunt.Flaky{Policy: policy, Dir: o.record, Runs: o.runs}
	cost := plain.Count(o.runs, "take") + " will each make all of the command's model calls live"
	switch {
	case o.workflow == "" && o.record == "":
		return usagef("flaky calls real models and keeps each take; add --record DIR")
	case o.workflow == "":
		plan.Subject = a.hiddenCommand(c, &o.subjectOptions)
	case o.agents != "live" || o.record == "":
		return usagef("flaky calls real models and keeps each take; add --agents live --record DIR")
	default:
		w, err := a.workflowSubject(&o.subjectOptions, o.step, policy, func(opts *engine.Options) {
			opts.OnEvent = func(e ledger.Event) { a.progress("take %d of %d: %s %s", current, o.runs, e.Step, e.Type) }
		})
		if err != nil {
			return err
		}
		plan.Subject, cost, until = w, w.Cost(o.runs), w.Until()
	}
	if err := plan.Check(); err != nil {
		return err
	}
	plan.OnStart = func(n int) {
		current = n
		a.progress("take %d of %d: running", n, o.runs)
	}
	plan.OnEnd = a.takeReporter(o)

	a.say(plain.Normal, "retake: %s", cost)
	ctx, stop := interruptible(c.Context())
	defer stop()
	log, stopped := plan.Run(ctx)
	if log == nil {
		return stopped
	}
	report, sample := a.newFlakyReport(c, o, log, until)
	if stopped != nil {
		report.Stopped = stopped.Error()
	}
	a.printFlakyReport(report, sample)
	shown := log.Takes[cmp.Or(sample, len(log.Takes))-1] // with no trouble to show, the last
	return cmp.Or(o.saveLedger(shown.Result), stopped)
}

// takeReporter returns what says how each take ended. Of a command's output, it shows the
// end of the first that fails.
func (a *app) takeReporter(o *flakyOptions) func(int, hunt.Take) {
	var first hunt.Take
	hasShownOutput, hasAdvised := false, false
	return func(n int, take hunt.Take) {
		a.say(outcomeTone(take.Outcome), "take %d of %d: %v", n, o.runs, take)
		if take.Outcome == hunt.Failed && !hasShownOutput {
			hasShownOutput = true
			a.sayOutput(take.Output)
		}
		if n == 1 {
			first = take
		}
		switch {
		case o.workflow != "":
		case first.Outcome == hunt.Failed && take.Outcome == hunt.Inconclusive && !hasAdvised:
			hasAdvised = true
			a.log.Warn().Msg("take 1 failed, so it may lack the writes that passing takes need to replay; if so, interrupt this hunt and start another")
		case n > 1:
		case take.ModelCalls == 0:
			a.log.Warn().Msg("take 1 made no model call that retake saw; if its model is on localhost, pass --capture HOST:PORT or --route VAR=URL")
		default:
			a.say(plain.Normal, "retake: that was %s, so expect about %d in all", plain.Count(take.ModelCalls, "live call"), o.runs*take.ModelCalls)
		}
	}
}

func outcomeTone(outcome hunt.Outcome) plain.Tone {
	return map[hunt.Outcome]plain.Tone{hunt.Passed: plain.Faint, hunt.Failed: plain.Bad, hunt.Inconclusive: plain.Warning}[outcome]
}

// sayOutput quotes the last lines of what a command printed.
func (a *app) sayOutput(output string) {
	const most = 12
	lines := strings.Split(strings.TrimSpace(output), "\n")
	s := sheet.Sheet{Print: func(line sheet.Line) { a.say(line.Tone, "%s", line.Text) }}
	s.Quote(plain.Faint, 2, "", plain.Cut(strings.Join(lines[max(0, len(lines)-most):], "\n"), 4000))
}

// newFlakyReport also returns the number of the take that shows the trouble, or 0.
func (a *app) newFlakyReport(c *cobra.Command, o *flakyOptions, log *hunt.Log, until string) (report flakyReport, sample int) {
	report.Ranking = log.Ranking
	for _, take := range log.Takes {
		report.Folders = append(report.Folders, take.Folder)
	}
	bad, good := report.Samples()
	if bad == 0 {
		return report, 0
	}
	folder := report.Folders[bad-1]
	report.Replay = a.replayLine(c, &o.subjectOptions, folder, until)
	if good > 0 {
		report.Diff = plain.Command("retake", "diff", report.Folders[good-1], folder)
	}
	hasReplies := o.workflow != "" || log.Takes[bad-1].ModelCalls > 0
	if slices.Contains(report.Failed, bad) && o.step == "" && hasReplies {
		report.Bisect = a.subjectLine(c, &o.subjectOptions, "bisect", folder)
	}
	return report, bad
}

func (a *app) printFlakyReport(report flakyReport, sample int) {
	if a.json {
		a.printJSON(report)
		return
	}
	a.printLines(report.Lines())
	switch {
	case report.Replay != "":
		a.print(plain.Normal, "\nTo replay take %d offline:\n  %s", sample, report.Replay)
	case len(report.Inconclusive) > 0:
		a.print(plain.Warning, "\nNo step failed as far as the takes went. To let them finish, pass --live as shown above.")
	case report.OfProgram:
		a.print(plain.Good, "\nNo take failed. A rarer flake needs more --runs.")
	default:
		a.print(plain.Good, "\nNo step failed, or gave two answers to one input. A rarer flake needs more --runs.")
	}
	if len(report.Failed) == report.Takes {
		a.print(plain.Warning, "Every take failed, so the cause may be in the code or the set-up, and not in chance.")
	}
	if report.Diff != "" {
		a.print(plain.Normal, "To see where it went its own way:\n  %s", report.Diff)
	}
	if report.Bisect != "" {
		a.print(plain.Normal, "To find the reply at fault, with more live calls:\n  %s", report.Bisect)
	}
}
