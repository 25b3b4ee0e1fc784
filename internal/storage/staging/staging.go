// Package staging is the one way that files in a recording folder change.
//
// A take's files are written under .retake/ in the folder, which git ignores. One that
// replaces nothing can also be placed in the folder at once. Publishing commits by
// renaming the take, then moves its files into place; whoever next opens the folder
// finishes a publication that was cut short. So a reader sees all of a take or none of
// it, whenever the writer is killed. What a publication removes is kept for [Undo].
package staging

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
)

const (
	// WorkDir is the sub-folder that holds takes. It ignores itself in git.
	WorkDir = ".retake"

	lockFile   = WorkDir + "/lock"
	publishing = WorkDir + "/publishing"
	takePrefix = "take-"
	undoPrefix = "undo-"

	// What a take's own folder holds.
	stagedDir      = "files"
	aliveFile      = "alive" // locked while a process is adding to the take
	wholeFile      = "whole" // renamed to incompleteFile, which needs no room on a full disk
	incompleteFile = "incomplete"
	tombstone      = ".remove" // suffix of a staged removal
)

// An Area holds one take's changes to a folder. It touches the disk only once it
// has something to write. File names are slash-separated, and cannot lead out
// of the folder. Its methods may be called concurrently, for different names.
type Area struct {
	// Batch, if set, is shared by takes that [Accept] and [Undo] treat as one, such as
	// those of one test binary. It must be fit for a file name, and set before any other use.
	Batch string

	dir   string
	temps atomic.Int64

	mu         sync.Mutex // also orders this take's use of the folder lock
	root       *os.Root
	home       string
	own        *os.Root // home, opened so that a write need not walk there from root
	alive      *flock.Flock
	incomplete bool
	ending     bool                   // End holds the folder lock
	others     []string               // the homes of the takes that are still alive as this one ends
	staged     map[string]bool        // by name, with tombstone added for a removal
	placed     map[string]fs.FileInfo // as each was when it was put in the folder
}

// New returns an empty area for the folder dir.
func New(dir string) *Area {
	return &Area{dir: dir, staged: map[string]bool{}, placed: map[string]fs.FileInfo{}}
}

// Begin creates the folder and the take's place in it. Calling it finds out
// early that the folder cannot be written.
func (a *Area) Begin() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.root != nil {
		return nil
	}
	root, err := OpenWorkDir(a.dir)
	if err != nil {
		return err
	}
	home, marker := newHome(takePrefix, a.Batch), wholeFile
	if a.incomplete {
		marker = incompleteFile
	}
	alive := flock.New(filepath.Join(a.dir, home, aliveFile))
	// Until alive is locked, another process would take the new home for a dead take's, and delete it.
	err = locked(a.dir, func() error {
		return cmp.Or(root.Mkdir(home, 0o777), alive.Lock(), root.WriteFile(path.Join(home, marker), nil, 0o666))
	})
	if err != nil {
		return errors.Join(err, alive.Close(), root.Close())
	}
	own, err := root.OpenRoot(home)
	if err != nil {
		return errors.Join(err, alive.Close(), root.Close())
	}
	a.root, a.home, a.own, a.alive = root, home, own, alive
	return nil
}

// Begun reports whether the take has a place in the folder.
func (a *Area) Begun() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.root != nil
}

