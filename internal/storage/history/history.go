// Package history keeps the last few ledgers in the working folder, for --from-run.
package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/ledger"
)

// Dir holds the ledgers, under the working folder.
const Dir = staging.WorkDir + "/runs"

const size = 20

// Save keeps a ledger, and forgets the oldest if there are too many.
func Save(l *ledger.Ledger) error { return save(l.RunID, jsonval.Compact(l)) }

func save(runID string, content []byte) error {
	root, err := staging.OpenWorkDir(".")
	if err != nil {
		return err
	}
	defer root.Close()
	if err := files.Write(pathOf(runID), content); err != nil {
		return err
	}
	kept := keptIDs()
	for _, id := range kept[min(size, len(kept)):] {
		if err := root.Remove(pathOf(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func pathOf(id string) string { return filepath.Join(Dir, id+".json") }

// keptIDs returns the ids of the kept runs, the newest first.
func keptIDs() (ids []string) {
	entries, _ := os.ReadDir(Dir) // with no folder there are no runs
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

// Find reads a ledger by its path, or by the id of a kept run.
func Find(run string) (*ledger.Ledger, error) {
	kept := keptIDs()
	path := run
	if slices.Contains(kept, run) {
		path = pathOf(run)
	}
	l, err := ledger.Read(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return l, err
	case len(kept) == 0:
		return nil, files.NotFoundf("--from-run: there is no run %s; none is kept under %s here, so give a ledger's path", run, Dir)
	}
	return nil, files.NotFoundf("--from-run: there is no run %s; the latest is %s", run, kept[0])
}
