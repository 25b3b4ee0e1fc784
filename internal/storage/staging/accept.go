package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// The errors of [Accept] and [Undo].
var (
	ErrNone          = errors.New("no take is kept aside")
	ErrOutdated      = errors.New("has changed since the take was kept aside")
	ErrIncomplete    = errors.New("the take could not be saved whole")
	ErrNothingToUndo = errors.New("there is nothing to undo")
)

// Accept publishes the newest take that was kept aside in dir. It refuses one that is
// incomplete and, unless forced, one that would replace a newer file. It returns that
// take's changes, and the number of older takes that remain.
func Accept(dir string, force bool) (changes []Change, older int, err error) {
	err = withKept(dir, func(root *os.Root, homes []string) error {
		older = len(homes) - 1
		if _, err := root.Stat(path.Join(homes[older], brokenFile)); err == nil {
			return ErrIncomplete
		}
		if name := firstOutdated(root, homes[older]); name != "" && !force {
			return fmt.Errorf("%s %w", name, ErrOutdated)
		}
		changes, err = publish(root, homes[older], undoPrefix)
		return err
	})
	return changes, older, err
}

func firstOutdated(root *os.Root, home string) string {
	changes, _ := list(root, home) // publishing meets the same error
	for _, c := range changes {
		staged, stagedErr := root.Stat(c.staged(home))
		current, currentErr := root.Stat(c.Name)
		if stagedErr == nil && currentErr == nil && current.ModTime().After(staged.ModTime()) && c.alters(root, home) {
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

// withKept calls f, under the folder lock, with the takes that hold changes and that no
// process is adding to, oldest first. It deletes those that were killed with nothing left
// to publish.
func withKept(dir string, f func(root *os.Root, homes []string) error) error {
	if _, err := os.Stat(filepath.Join(dir, WorkDir)); err != nil {
		return ErrNone
	}
	return withRoot(dir, func(root *os.Root) error {
		if err := finish(root); err != nil {
			return err
		}
		kept := slices.DeleteFunc(homes(root, takePrefix), func(home string) bool {
			alive := flock.New(filepath.Join(dir, home, aliveFile))
			free, _ := alive.TryLock() // a take that cannot be locked is left alone
			_ = alive.Unlock()
			changes, err := list(root, home)
			if !free || err != nil {
				return !free
			}
			isSpent := !slices.ContainsFunc(changes, func(c Change) bool { return !isShared(c.Name) && c.alters(root, home) })
			if isSpent {
				_ = root.RemoveAll(home) // if it stays, it is passed over again
			}
			return isSpent
		})
		if len(kept) == 0 {
			return ErrNone
		}
		return f(root, kept)
	})
}

// Undo reverses the last publication in dir that replaced or removed anything. What that
// in turn removes is kept aside, for [Accept].
func Undo(dir string) (changes []Change, err error) {
	if _, err := os.Stat(filepath.Join(dir, WorkDir)); err != nil {
		return nil, ErrNothingToUndo
	}
	err = withRoot(dir, func(root *os.Root) error {
		if err := finish(root); err != nil {
			return err
		}
		undoable := homes(root, undoPrefix)
		if len(undoable) == 0 {
			return ErrNothingToUndo
		}
		changes, err = publish(root, undoable[len(undoable)-1], takePrefix)
		return err
	})
	return changes, err
}

// Copies returns the folders in which dir keeps files for [Accept] and [Undo].
func Copies(dir string) []string {
	found, _ := fs.Glob(os.DirFS(dir), WorkDir+"/*/"+stagedDir) // the pattern is valid
	for i, name := range found {
		found[i] = filepath.Join(dir, name)
	}
	return found
}
