package cmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/match"
)

type forkOptions struct {
	subjectOptions
	at, reply, model string
}

func (a *app) forkCommand() *cobra.Command {
	var o forkOptions
	c := &cobra.Command{
		Use:   "fork TAKE --at CALL|STEP [flags] {FILE | -- COMMAND [ARG...]}",
		Short: "Replay a take up to one model call, and go live from there",
		Long: `Run a command or a workflow with a take's replies before one model call, and new
replies from there on. --reply gives that call's answer: text, or tool calls as in
{"tool_calls": [{"name": "lookup", "arguments": {"id": 7}}]}. With no --at, it lists
the take's model calls.

The take's other requests are replayed. A new GET is sent, and a new write is refused
with exit 4, unless --live allows it. Otherwise the exit code is the run's.`,
		Example: `  retake fork takes/4 --at 3 --record try -- pytest -k refund
  retake fork takes/4 --at 3 --reply '{"amount": 42}' --record try -- pytest -k refund
  retake fork takes/4 refund.retake.yaml --at extract --model gpt-5`,
		RunE: func(c *cobra.Command, args []string) error {
			take, err := o.parse(c, args, true)
			if err != nil {
				return err
			}
			return a.fork(c, take, &o)
		},
	}
	c.Flags().StringVar(&o.at, "at", "", "the first model `call` that is not replayed: its number from 1, or a step")
	c.Flags().StringVar(&o.reply, "reply", "", "answer that call with this `text` or @file")
	c.Flags().StringVar(&o.model, "model", "", "ask the model of this `name` in the live calls")
	o.register(c, &a.json, "keep the fork as a take in this `folder`")
	return c
}

// A forkReport is the --json document of the command.
type forkReport struct {
	hunt.Fork
	At       int `json:"at"`
	ExitCode int `json:"exitCode"`
	// Output is a workflow's, and Replay the command line that replays the fork.
	Output any    `json:"output,omitzero"`
	Replay string `json:"replay,omitempty"`
}

func (a *app) fork(c *cobra.Command, take string, o *forkOptions) error {
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	subject, err := a.forkSubject(c, o, policy)
	if err != nil {
		return err
	}
	original, err := hunt.OpenOriginal(take, subject, policy)
	if err != nil {
		return err
	}
	if o.at == "" {
		a.sayReplies(original.Replies())
		return usagef("say where to fork, as in --at %d or --at STEP", original.Calls())
	}
	change, err := o.change(c, original)
	if err != nil {
		return err
	}
	a.say(plain.Normal, "retake: forking %s at call %d of %d", take, change.At, original.Calls())
	ctx, stop := interruptible(c.Context())
	defer stop()
	fork, err := original.Fork(ctx, o.record, change)
	if err := cmp.Or(o.saveLedger(fork.Result), err, original.Verify(fork, change)); err != nil {
		return err
	}
	return a.reportFork(c, o, forkReport{Fork: fork, At: change.At})
}

// sayReplies lists a take's model calls, by the numbers that --at takes.
func (a *app) sayReplies(replies []hunt.Reply) {
	for _, reply := range replies {
		a.say(plain.Normal, "%s: %s", reply.Label, plain.Line(reply.Said+" "+reply.Problem, 100))
	}
}

// forkSubject returns a subject that shows its run as record and run do.
func (a *app) forkSubject(c *cobra.Command, o *forkOptions, policy *match.Policy) (hunt.Subject, error) {
	if o.workflow != "" {
		return a.workflowSubject(&o.subjectOptions, "", policy, func(opts *engine.Options) {
			if !a.json {
				opts.OnEvent = a.printEvent
			}
		})
	}
	command := a.shownCommand(c, &o.subjectOptions)
	if a.json { // stdout is for the one document
		command.Program.Stdout = a.err.Writer
	}
	return command, nil
}

func (o *forkOptions) change(c *cobra.Command, original *hunt.Original) (change hunt.Change, err error) {
	change.Model = o.model
	if change.At, err = original.Find(o.at); err != nil {
		return change, err
	}
	if c.Flags().Changed("reply") {
		text, err := textArgument(o.reply)
		if err != nil {
			return change, fmt.Errorf("--reply: %w; for text that starts with @, put it in a file", err)
		}
		change.Reply = &text
	}
	return change, original.Check(o.record, change)
}

func (a *app) reportFork(c *cobra.Command, o *forkOptions, report forkReport) error {
	report.ExitCode = report.Code
	if report.Outcome == hunt.Inconclusive || report.Failure != nil {
		report.ExitCode = exitStep
	}
	if report.Result != nil && report.Result.Outputs != nil {
		report.Output = report.Result.Outputs
	}
	if o.record != "" && report.Outcome != hunt.Inconclusive {
		report.Replay = a.replayLine(c, &o.subjectOptions, o.record, o.until)
	}
	switch {
	case a.json:
		a.printJSON(report)
	case report.Output != nil:
		a.printValue("Workflow", report.Output)
	case report.Outcome == hunt.Failed && report.Failure != nil:
		a.say(plain.Bad, "%s", headline(report.Failure))
	}
	a.say(plain.Normal, "retake: %s replayed, %s%d live", plain.Count(report.Replayed, "model call"), sheet.When(report.Supplied, "1 supplied, "), report.Live)
	a.say(outcomeTone(report.Outcome), "retake: the fork %s%v", sheet.When(report.Outcome == hunt.Inconclusive, "is "), report.Take)
	if report.Replay != "" {
		a.say(plain.Normal, "To replay it offline:\n  %s", report.Replay)
	} else if o.record == "" {
		a.say(plain.Faint, "retake: it was not kept; to keep one, add --record DIR")
	}
	return exitWith(report.ExitCode)
}
