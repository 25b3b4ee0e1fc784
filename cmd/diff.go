package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/leaf/plain"
)

type diffOptions struct {
	ref      string
	markdown bool
}

func (a *app) diffCommand() *cobra.Command {
	var o diffOptions
	c := &cobra.Command{
		Use:   "diff {OLD NEW | --git REF PATH}",
		Short: "Compare two recordings by meaning",
		Long: `Compare two recordings by meaning, hiding ids, timestamps and chunk boundaries.

It names the first step or exchange where the same input gave a different output,
apart from what only followed from it. It prints nothing and exits 0 if there is
no difference, and otherwise exits 1.`,
		Example: `  retake diff takes/1 takes/4
  retake diff --git HEAD cassettes
  retake diff --git origin/main fixtures --markdown`,
		RunE: func(c *cobra.Command, paths []string) error { return a.diff(c.Context(), paths, o) },
	}
	c.Flags().StringVar(&o.ref, "git", "", "compare the recording with what it was in this `commit`")
	c.Flags().BoolVar(&o.markdown, "markdown", false, "print Markdown for a pull request")
	c.Flags().BoolVar(&a.json, "json", false, "print one JSON document")
	c.MarkFlagsMutuallyExclusive("markdown", "json")
	return c
}

func (a *app) diff(ctx context.Context, paths []string, o diffOptions) error {
	if o.ref == "" && len(paths) != 2 || o.ref != "" && len(paths) != 1 {
		return usagef("name two recordings, as in `retake diff old new`, or one and a commit, as in `retake diff --git HEAD cassettes`")
	}
	recordings, err := a.openRecordings(paths...)
	if err != nil {
		return err
	}
	old, updated := recordings[0], recordings[len(recordings)-1]
	if o.ref != "" {
		if old, err = updated.OpenAt(ctx, paths[0], o.ref, a.env.List()); err != nil {
			return err
		}
	}
	comparison, err := diff.Compare(old, updated)
	if err != nil {
		return err
	}
	differs := len(comparison.Differences) > 0
	switch {
	case a.json:
		a.printJSON(comparison)
	case !differs:
		a.write(a.err, "") // clears the progress line
	case o.markdown:
		a.print(plain.Normal, "%s", comparison.Markdown())
	default:
		a.printLines(comparison.Lines())
	}
	if differs {
		return exitWith(exitFailed)
	}
	return nil
}
