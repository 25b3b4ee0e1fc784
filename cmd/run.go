package cmd

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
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
			if err != nil {
				return a.reportRun(&o, nil, err)
			}
			return a.run(c.Context(), &o, w)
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
	isFile, isFolder := err == nil && !info.IsDir(), err == nil && info.IsDir()
	looksLikeFile := strings.Contains(argument, ".y") || strings.ContainsAny(argument, `/\`)
	switch {
	case isFolder:
		if paths, _ := engine.Find(argument); len(paths) == 1 { // a folder that cannot be read may still be a name
			return loader.Load(paths[0])
		}
	case isFile, looksLikeFile:
		return loader.Load(argument)
	}
	return loader.Named(argument, ".")
}

func (a *app) run(ctx context.Context, o *runOptions, w *engine.Workflow) error {
	opts, err := a.engineOptions(o, w)
	if err != nil {
		return a.reportRun(o, nil, err)
	}
	if opts.Ask == nil {
		opts.Ask = a.asker()
	}
	if !a.json {
		opts.OnEvent = a.printEvent
	}
	opts.OnProgress = a.progressSaver(o.ledgerOut)
	ctx, stop := interruptible(ctx)
	defer stop()
	result, err := w.Run(ctx, opts)
	if result == nil {
		return a.reportRun(o, nil, err)
	}
	if saveErr := history.Save(result.Ledger); saveErr != nil {
		a.log.Warn().Msgf("the run cannot be resumed by its id: %v", saveErr)
	}
	saveErr := o.saveLedger(result)
	if saveErr != nil && err != nil { // the run's own failure decides the exit code
		a.log.Warn().Msg(saveErr.Error())
	}
	return a.reportRun(o, result, cmp.Or(err, saveErr))
}

// saveLedger writes a run's ledger where --ledger-out says, if anywhere. The result may be nil.
func (o *runOptions) saveLedger(result *engine.Result) error {
	if o.ledgerOut == "" || result == nil {
		return nil
	}
	if err := files.Write(o.ledgerOut, jsonval.Indent(result.Ledger)); err != nil {
		return failf(exitFailed, "--ledger-out: %w", err)
	}
	return nil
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
