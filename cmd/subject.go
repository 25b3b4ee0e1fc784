package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
)

// subjectOptions say what flaky, fork and bisect run: a workflow, with the flags of run, or
// a command, with those of record.
type subjectOptions struct {
	runOptions
	wrap wrapOptions
	live []string
	// workflow is the argument that names one. It is empty if there is a command.
	workflow string
	// workflowFlags and commandFlags list the flags that only one kind takes.
	workflowFlags, commandFlags []string
}

// register adds the flags of run and of record after the command's own. record is the usage of --record.
func (o *subjectOptions) register(c *cobra.Command, json *bool, record string) {
	flags := c.Flags()
	flags.StringArrayVar(&o.live, "live", nil, "send new requests to this `host`, or new input to this tool")
	var own []string
	flags.VisitAll(func(f *pflag.Flag) { own = append(own, f.Name) })
	o.runOptions.register(c, json)
	flags.Lookup("record").Usage = record

	var ofRecord cobra.Command // only to hold the flags of record, some of which run has too
	o.wrap.register(&ofRecord)
	flags.VisitAll(func(f *pflag.Flag) {
		isShared := slices.Contains([]string{"record", "json", "agents", "route", "capture", "no-guard"}, f.Name)
		if !isShared && !slices.Contains(own, f.Name) {
			o.workflowFlags = append(o.workflowFlags, f.Name)
		}
	})
	ofRecord.Flags().VisitAll(func(f *pflag.Flag) {
		if flags.Lookup(f.Name) == nil {
			flags.AddFlag(f)
			o.commandFlags = append(o.commandFlags, f.Name)
		}
	})
	flags.Lookup("cassettes").Usage = "for a command, another name for --record (`folder`)"
	c.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if _, isUnknown := errors.AsType[*pflag.NotExistError](err); isUnknown && flags.NArg() > 0 {
			err = fmt.Errorf("%w; if it is your command's, put -- before the command", err)
		}
		return c.Root().FlagErrorFunc()(c, err)
	})
}

// parse reads the arguments: a take if the command wants one, and then a workflow, or a
// command after "--".
func (o *subjectOptions) parse(c *cobra.Command, args []string, wantsTake bool) (take string, err error) {
	example, wanted := c.CommandPath(), 1
	if wantsTake {
		example, wanted = example+" takes/4", 2
	}
	misplaced, kind := o.commandFlags, "a command"
	if dash := c.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
		args, o.wrap.command = args[:dash], args[dash:]
		misplaced, kind, wanted = o.workflowFlags, "a workflow", wanted-1
	}
	if len(args) != wanted {
		return "", usagef("name one workflow or give a command, as in `%s lead.retake.yaml` or `%[1]s -- pytest`", example)
	}
	if i := slices.IndexFunc(misplaced, c.Flags().Changed); i >= 0 {
		return "", usagef("--%s is only for %s; drop it", misplaced[i], kind)
	}
	if wantsTake {
		take, args = args[0], args[1:]
	}
	if len(args) > 0 {
		o.workflow = args[0]
	}
	if wantsTake && (o.fixtures != "" || c.Flags().Changed("agents") && o.agents != "live") {
		return "", usagef("%s replays %s and then calls real models; drop --fixtures and --agents", c.Name(), take)
	}
	o.record = cmp.Or(o.record, o.wrap.dir)
	o.wrap.routes, o.wrap.capture, o.wrap.noGuard = o.routes, o.capture, o.noGuard
	return take, nil
}

// hiddenCommand returns the command as a subject whose output is not shown.
func (a *app) hiddenCommand(c *cobra.Command, o *subjectOptions) *hunt.Command {
	subject := a.shownCommand(c, o)
	subject.Program.Stdin, subject.Program.Stdout, subject.Program.Stderr = nil, nil, nil
	if verbose, _ := c.Flags().GetBool("verbose"); verbose { // the root defines the flag
		subject.Program.Stdout, subject.Program.Stderr = a.err.Writer, a.err.Writer
	}
	return subject
}

func (a *app) shownCommand(c *cobra.Command, o *subjectOptions) *hunt.Command {
	return &hunt.Command{
		Open:    func(opts session.Options) (*session.Session, error) { return a.openSession(c, &o.wrap, opts) },
		Program: a.program(&o.wrap), Live: o.live,
	}
}

// workflowSubject returns the workflow as a subject, after adjust has seen its options.
func (a *app) workflowSubject(o *subjectOptions, step string, policy *match.Policy, adjust func(*engine.Options)) (*hunt.Workflow, error) {
	w, err := findWorkflow(&engine.Loader{Children: o.children}, o.workflow)
	if err != nil {
		return nil, err
	}
	o.agents = "live"
	opts, err := a.engineOptions(&o.runOptions, w)
	if err != nil {
		return nil, err
	}
	// The commands that are printed at the end repeat --input and --env.
	policy.Scrubber().LearnEnviron(o.env)
	policy.Scrubber().LearnInputs(opts.Input, opts.Env)
	adjust(&opts)
	return hunt.NewWorkflow(w, opts, step, o.live, policy)
}

// givenFlags returns the flags that were given, as words for a command that is printed. It
// leaves out those that drop names, and the proxy's password.
func (a *app) givenFlags(flags *pflag.FlagSet, drop ...string) (words []string) {
	flags.Visit(func(f *pflag.Flag) {
		switch list, repeats := f.Value.(pflag.SliceValue); {
		case slices.Contains(drop, f.Name), f.Name == "token":
		case repeats:
			for _, value := range list.GetSlice() {
				if f.Name == "route" {
					value = a.scrubRoute(value)
				}
				words = append(words, "--"+f.Name, value)
			}
		case f.NoOptDefVal != "" && f.Value.String() == f.NoOptDefVal:
			words = append(words, "--"+f.Name)
		case f.NoOptDefVal == "":
			words = append(words, "--"+f.Name, f.Value.String())
		}
	})
	return words
}

// replayLine returns the command that replays a take offline, with the same input and answers.
// A workflow stops after the step until, if that is not empty.
func (a *app) replayLine(c *cobra.Command, o *subjectOptions, take, until string) string {
	given := a.givenFlags(c.Flags(), "runs", "step", "at", "reply", "model", "max-calls", "live", "until", "agents", "platform", "record", "cassettes",
		"fixtures", "redo", "allow-stale", "fast-retries", "ledger-out", "resolve", "json", "verbose", "ci")
	if o.workflow == "" {
		return plain.Command(slices.Concat([]string{"retake", "replay", "--cassettes", take}, given, []string{"--"}, o.wrap.command)...)
	}
	if until != "" {
		given = append(given, "--until", until)
	}
	return plain.Command(slices.Concat([]string{"retake", "run", o.workflow}, given, []string{"--fixtures", take})...)
}

// subjectWords returns the end of a fork or bisect command: the workflow or the command, and
// its flags.
func (a *app) subjectWords(c *cobra.Command, o *subjectOptions) []string {
	given := a.givenFlags(c.Flags(), "runs", "step", "max-calls", "agents", "record", "cassettes", "fixtures", "ledger-out", "json", "verbose")
	if o.workflow == "" {
		return slices.Concat(given, []string{"--"}, o.wrap.command)
	}
	return append([]string{o.workflow}, given...)
}

// subjectLine returns a retake command that starts with some words, and runs the same subject.
func (a *app) subjectLine(c *cobra.Command, o *subjectOptions, start ...string) string {
	return plain.Command(slices.Concat([]string{"retake"}, start, a.subjectWords(c, o))...)
}
