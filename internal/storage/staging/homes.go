package staging

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Each take has a folder of its own in WorkDir, called its home. Its name gives its
// kind, its time and any batch, as in "take-20300102-150405.000000000-4242+batch".

const batchMark = "+"

func newHome(prefix, batch string) string {
	home := fmt.Sprintf("%s/%s%s-%d", WorkDir, prefix, time.Now().UTC().Format("20060102-150405.000000000"), os.Getpid())
	if batch != "" {
		return home + batchMark + batch
	}
	return home
}

func batchOf(home string) string {
	_, batch, _ := strings.Cut(home, batchMark)
	return batch
}

// homes returns the takes whose names start with prefix, the newest first.
func homes(root *os.Root, prefix string) []string {
	found, _ := fs.Glob(root.FS(), WorkDir+"/"+prefix+"*") // the pattern is valid
	slices.Reverse(found)
	return found
}

// batches groups the neighbours that have the same batch. A take with none is alone.
func batches(homes []string) (groups [][]string) {
	for i, home := range homes {
		if i == 0 || batchOf(home) == "" || batchOf(home) != batchOf(homes[i-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], home)
	}
	return groups
}

// isAlive reports whether a process may still be adding to a take of the folder dir.
func isAlive(dir, home string) bool {
	alive := flock.New(filepath.Join(dir, home, aliveFile))
	defer alive.Close()
	free, _ := alive.TryLock() // a take that cannot be locked is left alone
	return !free
}

// Copies returns the folders in which dir keeps files for [Accept] and [Undo].
func Copies(dir string) []string {
	found, _ := fs.Glob(os.DirFS(dir), WorkDir+"/*/"+stagedDir) // the pattern is valid
	for i, name := range found {
		found[i] = filepath.Join(dir, name)
	}
	return found
}

// LastUsed returns when a take last began or ended in dir, or the zero time.
func LastUsed(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, WorkDir))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
