package cmd

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/explain/page"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
)

func (a *app) viewCommand() *cobra.Command {
	var out string
	c := &cobra.Command{
		Use:   "view PATH [OTHER]",
		Short: "Write a recording, or two side by side, as one HTML page",
		Long: `Write cassettes, fixtures or a ledger as one HTML page that works offline: the
graph, a timeline, the conversations and the raw exchanges.

With two recordings, it shows them side by side and marks the first divergence.
With the folder of flaky's takes, it shows how each ended, the ranking of their
steps, and what bisect has found.`,
		Example: `  retake view fixtures
  retake view takes
  retake view takes/1 takes/4 --out flake.html`,
		RunE: func(_ *cobra.Command, paths []string) error { return a.view(paths, out) },
	}
	c.Flags().StringVar(&out, "out", "retake.html", "the `file` to write")
	_ = c.MarkFlagFilename("out", "html") // the flag was defined just above
	return c
}

func (a *app) view(paths []string, out string) error {
	if len(paths) != 1 && len(paths) != 2 {
		return usagef("name one recording or two, as in `retake view fixtures`")
	}
	if hasRecordingExtension(out) {
		return usagef("--out %s could overwrite a recording; name a file for the page, such as retake.html", out)
	}
	write, err := a.pageOf(paths)
	if err != nil {
		return err
	}
	if err := files.WriteFrom(out, write); err != nil {
		return failf(exitFailed, "write the page: %w; choose another place with --out", err)
	}
	a.print(plain.Normal, "wrote %s; open it in a browser", out)
	return nil
}

// pageOf reads what the paths hold, and returns what writes its page.
func (a *app) pageOf(paths []string) (write func(io.Writer) error, _ error) {
	if len(paths) == 1 && hunt.HoldsTakes(paths[0]) {
		return a.pageOfHunt(paths[0])
	}
	recordings, err := a.openRecordings(paths...)
	if err != nil {
		return nil, err
	}
	r := recordings[0]
	var other *conversation.Recording
	if len(recordings) == 2 {
		other = recordings[1]
		if err := diff.Comparable(r, other); err != nil {
			return nil, err
		}
	}
	return func(w io.Writer) error { return page.Write(w, r, other) }, nil
}

func (a *app) pageOfHunt(dir string) (write func(io.Writer) error, _ error) {
	_, policy, err := a.settings()
	if err != nil {
		return nil, err
	}
	overview, err := hunt.ReadOverview(dir, policy)
	if err != nil {
		return nil, err
	}
	return func(w io.Writer) error { return page.WriteHunt(w, overview, policy.Scrubber()) }, nil
}
