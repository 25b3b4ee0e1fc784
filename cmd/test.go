package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/files"
)

type testOptions struct {
	runOptions
	name, junit, shard         string
	update, noGolden, coverage bool
	recording                  recordFlag
}

// The flags of `test` that only a suite takes, and those that a single run takes too.
const (
	suiteFlags  = "update no-golden junit coverage shard"
	sharedFlags = "scenario child fixtures agents platform record json ci verbose"
)

func isListed(flag *pflag.Flag, lists ...string) bool {
	return slices.Contains(strings.Fields(strings.Join(lists, " ")), flag.Name)
}

func (a *app) testCommand() *cobra.Command {
	var o testOptions
	c := &cobra.Command{
		Use:   "test [PATH... | TYPE --name NAME] [flags]",
		Short: "Test every workflow under every scenario, or run one workflow, tool or hook",
		Long: `Run each workflow at or under the paths, offline, under each of its scenarios, and
compare its outputs with their goldens. With --agents live --record, first record what
the scenarios' fixtures lack.

With a TYPE, run one thing instead: a workflow, with the flags of "retake run", or a
skill, webhook, job, preprocessor or postprocessor that retake.yaml declares.`,
		Example: `  retake test
  retake test triage.retake.yaml --update
  retake test --agents live --record
  retake test --coverage --junit report.xml
  retake test workflow --name lead-outreach --input @lead.json --approve review
  retake test skill --name lookup_tickets --input '{"email":"ada@example.com"}'`,
		RunE: func(c *cobra.Command, args []string) error { return a.test(c, &o, args) },
	}
	f := c.Flags()
	f.BoolVar(&o.update, "update", false, "pin the outputs of each run that completes")
	f.BoolVar(&o.noGolden, "no-golden", false, "ask only that runs complete")
	f.BoolVar(&o.coverage, "coverage", false, "name each step, condition and decision that no scenario reached")
	f.StringVar(&o.junit, "junit", "", "write a JUnit report to this `file`")
	f.StringVar(&o.shard, "shard", "", "run one share of the tests, as `I/N`")
	f.StringVar(&o.name, "name", "", "the `name` of the one thing to run")
	o.register(c, &a.json)
	o.recording.register(f)
	f.Lookup("scenario").Usage = "run only the scenarios of this `name`"
	f.Lookup("fixtures").Usage = "replay this `folder`; a suite reads its <workflow>/<scenario> sub-folders"
	f.VisitAll(func(flag *pflag.Flag) { // the rest are described under run
		flag.Hidden = !isListed(flag, suiteFlags, sharedFlags, "name input")
	})
	return c
}

// workflowType is the one type that is no declared command.
const workflowType engine.Kind = "workflow"

// typeOf returns the type that a word names, in the singular or the plural.
func typeOf(word string) (engine.Kind, bool) {
	kind := engine.Kind(strings.TrimSuffix(word, "s"))
	if kind == "skill" {
		kind = engine.Tool
	}
	return kind, slices.Contains([]engine.Kind{workflowType, engine.Tool, engine.Webhook, engine.Job, engine.Preprocessor, engine.Postprocessor}, kind)
}

func (a *app) test(c *cobra.Command, o *testOptions, args []string) error {
	o.record, args = o.recording.cutFolder(args)
	if len(args) == 1 {
		// A folder may be named like a type, as "workflows" often is. Then --name decides.
		_, statErr := os.Stat(args[0])
		if kind, isType := typeOf(args[0]); isType && (o.name != "" || statErr != nil) {
			return a.testOne(c, o, kind, args[0])
		}
	}
	if err := checkSuiteFlags(c.Flags()); err != nil {
		return err
	}
	return a.testSuite(c, o, orHere(args))
}

// checkSuiteFlags refuses the flags that only a single run takes.
func checkSuiteFlags(flags *pflag.FlagSet) (err error) {
	if flags.Changed("name") {
		return usagef("--name needs a type: workflow, skill, webhook, job, preprocessor or postprocessor")
	}
	flags.Visit(func(flag *pflag.Flag) {
		if err == nil && !isListed(flag, suiteFlags, sharedFlags) {
			err = usagef("--%s is for one run; put it in a scenario, or use `retake run`", flag.Name)
		}
	})
	return err
}

// testOne runs one thing of a type, which the user has called word.
func (a *app) testOne(c *cobra.Command, o *testOptions, kind engine.Kind, word string) (err error) {
	c.Flags().Visit(func(flag *pflag.Flag) {
		if isListed(flag, suiteFlags) {
			err = usagef("--%s is for a suite, not for one %s; drop it, or give paths instead", flag.Name, word)
		}
	})
	if err != nil {
		return err
	}
	if o.recording.given && o.record == "" {
		return usagef("--record needs a folder for one %s, as in --record fixtures", word)
	}
	loader := &engine.Loader{Children: o.children}
	if o.name == "" {
		if o.name, err = a.pick(c.Context(), loader, kind); err != nil {
			return err
		}
	}
	if kind != workflowType {
		return a.runDeclared(c.Context(), &o.runOptions, loader, kind, o.name)
	}
	w, err := loader.Named(o.name, ".")
	if err != nil {
		return a.reportRun(&o.runOptions, nil, err)
	}
	return a.run(c.Context(), &o.runOptions, w)
}

// pick asks which one of a type to run.
func (a *app) pick(ctx context.Context, loader *engine.Loader, kind engine.Kind) (string, error) {
	names, err := loader.Declared(kind)
	if kind == workflowType && err == nil {
		names, err = loader.Names(".")
	}
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", failf(exitNotFound, "there is no %s here to run", kind)
	case !a.canPrompt():
		return "", usagef("say which %s with --name; choose from %s", kind, strings.Join(names, ", "))
	}
	return a.choose(ctx, "Which "+string(kind)+"?", names...)
}

func (a *app) testSuite(c *cobra.Command, o *testOptions, paths []string) error {
	opts := suite.Options{
		Paths: paths, Children: o.children, Scenarios: o.scenarios,
		Update: o.update, NoGolden: o.noGolden, Environ: a.env.List(),
		GoldensOptional: c.Parent() != c.Root(), // `workflow test` is ntro's, which has no goldens
	}
	if err := o.setRecording(&opts); err != nil {
		return err
	}
	if o.shard != "" {
		_, err := fmt.Sscanf(o.shard+"\n", "%d/%d\n", &opts.Shard, &opts.Shards)
		if err != nil || opts.Shard < 1 || opts.Shard > opts.Shards {
			return usagef("--shard %s: write I/N with I from 1 to N, such as 2/4", o.shard)
		}
	}
	if o.update && o.noGolden {
		return usagef("--update and --no-golden contradict each other; drop one")
	}
	ctx, stop := interruptible(c.Context())
	defer stop()
	report, err := suite.Run(ctx, opts)
	if errors.Is(err, context.Canceled) {
		return failf(exitInterrupted, "the tests were interrupted")
	}
	if err != nil {
		return err
	}
	a.reportTakes(o, report)
	if o.junit != "" {
		if err := files.Write(o.junit, a.junit(o, report)); err != nil {
			return failf(exitFailed, "--junit: %w", err)
		}
	}
	if a.json {
		a.printJSON(newSuiteReport(o, report))
	} else {
		a.printSuite(o, report)
	}
	return exitWith(verdictCode(report.Verdict()))
}
