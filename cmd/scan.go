package cmd

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/explain/scan"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/match"
)

func (a *app) scanCommand() *cobra.Command {
	var fix bool
	c := &cobra.Command{
		Use:   "scan [PATH...]",
		Short: "Check recordings for secrets and damage",
		Long: `Check cassettes, fixtures, goldens and ledgers for secrets and damage, and exit 1 on either.

It says where a secret is, and never prints it. With no path, it looks in
the cassette folder and ./fixtures.`,
		Example: `  retake scan
  retake scan --fix
  git diff --cached --name-only -z --diff-filter=d -- cassettes | xargs -0 -r retake scan`,
		RunE: func(_ *cobra.Command, paths []string) error { return a.scan(paths, fix) },
	}
	c.Flags().BoolVar(&a.json, "json", false, "print the findings as JSON")
	c.Flags().BoolVar(&fix, "fix", false, "remove the secrets, as recording again would, with no live call")
	return c
}

// A scanReport is the --json document of scan.
type scanReport struct {
	Success  bool           `json:"success"`
	Files    int            `json:"files"`
	Findings []scan.Finding `json:"findings"`
	Fixed    int            `json:"fixed,omitzero"`
}

func (a *app) scan(paths []string, fix bool) error {
	absent := func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	if i := slices.IndexFunc(paths, absent); i >= 0 {
		return failf(exitNotFound, "there is no file or folder %s to scan", paths[i])
	}
	if len(paths) == 0 {
		if paths = slices.DeleteFunc([]string{a.cassettesDir(), "fixtures"}, absent); len(paths) == 0 {
			return failf(exitNotFound, "there is no cassettes or fixtures folder here; name the files or folders to scan")
		}
	}
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	report, err := a.scanFiles(paths, policy)
	if err != nil {
		return err
	}
	if fix {
		fixed, err := scan.Fix(report.Findings, policy)
		if err != nil {
			return failf(exitFailed, "remove the secrets: %w", err)
		}
		remaining := slices.DeleteFunc(paths, absent) // a file that was named may have been renamed
		if report, err = a.scanFiles(remaining, policy); err != nil {
			return err
		}
		report.Fixed = fixed
	}
	for i, finding := range report.Findings {
		report.Findings[i].File = policy.Scrubber().FileName(finding.File)
	}
	if a.json {
		a.printJSON(report)
	} else {
		a.printScan(report, fix)
	}
	if !report.Success {
		return exitWith(exitFailed)
	}
	return nil
}

func (a *app) printScan(report scanReport, afterFix bool) {
	count := map[scan.Kind]int{}
	for _, finding := range report.Findings {
		a.print(plain.Bad, "%v", finding)
		count[finding.Kind]++
	}
	a.print(plain.Normal, "scanned %s: %s, %d damaged", plain.Count(report.Files, "file"), plain.Count(count[scan.Secret]+count[scan.Suspect], "secret"), count[scan.Damaged])
	if report.Fixed > 0 {
		a.say(plain.Warning, "retake: removed secrets from %s; revoke any that was ever committed", plain.Count(report.Fixed, "file"))
	}
	switch {
	case count[scan.Secret] == 0:
	case afterFix:
		a.say(plain.Warning, "retake: --fix edits only retake's own files; remove the other secrets by hand, or convert another tool's recording with `retake import`")
	default:
		a.say(plain.Warning, "retake: remove them with `retake scan --fix`, and revoke any that was ever committed")
	}
	if count[scan.Damaged] > 0 {
		a.say(plain.Warning, "retake: restore each damaged file from version control, or record it again")
	}
}

func (a *app) scanFiles(paths []string, policy *match.Policy) (report scanReport, err error) {
	found, err := files.List(paths)
	names := make([]string, len(found))
	for i, file := range found {
		names[i] = file.Path
	}
	report.Findings = scan.Files(names, policy, func(i int) { a.progress("scanning %d of %d", i+1, len(names)) })
	report.Files, report.Success = len(found), len(report.Findings) == 0
	return report, err
}
