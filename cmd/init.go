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

// A starter is what one form of `retake init` sets up.
type starter struct {
	files []starterFile
	// try is the command to run first.
	try string
}

// A starterFile is written only if the project has nothing in its place.
type starterFile struct {
	name, template string
	// rivals are patterns for other files that do the same job, strongest first.
	rivals []string
	// edit is what the project's own file needs, unless it already mentions hook.
	hook, edit string
}

func starters() map[string]starter {
	return map[string]starter{
		"workflow": {try: "retake run triage.retake.yaml", files: []starterFile{
			{name: "triage.retake.yaml", template: "workflow.yaml"},
			{name: config.FileName, template: "settings.yaml"},
		}},
		"pytest": {try: "retake record -- pytest", files: []starterFile{
			{name: "retake_scope.py", template: "retake_scope.py"},
			{
				name: "conftest.py", template: "conftest.py",
				hook: "retake_scope", edit: `pytest_plugins = ["retake_scope"]`,
			},
		}},
		"vitest": {try: "retake record -- npx vitest run", files: []starterFile{
			{name: "retake.setup.mjs", template: "retake.setup.mjs"},
			{
				name: "vitest.config.mjs", template: "vitest.config.mjs", rivals: []string{"vitest.config.*", "vitest.workspace.*", "vite.config.*"},
				hook: "retake.setup", edit: `test: { setupFiles: ["./retake.setup.mjs"] }`,
			},
		}},
	}
}

func (a *app) initCommand() *cobra.Command {
	kinds := slices.Sorted(maps.Keys(starters()))
	return &cobra.Command{
		Use:   "init [" + strings.Join(kinds, "|") + "]",
		Short: "Start a workflow, or give each pytest or vitest test its own recordings",
		Long: `Write starter files into the working folder. No file is ever overwritten.

By default they are a small workflow and retake.yaml. For pytest or vitest they
are a set-up file that gives each test its own scope, so that tests can run in
parallel, in any order, or alone.`,
		Example: `  retake init
  retake init pytest`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: kinds,
		RunE: func(_ *cobra.Command, args []string) error {
			kind := "workflow"
			if len(args) > 0 {
				kind = args[0]
			}
			s, ok := starters()[kind]
			if !ok {
				return usagef("cannot set up %q; %s", kind, plain.Suggest(kind, kinds))
			}
			return a.setUp(s)
		},
	}
}

func (a *app) setUp(s starter) error {
	next := "next, run: " + s.try
	for _, file := range s.files {
		own := file.existing()
		if own == "" {
			if err := file.write(); err != nil {
				return failf(exitFailed, "%w; run init in a folder that can be written", err)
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
	a.print(plain.Strong, "%s", next)
	return nil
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
