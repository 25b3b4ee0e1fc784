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
)

func (a *app) scanCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "scan [PATH...]",
		Short: "Check recordings for secrets and damage",
		Long: `Check cassettes, fixtures, goldens and ledgers for secrets and damage, and exit 1 on either.

It says where a secret is, and never prints it. With no path, it looks in
./cassettes and ./fixtures.`,
		Example: `  retake scan
  git diff --cached --name-only -z --diff-filter=d -- cassettes | xargs -0 -r retake scan`,
		RunE: func(_ *cobra.Command, paths []string) error { return a.scan(paths) },
	}
	c.Flags().BoolVar(&a.json, "json", false, "print the findings as JSON")
	return c
}

// A scanReport is the --json document of scan.
type scanReport struct {
	Success  bool           `json:"success"`
	Files    int            `json:"files"`
	Findings []scan.Finding `json:"findings"`
}

func (a *app) scan(paths []string) error {
	absent := func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	if i := slices.IndexFunc(paths, absent); i >= 0 {
		return failf(exitNotFound, "there is no file or folder %s to scan", paths[i])
	}
	if len(paths) == 0 {
		if paths = slices.DeleteFunc([]string{defaultCassettes, "fixtures"}, absent); len(paths) == 0 {
			return failf(exitNotFound, "there is no cassettes or fixtures folder here; name the files or folders to scan")
		}
	}
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	found, err := files.List(paths)
	if err != nil {
		return err
	}
	report := scanReport{Files: len(found)}
	for i, file := range found {
		a.progress("scanning %d of %d: %s", i+1, len(found), file.Path)
		report.Findings = append(report.Findings, scan.File(file.Path, policy)...)
	}
	if report.Success = len(report.Findings) == 0; a.json {
		a.printJSON(report)
	} else {
		a.printScan(report)
	}
	if !report.Success {
		return exitWith(exitFailed)
	}
	return nil
}

func (a *app) printScan(report scanReport) {
	count := map[scan.Kind]int{}
	for _, finding := range report.Findings {
		a.print(plain.Bad, "%v", finding)
		count[finding.Kind]++
	}
	a.print(plain.Normal, "scanned %s: %s, %d damaged", plain.Count(report.Files, "file"), plain.Count(count[scan.Secret], "secret"), count[scan.Damaged])
	if count[scan.Secret] > 0 {
		a.say(plain.Warning, "retake: replace each secret with RETAKE_REDACTED or record again, and revoke any that was ever committed")
	}
	if count[scan.Damaged] > 0 {
		a.say(plain.Warning, "retake: restore each damaged file from version control, or record it again")
	}
}
