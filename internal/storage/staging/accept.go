package staging

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The errors of [Accept].
var (
	ErrNone       = errors.New("no take is kept aside")
	ErrOutdated   = errors.New("has changed since the take was kept aside")
	ErrIncomplete = errors.New("the take could not be saved whole")
)

// Accept publishes the newest take that was kept aside in dir, with the rest of its batch.
// It refuses one that is incomplete and, unless forced, one that would replace a newer
// file. It returns the changes, and the number of older takes that remain.
func Accept(dir string, force bool) (changes []Change, older int, err error) {
	err = withKept(dir, func(root *os.Root, kept []string) error {
		older = len(kept)
		var refusals []error
		for _, home := range batches(kept)[0] {
			if err := checkAcceptable(root, home, force); err != nil {
				refusals = append(refusals, err)
				continue
			}
			published, err := publish(root, home, undoPrefix)
			if err != nil {
				return err
			}
			changes = append(changes, published...)
			older--
		}
		if older == len(kept) {
			return refusals[0]
		}
		return nil
	})
	return changes, older, err
}

func checkAcceptable(root *os.Root, home string, force bool) error {
	if exists(root, path.Join(home, incompleteFile)) {
		return ErrIncomplete
	}
	if name := firstOutdated(root, home); name != "" && !force {
		return fmt.Errorf("%s %w", name, ErrOutdated)
	}
	return nil
}

// firstOutdated returns a file that the take at home would change, and that is newer than the
// take's own, or "".
func firstOutdated(root *os.Root, home string) string {
	changes, _ := list(root, home) // publishing meets the same error
	for _, c := range changes {
		staged, stagedErr := root.Stat(c.staged(home))
		current, currentErr := root.Stat(c.Name)
		if stagedErr == nil && currentErr == nil && !isShared(c.Name) && current.ModTime().After(staged.ModTime()) && c.alters(root, home) {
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
// process is adding to, newest first. It deletes those that were killed with nothing left
// to publish.
func withKept(dir string, f func(root *os.Root, homes []string) error) error {
	if _, err := os.Stat(filepath.Join(dir, WorkDir)); err != nil {
		return ErrNone
	}
	return withFinished(dir, func(root *os.Root) error {
		var kept []string
		for _, home := range homes(root, takePrefix) {
			switch {
			case isAlive(dir, home):
			case isSpent(root, home):
				_ = root.RemoveAll(home) // if it stays, it is passed over again
			default:
				kept = append(kept, home)
			}
		}
		if len(kept) == 0 {
			return ErrNone
		}
		return f(root, kept)
	})
}

// isSpent reports whether publishing the take at home would change nothing.
func isSpent(root *os.Root, home string) bool {
	changes, err := list(root, home)
	return err == nil && !slices.ContainsFunc(changes, func(c Change) bool { return !isShared(c.Name) && c.alters(root, home) })
}

// KeptFiles returns the folders that hold the files of the takes of one batch that are
// kept aside in dir.
func KeptFiles(dir, batch string) []string {
	return slices.DeleteFunc(Copies(dir), func(files string) bool {
		home := filepath.Base(filepath.Dir(files))
		return !strings.HasPrefix(home, takePrefix) || batchOf(home) != batch
	})
}

// DiscardBatches deletes the takes of some batches that are kept aside in dir.
func DiscardBatches(dir string, batches []string) error {
	err := withKept(dir, func(root *os.Root, homes []string) (err error) {
		for _, home := range homes {
			if slices.Contains(batches, batchOf(home)) {
				err = errors.Join(err, root.RemoveAll(home))
			}
		}
		return err
	})
	if errors.Is(err, ErrNone) {
		return nil
	}
	return err
}
