package cmd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/internal/take"
	"github.com/retake/retake/ledger"
)

// The last few ledgers are kept in the working folder, for --from-run.
const (
	historyDir  = take.WorkDir + "/runs"
	historySize = 20
)

func saveLedger(l *ledger.Ledger) error {
	root, err := take.OpenWorkDir(".")
	if err != nil {
		return err
	}
	defer root.Close()
	if err := take.WriteFile(filepath.Join(historyDir, l.RunID+".json"), jsonval.Compact(l)); err != nil {
		return err
	}
	kept := history()
	for _, id := range kept[min(historySize, len(kept)):] {
		if err := root.Remove(filepath.Join(historyDir, id+".json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// history returns the ids of the kept runs, the newest first.
func history() (ids []string) {
	entries, _ := os.ReadDir(historyDir) // with no folder there are no runs
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), ".json") {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos {
		ids = append(ids, strings.TrimSuffix(info.Name(), ".json"))
	}
	return ids
}

// findLedger reads a ledger by its path, or by the id of a kept run.
func findLedger(run string) (*ledger.Ledger, error) {
	kept := history()
	path := run
	if slices.Contains(kept, run) {
		path = filepath.Join(historyDir, run+".json")
	}
	l, err := ledger.Read(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return l, err
	case len(kept) == 0:
		return nil, failf(exitNotFound, "--from-run: there is no run %s; none is kept under %s here, so give a ledger's path", run, historyDir)
	}
	return nil, failf(exitNotFound, "--from-run: there is no run %s; the latest is %s", run, kept[0])
}
