package hunt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// Beside takes 1, 2 and so on, a hunt's folder has these files: takes.json, and 4.bisect.json
// for a bisection of take 4.
const logFile, bisectionSuffix = "takes.json", ".bisect.json"

// A Log is what the takes' own folders cannot say: how each ended.
type Log struct {
	Takes []Take `json:"takes"`
	// Ranking is nil if the hunt was killed.
	Ranking *flaky.Ranking `json:"ranking,omitempty"`
}

// HoldsTakes reports whether dir is a hunt's folder, and not one take.
func HoldsTakes(dir string) bool {
	first, err := os.Stat(takeDir(dir, 1))
	if err != nil || !first.IsDir() {
		return false
	}
	// In a folder of cassettes, which has a manifest, "1" is a scope.
	return exists(filepath.Join(dir, logFile)) || !store.HasManifest(dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readLog reads the log in a hunt's folder. A take that it does not list, such as one that
// was interrupted, is added with no outcome.
func readLog(dir string) (*Log, error) {
	log := &Log{}
	if err := load(filepath.Join(dir, logFile), log); err != nil {
		return nil, err
	}
	if log.Ranking != nil && !log.Ranking.IsSound() {
		log.Ranking = nil // it can be worked out again
	}
	for i := range log.Takes {
		log.Takes[i].Folder = takeDir(dir, i+1) // the hunt may have been moved
	}
	for {
		folder := takeDir(dir, len(log.Takes)+1)
		if !exists(folder) {
			return log, nil
		}
		log.Takes = append(log.Takes, Take{Folder: folder})
	}
}

func (l *Log) save(dir string, policy *match.Policy) error {
	return save(filepath.Join(dir, logFile), l, policy)
}

// readFinding returns what was last found by bisecting a take, or nil.
func readFinding(take string) (finding *Finding, err error) {
	err = load(filepath.Clean(take)+bisectionSuffix, &finding)
	return finding, err
}

// numberOf returns the number of a take in its hunt, or 0 if its folder is no numbered one.
func numberOf(take string) int {
	n, _ := strconv.Atoi(filepath.Base(take)) // 0, for any other name
	return max(n, 0)
}

// load leaves into as it is if there is no such file.
func load(path string, into any) error {
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = jsonval.Decode(text, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w; the takes do not need it, so it can be deleted", path, err)
	}
	return nil
}

func save(path string, document any, policy *match.Policy) error {
	if err := files.Write(path, policy.Scrubber().Bytes(jsonval.Indent(document))); err != nil {
		return ledger.Errorf(ledger.NotSaved, "%s was not saved: %v", path, err)
	}
	return nil
}
