package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/setup"
)

func (a *app) initCommand() *cobra.Command {
	kinds := setup.Kinds()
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
			if len(args) == 0 {
				return a.setUp(setup.Workflow)
			}
			return a.setUp(args[0])
		},
	}
}

func (a *app) setUp(kind string) error {
	next, err := setup.Run(kind, a.printLine)
	if _, isFileError := errors.AsType[*setup.FileError](err); isFileError {
		return failf(exitFailed, "%w", err)
	}
	if err != nil {
		return err
	}
	a.print(plain.Strong, "%s", next)
	return nil
}
