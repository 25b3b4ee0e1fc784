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

// A starterFile is written only if the project has nothing in its place.
type starterFile struct {
	name, template string
	// rivals are patterns for other files that do the same job, strongest first.
	rivals []string
	// edit is what the project's own file needs, unless it already mentions hook.
	hook, edit string
}

func (a *app) starters() map[string]starter {
	return map[string]starter{
		"workflow": a.startWorkflow,
		"pytest":   a.startPytest,
		"vitest":   a.startVitest,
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
	return a.writeStarters("next, run: retake run triage.retake.yaml",
		starterFile{name: "triage.retake.yaml", template: "workflow.yaml"},
		starterFile{name: config.FileName, template: "settings.yaml"})
}

// startPytest writes no Python, since pytest finds an installed plugin by itself.
func (a *app) startPytest() (string, error) {
	return "next, with pytest-retake installed, run: pytest --retake=record", a.nameCassettes()
}

func (a *app) startVitest() (string, error) {
	return a.writeStarters("next, run: retake record -- npx vitest run",
		starterFile{name: "retake.setup.mjs", template: "retake.setup.mjs"},
		starterFile{
			name: "vitest.config.mjs", template: "vitest.config.mjs", rivals: []string{"vitest.config.*", "vitest.workspace.*", "vite.config.*"},
			hook: "retake.setup", edit: `test: { setupFiles: ["./retake.setup.mjs"] }`,
		})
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

// writeStarters writes the files that the project lacks. It returns next, or else the
// edit that one of the project's own files needs first.
func (a *app) writeStarters(next string, starters ...starterFile) (string, error) {
	for _, file := range starters {
		own := file.existing()
		if own == "" {
			if err := file.write(); err != nil {
				return "", cannotSetUp(err)
			}
			a.print(plain.Normal, "wrote %s", file.name)
			continue
		}
		a.print(plain.Faint, "kept %s", own)
		text, _ := os.ReadFile(own) // one that cannot be read is taken to need the edit
		if !strings.Contains(string(text), file.hook) {
			next = "one thing is left; add this to " + own + ":\n  " + file.edit
		}
	}
	return next, nil
}

func cannotSetUp(err error) error {
	return failf(exitFailed, "%w; run init in a folder that can be written", err)
}

// existing returns the project's file that stands in f's place, or "".
func (f starterFile) existing() string {
	for _, pattern := range append(f.rivals, f.name) {
		if matches, _ := filepath.Glob(pattern); len(matches) > 0 { // the table's patterns are valid
			return matches[0]
		}
	}
	return ""
}

func (f starterFile) write() error {
	content, err := starterFiles.ReadFile("starters/" + f.template)
	if err != nil {
		return err
	}
	return files.Write(f.name, content)
}
