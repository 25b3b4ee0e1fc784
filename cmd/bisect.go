package cmd

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/leaf/plain"
)

type bisectOptions struct {
	subjectOptions
	maxCalls int
}

func (a *app) bisectCommand() *cobra.Command {
	var o bisectOptions
	c := &cobra.Command{
		Use:   "bisect TAKE [flags] {FILE | -- COMMAND [ARG...]}",
		Short: "Find the reply after which a take's failure became likely",
		Long: `Fork a failed take at several of its model calls, several times each, until the counts
show after which reply failure became likely. If they do not, it says "not sure".

Only model calls repeat, as in ` + "`retake fork`" + `. It states its budget of live calls first,
never passes it, and exits 0 whatever it finds.`,
		Example: `  retake bisect takes/4 -- pytest -k refund
  retake bisect takes/4 refund.retake.yaml --max-calls 100 --json`,
		RunE: func(c *cobra.Command, args []string) error {
			take, err := o.parse(c, args, true)
			if err != nil {
				return err
			}
			return a.bisect(c, take, &o)
		},
	}
	c.Flags().IntVar(&o.maxCalls, "max-calls", 0, "make at most this `number` of live model calls (default 80 for each of the take's, and at least 800)")
	o.register(c, &a.json, "keep each fork as a take in this `folder`")
	return c
}

// A bisectReport is the --json document of the command.
type bisectReport struct {
	*hunt.Finding
	// Replay is the command line that replays the take.
	Replay string `json:"replay"`
}

func (a *app) bisect(c *cobra.Command, take string, o *bisectOptions) error {
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	var subject hunt.Subject = a.hiddenCommand(c, &o.subjectOptions)
	if o.workflow != "" {
		if subject, err = a.workflowSubject(&o.subjectOptions, "", policy, func(*engine.Options) {}); err != nil {
			return err
		}
	}
	original, err := hunt.OpenOriginal(take, subject, policy)
	if err != nil {
		return err
	}
	if !c.Flags().Changed("max-calls") {
		o.maxCalls = original.DefaultBudget()
	}
	bisection := hunt.Bisection{Original: original, MaxCalls: o.maxCalls, Keep: o.record, Words: a.subjectWords(c, &o.subjectOptions)}
	bisection.OnFork = func(at int, sofar *hunt.Finding) {
		a.progress("fork %d, with %s · %s so far · call %d leads, at %.0f%%", sofar.Forks+1, sofar.Label(at),
			plain.Count(sofar.LiveCalls, "live call"), sofar.Likeliest.Call, min(99, 100*sofar.Likeliest.Chance))
	}
	resumed, err := bisection.Prepare()
	if err != nil {
		return err
	}

	a.say(plain.Normal, "retake: bisecting the %s of %s, with a budget of %s; --max-calls sets another",
		plain.Count(original.Calls(), "model call"), take, plain.Count(o.maxCalls, "live call"))
	for _, reason := range original.Unreachable() {
		a.log.Warn().Msg(reason.Error())
	}
	if resumed > 0 {
		a.say(plain.Normal, "retake: carrying on from the %s of a search that was cut short", plain.Count(resumed, "fork"))
	}
	ctx, stop := interruptible(c.Context())
	defer stop()
	finding, stopped := bisection.Run(ctx)
	if finding != nil {
		a.printFinding(c, o, finding)
	}
	return stopped
}

func (a *app) printFinding(c *cobra.Command, o *bisectOptions, finding *hunt.Finding) {
	report := bisectReport{finding, a.replayLine(c, &o.subjectOptions, finding.Take, o.until)}
	if a.json {
		a.printJSON(report)
		return
	}
	a.printLines(finding.Lines())
	if call := finding.Culprit.Call; call != nil {
		fork := a.subjectLine(c, &o.subjectOptions, "fork", finding.Take, "--at", strconv.Itoa(*call), "--reply", "TEXT")
		a.print(plain.Normal, "\nTo try another reply there:\n  %s", fork)
		a.print(plain.Normal, "To test a fix against the bad reply, offline:\n  %s", report.Replay)
	}
}
