package cmd

import (
	"embed"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/config"
)

//go:embed starters/*.*
var starterFiles embed.FS

// A starter is one form of `retake init`. It sets up the working folder, and returns what to do next.
type starter func() (next string, err error)

func (a *app) starters() map[string]starter {
	return map[string]starter{
		"workflow":   a.startWorkflow,
		"pytest":     a.startPytest,
		"vitest":     a.startVitest,
		"jest":       a.startJest,
		"node:test":  a.startNodeTest,
		"playwright": a.startPlaywright,
	}
}

func (a *app) initCommand() *cobra.Command {
	kinds := slices.Sorted(maps.Keys(a.starters()))
	return &cobra.Command{
		Use:   "init [" + strings.Join(kinds, "|") + "]",
		Short: "Set up a test runner, or start a workflow",
		Long: `Set up the working folder. Nothing that it already holds is lost.

For a test runner, init names the cassette folder in retake.yaml. From then on
the plain runner replays, and each test has its own recordings. With no
argument, init writes a small workflow and retake.yaml.`,
		Example: `  retake init pytest
  retake init`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: kinds,
		RunE: func(_ *cobra.Command, args []string) error {
			kind := "workflow"
			if len(args) > 0 {
				kind = args[0]
			}
			start, ok := a.starters()[kind]
			if !ok {
				return usagef("cannot set up %q; %s", kind, plain.Suggest(kind, kinds))
			}
			next, err := start()
			if err != nil {
				return err
			}
			a.print(plain.Strong, "%s", next)
			return nil
		},
	}
}

func (a *app) startWorkflow() (string, error) {
	if err := a.writeStarter("triage.retake.yaml", "workflow.yaml"); err != nil {
		return "", err
	}
	return "next, run: retake run triage.retake.yaml", a.writeStarter(config.FileName, "settings.yaml")
}

// startPytest writes no Python, since pytest finds an installed plugin by itself.
func (a *app) startPytest() (string, error) {
	return "next, with pytest-retake installed, run: pytest --retake=record", a.nameCassettes()
}

// nameCassettes sets `cassettes:`, which is what makes a test runner start retake. It
// edits the settings file that is in force, since a new one would hide one further up.
func (a *app) nameCassettes() error {
	settings, err := config.Find(".")
	if err != nil {
		return err
	}
	if settings.Cassettes != "" {
		a.print(plain.Faint, "kept %s", settings.Path())
		return nil
	}
	// The folder stays the one that `retake record` has used from here.
	folder, err := relativeTo(settings.Dir, settings.CassettesDir())
	if err != nil {
		return err
	}
	if err := settings.SetCassettes(filepath.ToSlash(folder)); err != nil {
		return cannotSetUp(err)
	}
	a.print(plain.Normal, "wrote %s, with cassettes: %s", settings.Path(), settings.Cassettes)
	return nil
}

// relativeTo is [filepath.Rel] for a base that may lie above the working folder.
func relativeTo(base, path string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.Rel(filepath.Join(here, base), filepath.Join(here, path))
}

// writeStarter writes a file from a template, unless the project has one of that name.
func (a *app) writeStarter(name, template string) error {
	if _, err := os.Lstat(name); err == nil {
		a.print(plain.Faint, "kept %s", name)
		return nil
	}
	content, err := starterFiles.ReadFile("starters/" + template)
	if err != nil {
		return err
	}
	if err := files.Write(name, content); err != nil {
		return cannotSetUp(err)
	}
	a.print(plain.Normal, "wrote %s", name)
	return nil
}

func cannotSetUp(err error) error {
	return failf(exitFailed, "%w; run init in a folder that can be written", err)
}
