package cmd

import (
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
	c.Flags().StringVar(&step, "step", "", "show only the step, tool or test with this `name`")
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
			return usagef("%s has no step or scope %q; %s", path, step, plain.Suggest(step, r.Names()))
		}
		r = only
	}
	if a.json {
		return a.printRecordedJSON(r)
	}
	r.Print(&sheet.Sheet{Print: a.printLine})
	return nil
}

// openRecordings opens one recording, or two that are to be compared.
func (a *app) openRecordings(paths ...string) ([]*conversation.Recording, error) {
	_, policy, err := a.settings()
	if err != nil {
		return nil, err
	}
	var recordings []*conversation.Recording
	open := func(path string) (*conversation.Recording, error) { return conversation.Open(path, policy) }
	for _, path := range paths {
		a.progress("reading %s", path)
		r, err := open(path)
		if err != nil {
			return nil, err
		}
		recordings = append(recordings, r)
		open = r.OpenOther
	}
	return recordings, nil
}
