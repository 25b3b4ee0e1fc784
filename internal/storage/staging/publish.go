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

func (c Change) staged(home string) string {
	if c.Removed {
		return path.Join(home, stagedDir, c.Name+tombstone)
	}
	return path.Join(home, stagedDir, c.Name)
}

// alters reports whether the change would make the folder any different.
func (c Change) alters(root *os.Root, home string) bool {
	current, err := root.Stat(c.Name)
	if err != nil || c.Removed {
		return (err == nil) == c.Removed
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

func withRoot(dir string, f func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return locked(dir, func() error { return f(root) })
}

// backupDir, in a take that is being published, holds the take that would reverse it.
const backupDir = "backup"

// publish commits and applies the take at home, and returns what it changed. What that
// replaces or removes is kept as a take whose name starts with backupPrefix, unless that
// is empty. The caller holds the folder lock.
func publish(root *os.Root, home, backupPrefix string) ([]Change, error) {
	if err := cmp.Or(finish(root), collect(root, home)); err != nil {
		return nil, err
	}
	all, err := list(root, home)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, c := range all {
		if c.alters(root, home) {
			changes = append(changes, c)
		} else if err := root.Remove(c.staged(home)); err != nil {
			return nil, err
		}
	}
	// All that needs disk space happens before the commit, and the new bytes are
	// on the disk before any old ones go.
	loses := slices.ContainsFunc(changes, func(c Change) bool {
		_, err := root.Stat(c.Name)
		return err == nil
	})
	var flush errgroup.Group
	flush.SetLimit(32)
	for _, c := range changes {
		flush.Go(func() error {
			if loses && backupPrefix != "" {
				if err := backUp(root, c.Name, path.Join(home, backupDir, backupPrefix)); err != nil {
					return err
				}
			}
			f, err := root.OpenFile(c.staged(home), os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close(), root.MkdirAll(path.Dir(c.Name), 0o777))
		})
	}
	if err := flush.Wait(); err != nil {
		return nil, errors.Join(err, root.RemoveAll(path.Join(home, backupDir)))
	}
	if err := root.Rename(home, publishing); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return isShared(c.Name) }), finish(root)
}

// backUp stages, in the take at home, what brings a file back to how it is now.
func backUp(root *os.Root, name, home string) error {
	content, err := root.ReadFile(name)
	reverse := Change{Name: name, Removed: errors.Is(err, fs.ErrNotExist)}
	switch {
	case reverse.Removed && isShared(name):
		return nil // it goes when nothing uses it
	case err != nil && !reverse.Removed:
		return err
	}
	return cmp.Or(root.MkdirAll(path.Dir(reverse.staged(home)), 0o777), root.WriteFile(reverse.staged(home), content, 0o666))
}

// undoDepth is how many publications can be undone.
const undoDepth = 50

// finish moves the files of the committed take into place. It can be repeated.
func finish(root *os.Root) error {
	if _, err := root.Stat(publishing); err != nil {
		return nil //nolint:nilerr // nothing is being published
	}
	changes, err := list(root, publishing)
	if err != nil {
		return err
	}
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
	for _, prefix := range []string{undoPrefix, takePrefix} {
		if err := root.Rename(path.Join(publishing, backupDir, prefix), newHome(prefix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	undoable := homes(root, undoPrefix)
	for _, home := range undoable[:max(0, len(undoable)-undoDepth)] {
		err = errors.Join(err, root.RemoveAll(home))
	}
	return errors.Join(err, root.RemoveAll(publishing))
}

// homes returns the takes whose names start with prefix, the oldest first.
func homes(root *os.Root, prefix string) []string {
	found, _ := fs.Glob(root.FS(), WorkDir+"/"+prefix+"*") // the pattern is valid
	return found
}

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
