// Package cmd is retake's command line: flags in, text out.
package cmd

import (
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/config"
	"github.com/retake/retake/internal/environ"
)

// An app is what every command works with.
type app struct {
	*console
	env environ.Env
	// json is set by the commands that have --json.
	json bool
	// ci forbids prompts.
	ci bool
}

// Main runs retake and returns its exit code.
func Main(args, env []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{env: environ.From(env)}
	a.console = newConsole(a.env, stdin, stdout, stderr)
	root := a.root()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return a.exit(args, root.Execute())
}

func (a *app) root() *cobra.Command {
	var verbose bool
	root := &cobra.Command{
		Use:   "retake",
		Short: "Record what models and services really said, and replay it offline",
		Example: `  retake record -- npm test      # once, with real keys
  retake replay -- npm test      # from then on, with none`,
		Version:          version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.setVerbose(verbose) },
	}
	root.PersistentFlags().BoolVarP(&verbose, "verbose", "v", false, "log each request and decision")
	root.PersistentFlags().BoolVar(&a.ci, "ci", false, "never prompt")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return usagef("%w; see `%s --help`", err, c.CommandPath())
	})
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Any program:", []*cobra.Command{a.recordCommand(), a.replayCommand(), a.initCommand()}},
		{"Workflows:", []*cobra.Command{a.runCommand(), a.testCommand(), a.checkCommand(), a.stepCommand(), a.workflowsCommand()}},
		{"Finding out why:", []*cobra.Command{a.flakyCommand(), a.showCommand(), a.diffCommand(), a.viewCommand()}},
		{"Recordings:", []*cobra.Command{a.acceptCommand(), a.importCommand(), a.exportCommand(), a.scanCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, c := range group.commands {
			c.GroupID = group.title
			root.AddCommand(c)
		}
	}
	return root
}

// release is set by the linker in a release archive.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

// settings reads retake.yaml, and returns it with a policy whose secrets are from
// then on kept out of all that the command prints.
func (a *app) settings() (*config.Config, *cassettes.Policy, error) {
	settings, err := config.Find(".")
	if err != nil {
		return nil, nil, err
	}
	policy, err := settings.Policy(a.env.List())
	if err != nil {
		return nil, nil, err
	}
	a.scrubber.Store(policy.Scrubber())
	return settings, policy, nil
}
