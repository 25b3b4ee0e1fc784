package cmd

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

type diffOptions struct {
	ref      string
	markdown bool
	diff.Options
}

func (a *app) diffCommand() *cobra.Command {
	var o diffOptions
	c := &cobra.Command{
		Use:   "diff {OLD NEW | --git REF PATH}",
		Short: "Compare two recordings by meaning",
		Long: `Compare two recordings by meaning, hiding ids, timestamps and chunk boundaries.

It names the first step or exchange where the same input gave a different output,
apart from what only followed from it. It exits 0 if there is no difference, and
otherwise 1. It says what it has hidden, and --all shows that too.`,
		Example: `  retake diff takes/1 takes/4
  retake diff --git HEAD cassettes
  retake diff --git origin/main fixtures --markdown`,
		RunE: func(c *cobra.Command, paths []string) error { return a.diff(c.Context(), paths, o) },
	}
	c.Flags().StringVar(&o.ref, "git", "", "compare the recording with what it was in this `commit`")
	c.Flags().BoolVar(&o.markdown, "markdown", false, "print Markdown for a pull request")
	c.Flags().BoolVar(&o.All, "all", false, "also compare ids, times, reasoning and the values that replay accepts")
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
		scratch, err := os.MkdirTemp("", "retake-git-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch) //nolint:errcheck // the system clears what is left
		if old, err = updated.OpenAt(ctx, paths[0], o.ref, scratch, a.env.List()); err != nil {
			return err
		}
	}
	comparison, err := diff.Compare(old, updated, o.Options)
	if err != nil {
		return err
	}
	if err := a.printComparison(comparison, o.markdown); err != nil {
		return err
	}
	if len(comparison.Differences) > 0 {
		return exitWith(exitFailed)
	}
	return nil
}

func (a *app) printComparison(c *diff.Comparison, markdown bool) error {
	switch hidden := c.Hidden.Note(); {
	case a.json:
		return a.printRecordedJSON(c)
	case len(c.Differences) == 0 && hidden != "":
		a.say(plain.Faint, "retake: no differences but these, which are hidden: %s", hidden)
		a.say(plain.Faint, "retake: --all compares ids, times, reasoning and traffic too")
	case len(c.Differences) == 0:
		a.clearProgress()
	case markdown:
		a.print(plain.Normal, "%s", c.Markdown())
	default:
		c.Print(&sheet.Sheet{Print: a.printLine})
	}
	return nil
}
