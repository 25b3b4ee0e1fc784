package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

func (a *app) checkCommand() *cobra.Command {
	var children []string
	var schema bool
	c := &cobra.Command{
		Use: "check [PATH...]", Aliases: []string{"compile"},
		Short: "Find the mistakes in workflows and scenarios, without running them",
		Example: `  retake check
  retake check flows/lead.retake.yaml
  retake check --schema > retake.schema.json`,
		RunE: func(_ *cobra.Command, paths []string) error {
			if schema {
				a.write(a.out, engine.Schema())
				return nil
			}
			return a.check(orHere(paths), children)
		},
	}
	c.Flags().StringArrayVar(&children, "child", nil, "also look for child workflows at this `path`")
	c.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of a workflow file, for editors")
	c.Flags().BoolVar(&a.json, "json", false, "print one JSON document and nothing else")
	return c
}

// A checkReport is the --json document of the command.
type checkReport struct {
	Success   bool             `json:"success"`
	Workflows int              `json:"workflows"`
	Findings  yamldoc.Findings `json:"findings"`
}

func (a *app) check(paths, children []string) error {
	mistakes, checked, err := suite.Check(paths, children)
	if err != nil {
		return err
	}
	findings := yamldoc.Findings{}
	for _, mistake := range mistakes {
		located, ok := errors.AsType[yamldoc.Findings](mistake)
		if !ok {
			return mistake
		}
		findings = append(findings, located...)
	}
	switch {
	case a.json:
		a.printJSON(checkReport{Success: len(findings) == 0, Workflows: checked, Findings: findings})
	case len(findings) == 0:
		a.print(plain.Good, "✔ %s, no findings", plain.Count(checked, "workflow"))
	default:
		a.print(plain.Normal, "%v", findings)
		a.say(plain.Bad, "✖ %s", plain.Count(len(findings), "finding"))
	}
	if len(findings) > 0 {
		return exitWith(exitUsage)
	}
	return nil
}
