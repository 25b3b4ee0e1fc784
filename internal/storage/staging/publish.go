package staging

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A Change is one file that a take writes or removes.
type Change struct {
	Name    string
	Removed bool
}

func changeOf(target string) Change {
	name, removed := strings.CutSuffix(target, tombstone)
	return Change{name, removed}
}

// staged returns where the take at home keeps the change.
func (c Change) staged(home string) string {
	if c.Removed {
		return path.Join(home, stagedDir, c.Name+tombstone)
	}
	return path.Join(home, stagedDir, c.Name)
}

// alters reports whether the change would make the folder any different.
func (c Change) alters(root *os.Root, home string) bool {
	current, err := root.Stat(c.Name)
	switch isThere := err == nil; {
	case c.Removed:
		return isThere
	case !isThere:
		return true
	}
	staged, err := root.Stat(c.staged(home))
	if err != nil || staged.Size() != current.Size() {
		return true
	}
	if os.SameFile(staged, current) {
		return false
	}
	was, wasErr := root.ReadFile(c.Name)
	now, nowErr := root.ReadFile(c.staged(home))
	return wasErr != nil || nowErr != nil || !bytes.Equal(was, now)
}

// ErrUnfinished marks the error of [Recover].
var ErrUnfinished = errors.New("cannot finish publishing the last take")

// Recover finishes a publication in dir that was cut short. Readers call it
// before they read the folder.
func Recover(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, publishing)); err != nil {
		return nil //nolint:nilerr // nothing is pending, or the reader meets the same error itself
	}
	if err := withRoot(dir, finish); err != nil {
		return fmt.Errorf("%w in %s: %w", ErrUnfinished, dir, err)
	}
	return nil
}

// withRoot opens dir, and calls f under the folder lock.
func withRoot(dir string, f func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return locked(dir, func() error { return f(root) })
}

// withFinished is like withRoot, once any publication that was cut short is finished.
func withFinished(dir string, f func(*os.Root) error) error {
	return withRoot(dir, func(root *os.Root) error {
		if err := finish(root); err != nil {
			return err
		}
		return f(root)
	})
}

// publish commits and applies the take at home, and returns what it changed. What that
// replaces or removes is kept as a take whose name starts with backupPrefix, unless that
// is empty. The caller holds the folder lock, and no other publication is unfinished.
func publish(root *os.Root, home, backupPrefix string) ([]Change, error) {
	backups := path.Join(home, backupDir)
	changes, err := changesOf(root, home)
	if err := cmp.Or(err, root.RemoveAll(backups)); err != nil { // an earlier try may have been killed
		return nil, err
	}
	// All that needs disk space happens before the commit, and the new bytes are
	// on the disk before any old ones go.
	if backupPrefix != "" {
		err = backUp(root, changes, path.Join(backups, path.Base(newHome(backupPrefix, batchOf(home)))))
	}
	if err := cmp.Or(err, flush(root, home, changes)); err != nil {
		return nil, errors.Join(err, root.RemoveAll(backups))
	}
	if err := root.Rename(home, publishing); err != nil {
		return nil, err
	}
	err = apply(root, changes)
	return slices.DeleteFunc(changes, func(c Change) bool { return isShared(c.Name) }), err
}

// changesOf returns what publishing the take at home would make different, with the
// removal of the shared files that it would leave unused.
func changesOf(root *os.Root, home string) ([]Change, error) {
	staged, err := list(root, home)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, c := range staged {
		if c.Removed && isShared(c.Name) { // from an earlier try, and it may be in use by now
			err = errors.Join(err, root.Remove(c.staged(home)))
		} else if c.alters(root, home) {
			changes = append(changes, c)
		}
	}
	if err != nil {
		return nil, err
	}
	unused, err := stageUnused(root, home, changes)
	return append(changes, unused...), err
}

// flush gets the staged files onto the disk, and makes the folders that they go to.
func flush(root *os.Root, home string, changes []Change) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, c := range changes {
		if c.Removed {
			continue
		}
		group.Go(func() error {
			f, err := root.OpenFile(c.staged(home), os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close(), root.MkdirAll(path.Dir(c.Name), 0o777))
		})
	}
	return group.Wait()
}

// finish applies what is left of the committed take, if there is one.
func finish(root *os.Root) error {
	if _, err := root.Stat(publishing); err != nil {
		return nil //nolint:nilerr // nothing is being published
	}
	changes, err := list(root, publishing)
	if err != nil {
		return err
	}
	return apply(root, slices.DeleteFunc(changes, func(c Change) bool { return !c.alters(root, publishing) }))
}

// apply moves the files of the committed take into place. It can be cut short at any point.
func apply(root *os.Root, changes []Change) (err error) {
	for _, c := range changes {
		if c.Removed {
			err = remove(root, c.Name, ".")
		} else {
			err = move(root, c.staged(publishing), c.Name)
		}
		if err != nil {
			return err
		}
	}
	if err := keepBackup(root); err != nil {
		return err
	}
	return root.RemoveAll(publishing)
}

// list returns all that the take at home has staged.
func list(root *os.Root, home string) (changes []Change, err error) {
	top := path.Join(home, stagedDir)
	err = fs.WalkDir(root.FS(), top, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			changes = append(changes, changeOf(strings.TrimPrefix(file, top+"/")))
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return changes, err
}
