package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

func (a *app) showCommand() *cobra.Command {
	var step string
	c := &cobra.Command{
		Use:   "show PATH",
		Short: "Print a recording as a conversation",
		Long: `Print cassettes, fixtures or a ledger as a conversation: streams assembled, with
tool calls and their results, errors, timing and tokens.

PATH is a folder or one file. Each turn shows only what it adds to the history.
Traffic that goes to no model is shown as plain HTTP.`,
		Example: `  retake show cassettes
  retake show fixtures --step draftEmail
  retake show ledger.json --json`,
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return usagef("name one recording, as in `retake show cassettes`")
			}
			return a.show(paths[0], step)
		},
	}
	c.Flags().StringVar(&step, "step", "", "show only the step or scope with this `id`")
	c.Flags().BoolVar(&a.json, "json", false, "print one JSON document")
	return c
}

func (a *app) show(path, step string) error {
	recordings, err := a.openRecordings(path)
	if err != nil {
		return err
	}
	r := recordings[0]
	if step != "" {
		only, ok := r.Only(step)
		if !ok {
			var ids []string
			for _, s := range r.Steps {
				ids = append(ids, s.ID)
			}
			return usagef("%s has no step or scope %q; %s", path, step, plain.Suggest(step, slices.DeleteFunc(ids, func(id string) bool { return id == "" })))
		}
		r = only
	}
	if a.json {
		a.printJSON(r)
	} else {
		a.printLines(r.Lines())
	}
	return nil
}

func (a *app) openRecordings(paths ...string) ([]*conversation.Recording, error) {
	_, policy, err := a.settings()
	if err != nil {
		return nil, err
	}
	recordings := make([]*conversation.Recording, len(paths))
	for i, path := range paths {
		a.progress("reading %s", path)
		if recordings[i], err = conversation.Open(path, policy); err != nil {
			return nil, err
		}
	}
	return recordings, nil
}

func (a *app) printLines(lines []sheet.Line) {
	for _, line := range lines {
		a.print(line.Tone, "%s", line.Text)
	}
}
