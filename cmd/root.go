// Package cmd is retake's command line: flags in, text out.
package cmd

import (
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/storage/match"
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
	root := a.root(args)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return a.exit(args, root.Execute())
}

// root returns the root command. If args start with the name of a command, it has only that one.
func (a *app) root(args []string) *cobra.Command {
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
	type builders = map[string]func() *cobra.Command
	groups := []struct {
		title    string
		commands builders
	}{
		{"Any program:", builders{"record": a.recordCommand, "replay": a.replayCommand, "init": a.initCommand, "mcp": a.mcpCommand, "serve": a.serveCommand}},
		{"Workflows:", builders{"run": a.runCommand, "test": a.testCommand, "check": a.checkCommand, "step": a.stepCommand, "workflows": a.workflowsCommand}},
		{"Finding out why:", builders{"flaky": a.flakyCommand, "fork": a.forkCommand, "bisect": a.bisectCommand, "show": a.showCommand, "diff": a.diffCommand, "view": a.viewCommand}},
		{"Recordings:", builders{"accept": a.acceptCommand, "undo": a.undoCommand, "import": a.importCommand, "export": a.exportCommand, "scan": a.scanCommand}},
	}
	for _, group := range groups {
		// Building every command's flags is a twentieth of a short run.
		if len(args) > 0 && group.commands[args[0]] != nil {
			root.AddCommand(group.commands[args[0]]())
			return root
		}
	}
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, build := range group.commands {
			c := build()
			c.GroupID = group.title
			root.AddCommand(c)
		}
	}
	return root
}

// chooseSubcommand runs a command that only groups others. cobra would answer a misspelt one
// with the help and exit 0.
func chooseSubcommand(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return c.Help()
	}
	var names []string
	for _, sub := range c.Commands() {
		names = append(names, sub.Name())
	}
	return usagef("%s has no command %q; %s", c.CommandPath(), args[0], plain.Suggest(args[0], names))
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
func (a *app) settings() (*config.Config, *match.Policy, error) {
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

// cassettesDir returns the folder for recordings when no flag names one.
func (a *app) cassettesDir() string {
	settings, err := config.Find(".")
	if err != nil { // the command reports that when it needs the rest of them
		settings = &config.Config{}
	}
	return settings.CassettesDir()
}
