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
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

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
	stagedDir  = "files"
	aliveFile  = "alive" // locked while a process is adding to the take
	wholeFile  = "whole" // renamed to brokenFile, which needs no room on a full disk
	brokenFile = "incomplete"
	tombstone  = ".remove" // suffix of a staged removal
)

// An Area holds one take's changes to a folder. It touches the disk only once it
// has something to write. File names are slash-separated, and cannot lead out
// of the folder. Its methods may be called concurrently, for different names.
type Area struct {
	dir   string
	temps atomic.Int64
	final bool // what it replaces is not kept for Undo

	mu     sync.Mutex // also orders this take's use of the folder lock
	root   *os.Root
	home   string
	alive  *flock.Flock
	staged map[string]bool        // with the suffix, for a removal
	placed map[string]fs.FileInfo // as each was when it was put in the folder
}

// New returns an empty area for the folder dir.
func New(dir string) *Area {
	return &Area{dir: dir, staged: map[string]bool{}, placed: map[string]fs.FileInfo{}}
}

func newHome(prefix string) string {
	return fmt.Sprintf("%s/%s%s-%d", WorkDir, prefix, time.Now().UTC().Format("20060102-150405.000000000"), os.Getpid())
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
	home := newHome(takePrefix)
	alive := flock.New(filepath.Join(a.dir, home, aliveFile))
	if err := cmp.Or(root.Mkdir(home, 0o777), alive.Lock(), root.WriteFile(path.Join(home, wholeFile), nil, 0o666)); err != nil {
		return errors.Join(err, alive.Close(), root.Close())
	}
	a.root, a.home, a.alive = root, home, alive
	return nil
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
	err = locked(a.dir, func() error {
		current, err := a.root.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if swapped = (err != nil) == (old == nil) && bytes.Equal(current, old); swapped {
			return move(a.root, temp, name)
		}
		return a.root.Remove(temp) // left there, it would escape a later scrub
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

func (a *Area) stage(target, opposite string, content io.Reader) error {
	temp, err := a.write(content)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := move(a.root, temp, a.path(target)); err != nil {
		return err
	}
	a.staged[target] = true
	return a.drop(opposite)
}

// write puts content in a new temporary file of the take.
func (a *Area) write(content io.Reader) (string, error) {
	if err := a.Begin(); err != nil {
		return "", err
	}
	temp := a.home + "/" + strconv.FormatInt(a.temps.Add(1), 10) + ".tmp"
	f, err := a.root.Create(temp)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = a.root.Remove(temp) // it only takes up room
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

// Place shows a staged file in the folder now, ahead of publishing. It reports false if
// the folder has such a file from anyone else, or if its file system has no hard links.
func (a *Area) Place(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	link := func(to string) error {
		err := a.root.Link(a.path(name), to)
		if errors.Is(err, fs.ErrNotExist) && a.root.MkdirAll(path.Dir(to), 0o777) == nil {
			err = a.root.Link(a.path(name), to)
		}
		return err
	}
	var err error
	if a.placed[name] == nil {
		err = link(name)
	} else {
		temp := a.home + "/link.tmp"
		err = locked(a.dir, func() error {
			if !a.isPlaced(name) {
				return fs.ErrExist
			}
			defer a.root.Remove(temp) //nolint:errcheck // it is left only if both are one file already
			return cmp.Or(link(temp), a.root.Rename(temp, name))
		})
	}
	if err == nil {
		a.placed[name], err = a.root.Stat(a.path(name))
	}
	return err == nil
}

// IsPlaced reports whether the folder's file of that name is one that the take placed.
func (a *Area) IsPlaced(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.isPlaced(name)
}

func (a *Area) isPlaced(name string) bool {
	if a.placed[name] == nil {
		return false
	}
	info, err := a.root.Stat(name)
	return err == nil && os.SameFile(info, a.placed[name]) && info.ModTime().Equal(a.placed[name].ModTime())
}

// Withdraw takes placed files out of the folder again. They stay staged.
func (a *Area) Withdraw(names ...string) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range names {
		if a.isPlaced(name) {
			err = errors.Join(err, remove(a.root, name, "."))
		}
		delete(a.placed, name)
	}
	return err
}

// Unstage forgets whatever is staged for name.
func (a *Area) Unstage(name string) error {
	err := a.Withdraw(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(err, a.drop(name), a.drop(name+tombstone))
}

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
	if a.root != nil {
		_ = a.root.Rename(path.Join(a.home, wholeFile), path.Join(a.home, brokenFile)) // it may be marked already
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

// move renames a file, and creates the target's folder if that is what it lacks.
func move(root *os.Root, from, to string) error {
	err := root.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		if err = root.MkdirAll(path.Dir(to), 0o777); err == nil {
			err = root.Rename(from, to)
		}
	}
	return err
}