// Swap gives a file of the folder new content at once, but only if it still holds old.
// Nil stands for no file.
func (a *Area) Swap(name string, old, content []byte) (swapped bool, err error) {
	temp, err := a.write(bytes.NewReader(content))
	if err != nil {
		return false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	err = a.locked(func() error {
		current, err := a.root.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		swapped = (err != nil) == (old == nil) && bytes.Equal(current, old)
		if swapped {
			return move(a.root, path.Join(a.home, temp), name)
		}
		return a.own.Remove(temp) // left there, it would escape a later scrub
	})
	return swapped && err == nil, err
}

// Stage sets what the file name will hold once the take is published. Nil stages its removal.
func (a *Area) Stage(name string, content []byte) error {
	if content == nil {
		return a.stage(name+tombstone, name, bytes.NewReader(nil))
	}
	return a.StageFrom(name, bytes.NewReader(content))
}

// StageFrom is like [Area.Stage] for content that may be large.
func (a *Area) StageFrom(name string, content io.Reader) error {
	return a.stage(name, name+tombstone, content)
}

// stage writes target, and drops opposite, which would undo it.
func (a *Area) stage(target, opposite string, content io.Reader) error {
	temp, err := a.write(content)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := move(a.own, temp, path.Join(stagedDir, target)); err != nil {
		return err
	}
	a.staged[target] = true
	return a.drop(opposite)
}

// write puts content in a new temporary file, and returns its name in the take's folder.
func (a *Area) write(content io.Reader) (string, error) {
	if err := a.Begin(); err != nil {
		return "", err
	}
	temp := strconv.FormatInt(a.temps.Add(1), 10) + ".tmp"
	f, err := a.own.Create(temp)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, content)
	err = errors.Join(err, f.Close())
	if err != nil {
		_ = a.own.Remove(temp) // it only takes up room
	}
	return temp, err
}

func (a *Area) path(name string) string { return path.Join(a.home, stagedDir, name) }

// Path returns the path on disk of what is staged for name.
func (a *Area) Path(name string) string {
	return filepath.Join(a.dir, filepath.FromSlash(a.path(name)))
}

// Has reports whether content is staged for name.
func (a *Area) Has(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.staged[name]
}

// Unstage forgets whatever is staged for name.
func (a *Area) Unstage(name string) error {
	err := a.Withdraw(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(err, a.drop(name), a.drop(name+tombstone))
}

// drop deletes a staged file or removal, if there is one. The caller holds a.mu, or is ending the take.
func (a *Area) drop(target string) error {
	if !a.staged[target] {
		return nil
	}
	delete(a.staged, target)
	return remove(a.root, a.path(target), a.home)
}

// remove deletes a file, and the folders below top that it leaves empty.
func remove(root *os.Root, name, top string) error {
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := path.Dir(name); dir != top && root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

// MarkIncomplete notes that something of the take could not be saved, so that [Accept]
// refuses it.
func (a *Area) MarkIncomplete() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.incomplete = true
	a.mark(wholeFile, incompleteFile)
}

// MarkUnsettled notes that the take replaces more than it has staged so far. [Accept]
// refuses it if the process is killed before [Area.End].
func (a *Area) MarkUnsettled() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mark(wholeFile, incompleteFile)
}

func (a *Area) mark(from, to string) {
	if a.root != nil {
		_ = a.root.Rename(path.Join(a.home, from), path.Join(a.home, to)) // it may be marked so already
	}
}

// OpenWorkDir creates dir and its [WorkDir], and opens dir.
func OpenWorkDir(dir string) (*os.Root, error) {
	if err := os.MkdirAll(filepath.Join(dir, WorkDir), 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	const ignore = WorkDir + "/.gitignore"
	if info, err := root.Stat(ignore); err != nil || info.Size() == 0 {
		if err := root.WriteFile(ignore, []byte("*\n"), 0o666); err != nil {
			return nil, errors.Join(err, root.Close())
		}
	}
	return root, nil
}

// locked runs f while no other take, in any process, changes the folder.
func locked(dir string, f func() error) error {
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(f(), lock.Unlock())
}

// locked is like the function, and may also be called while the take ends.
func (a *Area) locked(f func() error) error {
	if a.ending {
		return f()
	}
	return locked(a.dir, f)
}

// move renames a file, and creates the target's folder if that is what it lacks.
func move(root *os.Root, from, to string) error {
	err := root.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(root.MkdirAll(path.Dir(to), 0o777), root.Rename(from, to))
	}
	return err
}

// link is like move, and leaves the file under both names.
func link(root *os.Root, from, to string) error {
	err := root.Link(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(root.MkdirAll(path.Dir(to), 0o777), root.Link(from, to))
	}
	return err
}

// create writes a file, and any folder that it needs.
func create(root *os.Root, name string, content []byte) error {
	return cmp.Or(root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(name, content, 0o666))
}
