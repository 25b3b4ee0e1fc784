// Package setup prepares the working folder for a test runner or a first workflow. Nothing
// that the folder already holds is lost, and a second run changes nothing.
package setup

import (
	_ "embed" // for the templates
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/run/config"
)

var (
	//go:embed templates/workflow.yaml
	workflowTemplate string
	//go:embed templates/settings.yaml
	settingsTemplate string
)

// Workflow is the one kind of set-up that is no test runner's.
const Workflow = "workflow"

// starters returns what does each kind of set-up, and says what the user should do next.
func starters() map[string]func(*project) (next string, err error) {
	return map[string]func(*project) (string, error){
		Workflow:     (*project).startWorkflow,
		"pytest":     (*project).startPytest,
		"vitest":     (*project).startVitest,
		"jest":       (*project).startJest,
		"node:test":  (*project).startNodeTest,
		"playwright": (*project).startPlaywright,
	}
}

// Kinds lists what [Run] can set up.
func Kinds() []string { return slices.Sorted(maps.Keys(starters())) }

// Run sets up the working folder, and reports each file that it writes or keeps. It returns
// what the user should do next.
func Run(kind string, report func(sheet.Line)) (next string, err error) {
	start, ok := starters()[kind]
	if !ok {
		return "", fmt.Errorf("cannot set up %q; %s", kind, plain.Suggest(kind, Kinds()))
	}
	return start(&project{report})
}

// A FileError says that a file could not be read or written, as opposed to holding a mistake.
type FileError struct{ error }

// Unwrap returns the cause.
func (e *FileError) Unwrap() error { return e.error }

func cannotWrite(err error) error {
	return &FileError{fmt.Errorf("%w; run init in a folder that can be written", err)}
}

// A project is the working folder while it is set up.
type project struct{ report func(sheet.Line) }

func (p *project) print(tone plain.Tone, format string, args ...any) {
	p.report(sheet.Line{Tone: tone, Text: fmt.Sprintf(format, args...)})
}

func (p *project) startWorkflow() (string, error) {
	if err := p.create("triage.retake.yaml", workflowTemplate); err != nil {
		return "", err
	}
	return "next, run: retake run triage.retake.yaml", p.create(config.FileName, settingsTemplate)
}

// startPytest writes no Python, since pytest finds an installed plugin by itself.
func (p *project) startPytest() (string, error) {
	return "next, with pytest-retake installed, run: pytest --retake=record", p.nameCassettes()
}

// nameCassettes sets `cassettes:`, which is what makes a test runner start retake. It
// edits the settings file that is in force, since a new one would hide one further up.
func (p *project) nameCassettes() error {
	settings, err := config.Find(".")
	if err != nil {
		return err
	}
	if settings.Cassettes != "" {
		p.print(plain.Faint, "kept %s", settings.Path())
		return nil
	}
	// The folder stays the one that `retake record` has used from here.
	folder, err := relativeTo(settings.Dir, settings.CassettesDir())
	if err != nil {
		return err
	}
	if err := settings.SetCassettes(filepath.ToSlash(folder)); err != nil {
		return cannotWrite(err)
	}
	p.print(plain.Normal, "wrote %s, with cassettes: %s", settings.Path(), settings.Cassettes)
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

// create writes a file, unless the project has one of that name.
func (p *project) create(path, text string) error {
	if _, err := os.Lstat(path); err == nil {
		p.print(plain.Faint, "kept %s", path)
		return nil
	}
	return p.save(path, text)
}

// save writes a file, unless it already holds the text.
func (p *project) save(path, text string) error {
	old, err := os.ReadFile(path)
	if string(old) == text {
		p.print(plain.Faint, "kept %s", path)
		return nil
	}
	verb := "edited"
	if err != nil {
		verb = "wrote"
	}
	if err := files.Write(path, []byte(text)); err != nil {
		return cannotWrite(err)
	}
	p.print(plain.Normal, "%s %s", verb, path)
	return nil
}
