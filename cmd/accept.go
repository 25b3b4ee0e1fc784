package cmd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/staging"
)

func (a *app) acceptCommand() *cobra.Command {
	var discard, force bool
	c := &cobra.Command{
		Use:   "accept [FOLDER]",
		Short: "Publish a take that was kept aside",
		Long: `Publish the newest take that was kept aside after a failed or interrupted recording.

With no folder, it looks in the cassette folder and ./fixtures.`,
		Example: `  retake accept fixtures
  retake accept --discard`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, dirs []string) error {
			return a.inFirstFolder(dirs, staging.ErrNone, "a take waits only after a recording fails", func(dir string) error { return a.accept(dir, discard, force) })
		},
	}
	c.Flags().BoolVar(&discard, "discard", false, "delete the takes that were kept aside instead")
	c.Flags().BoolVar(&force, "force", false, "publish it even over recordings that are newer")
	return c
}

func (a *app) accept(dir string, discard, force bool) error {
	if discard {
		n, err := staging.Discard(dir)
		if err != nil {
			return failf(exitFailed, "discard the takes in %s: %w", dir, err)
		}
		a.print(plain.Normal, "discarded %s in %s", plain.Count(n, "take"), dir)
		return nil
	}
	changes, older, err := staging.Accept(dir, force)
	if errors.Is(err, staging.ErrIncomplete) {
		return failf(exitFailed, "in %s, %w, and part of one is never published; delete it with --discard, and record again", dir, err)
	}
	if errors.Is(err, staging.ErrOutdated) {
		return usagef("in %s, %w; delete the take with --discard, or publish it even so with --force", dir, err)
	}
	if err != nil {
		return failf(exitFailed, "publish the take in %s: %w", dir, err)
	}
	a.printChanges(dir, "published", changes)
	if older > 0 {
		a.say(plain.Normal, "retake: %s still kept aside; accept again to publish the next, or pass --discard", plain.Count(older, "older take"))
	}
	return nil
}

// inFirstFolder calls do for the folder that was named. If none was, it tries the usual ones,
// the last used first. do returns the error none for a folder with nothing to do, and hint says
// why that may be.
func (a *app) inFirstFolder(dirs []string, none error, hint string, do func(dir string) error) error {
	if len(dirs) == 0 {
		dirs = []string{a.cassettesDir(), "fixtures"}
		slices.SortStableFunc(dirs, func(a, b string) int { return staging.LastUsed(b).Compare(staging.LastUsed(a)) })
	} else if _, err := os.Stat(dirs[0]); err != nil {
		return failf(exitNotFound, "there is no folder %s; name the one that was recorded into", dirs[0])
	}
	for _, dir := range dirs {
		if err := do(dir); !errors.Is(err, none) {
			return err
		}
	}
	return failf(exitNotFound, "%w in %s; %s", none, strings.Join(dirs, " or "), hint)
}

func (a *app) printChanges(dir, written string, changes []staging.Change) {
	for _, change := range changes {
		verb := written
		if change.Removed {
			verb = "removed"
		}
		a.print(plain.Normal, "%s %s", verb, filepath.Join(dir, change.Name))
	}
}
