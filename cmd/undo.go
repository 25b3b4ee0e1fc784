package cmd

import (
	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/storage/staging"
)

func (a *app) undoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undo [FOLDER]",
		Short: "Bring back what the last publish, accept or prune removed",
		Long: `Put a folder back as it was before the last recording, accept or prune that replaced or
removed anything. Run it again to go further back. What it removes in turn is kept aside,
so "retake accept" reverses it. With no folder, it looks in the cassette folder and ./fixtures.`,
		Example: `  retake undo
  retake undo fixtures`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, dirs []string) error {
			return a.inFirstFolder(dirs, staging.ErrNothingToUndo, "nothing was replaced or removed there", func(dir string) error {
				changes, err := staging.Undo(dir)
				if err != nil {
					return failf(exitFailed, "undo in %s: %w", dir, err)
				}
				a.printChanges(dir, "restored", changes)
				return nil
			})
		},
	}
}
