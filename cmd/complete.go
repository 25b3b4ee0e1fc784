package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/suite"
)

// registerCompletions offers the step ids and scenario names of the workflows
// that the command line names so far.
func (o *runOptions) registerCompletions(c *cobra.Command) {
	offer := func(flag string, words func(*engine.Workflow) []string) {
		_ = c.RegisterFlagCompletionFunc(flag, func(c *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) { // the flag exists
			var all []string
			for _, w := range o.workflowsOf(c, args) {
				all = append(all, words(w)...)
			}
			slices.Sort(all)
			return slices.Compact(all), cobra.ShellCompDirectiveNoFileComp
		})
	}
	// Each flag takes the steps with these verbs or, for nil, any step.
	for flag, verbs := range map[string][]string{
		"step-output": nil, "park": nil, "redo": nil, "rerun": nil, "until": nil, "fault": nil,
		"approve": {"approval"}, "deny": {"approval"}, "expire": {"approval", "signal"}, "resume": {"exec"},
	} {
		offer(flag, func(w *engine.Workflow) (ids []string) {
			for _, s := range w.Steps() {
				if verbs == nil || slices.Contains(verbs, s.Verb) {
					ids = append(ids, s.ID)
				}
			}
			return ids
		})
	}
	offer("scenario", func(w *engine.Workflow) (names []string) {
		scenarios, _ := suite.Scenarios(w) // a completion has nowhere to show a mistake
		for _, s := range scenarios {
			names = append(names, s.Name)
		}
		return names
	})
	for _, flag := range []string{"agents", "platform"} {
		_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions([]string{"fake", "live"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
}

// workflowsOf loads what it can of the workflows that a command line is about.
func (o *runOptions) workflowsOf(c *cobra.Command, args []string) (workflows []*engine.Workflow) {
	loader := &engine.Loader{Children: o.children}
	if name, _ := c.Flags().GetString("name"); name != "" { // only some commands have the flag
		args = []string{name}
	}
	files, err := engine.Find(orHere(args)...)
	if err != nil {
		files = args
	}
	for _, file := range files {
		if w, err := findWorkflow(loader, file); err == nil {
			workflows = append(workflows, w)
		}
	}
	return workflows
}
