package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
)

// ErrNone is the error of [Accept] when no take was kept aside.
var ErrNone = errors.New("no take is kept aside")

// A Change is one file that a take writes or removes.
type Change struct {
	Name    string
	Removed bool
}

func (c Change) staged(home string) string {
	if c.Removed {
		return path.Join(home, stagedDir, c.Name+tombstone)
	}
	return path.Join(home, stagedDir, c.Name)
}

// ErrOutdated marks the error of [Accept] for a take that would undo later work.
var ErrOutdated = errors.New("has changed since the take was kept aside")

// Accept publishes the newest take that was kept aside in dir. Unless forced, it
// refuses one that would replace a newer file. It returns that take's changes, and
// the number of older takes that remain.
func Accept(dir string, force bool) (changes []Change, older int, err error) {
	err = withKept(dir, func(root *os.Root, homes []string) error {
		older = len(homes) - 1
		if name := firstOutdated(root, homes[older]); name != "" && !force {
			return fmt.Errorf("%s %w", name, ErrOutdated)
		}
		changes, err = publish(root, homes[older])
		return err
	})
	return changes, older, err
}

func firstOutdated(root *os.Root, home string) string {
	changes, _ := list(root, home) // publishing meets the same error
	for _, c := range changes {
		staged, stagedErr := root.Stat(c.staged(home))
		current, currentErr := root.Stat(c.Name)
		if stagedErr == nil && currentErr == nil && current.ModTime().After(staged.ModTime()) {
			return c.Name
		}
	}
	return ""
}

// Discard deletes every take that was kept aside in dir, and counts them.
func Discard(dir string) (n int, err error) {
	err = withKept(dir, func(root *os.Root, homes []string) (err error) {
		for _, home := range homes {
			err = errors.Join(err, root.RemoveAll(home))
		}
		n = len(homes)
		return err
	})
	return n, err
}

// withKept calls f, under the folder lock, with the takes that hold changes and
// that no process is adding to, oldest first.
func withKept(dir string, f func(root *os.Root, homes []string) error) error {
	if _, err := os.Stat(filepath.Join(dir, WorkDir)); err != nil {
		return ErrNone
	}
	return withRoot(dir, func(root *os.Root) error {
		homes, err := fs.Glob(root.FS(), WorkDir+"/"+takePrefix+"*")
		if err != nil {
			return err
		}
		homes = slices.DeleteFunc(homes, func(home string) bool {
			alive := flock.New(filepath.Join(dir, home, aliveFile))
			free, _ := alive.TryLock() // a take that cannot be locked is left alone
			_ = alive.Unlock()
			changes, err := list(root, home)
			return !free || err == nil && len(changes) == 0
		})
		if len(homes) == 0 {
			return ErrNone
		}
		return f(root, homes)
	})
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

// publish commits and applies the take at home. The caller holds the folder lock.
func publish(root *os.Root, home string) ([]Change, error) {
	if err := finish(root); err != nil {
		return nil, err
	}
	changes, err := list(root, home)
	if err != nil {
		return nil, err
	}
	// All that needs disk space happens before the commit, and the new bytes are
	// on the disk before any old ones go.
	var flush errgroup.Group
	flush.SetLimit(32)
	for _, c := range changes {
		flush.Go(func() error {
			f, err := root.OpenFile(c.staged(home), os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close(), root.MkdirAll(path.Dir(c.Name), 0o777))
		})
	}
	if err := flush.Wait(); err != nil {
		return nil, err
	}
	if err := root.Rename(home, publishing); err != nil {
		return nil, err
	}
	return changes, finish(root)
}

// finish moves the files of the committed take into place. It can be repeated.
func finish(root *os.Root) error {
	changes, err := list(root, publishing)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if !c.Removed {
			err = move(root, c.staged(publishing), c.Name)
		} else if err = root.Remove(c.Name); err == nil || errors.Is(err, fs.ErrNotExist) {
			_ = root.Remove(path.Dir(c.Name)) // succeeds only for a sub-folder left empty
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return root.RemoveAll(publishing)
}

func list(root *os.Root, home string) (changes []Change, err error) {
	top := path.Join(home, stagedDir)
	err = fs.WalkDir(root.FS(), top, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			name, removed := strings.CutSuffix(strings.TrimPrefix(file, top+"/"), tombstone)
			changes = append(changes, Change{name, removed})
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return changes, err
}
