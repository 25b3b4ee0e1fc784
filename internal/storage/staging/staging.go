// Package staging is the one way that files in a recording folder change.
//
// A file can be swapped in at once, or staged and published with the rest of
// its take. Staged files wait under .retake/ in the folder, which git ignores.
// Publishing commits by renaming the take, then moves its files into place;
// whoever next opens the folder finishes a publication that was cut short. So a
// reader sees all of a take or none of it, whenever the writer is killed.
package staging

import (
	"bytes"
	"errors"
	"fmt"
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
	stagedDir  = "files"
	aliveFile  = "alive"   // locked while a process is adding to the take
	tombstone  = ".remove" // suffix of a staged removal
)

// An Area holds one take's changes to a folder. It touches the disk only once it
// has something to write. File names are slash-separated, and cannot lead out
// of the folder. Its methods may be called concurrently, for different names.
type Area struct {
	dir   string
	temps atomic.Int64

	mu     sync.Mutex // also orders this take's use of the folder lock
	root   *os.Root
	home   string
	alive  *flock.Flock
	staged map[string]bool
}

// New returns an empty area for the folder dir.
func New(dir string) *Area { return &Area{dir: dir, staged: map[string]bool{}} }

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
	home := fmt.Sprintf("%s/%s%s-%d", WorkDir, takePrefix, time.Now().UTC().Format("20060102-150405.000000000"), os.Getpid())
	alive := flock.New(filepath.Join(a.dir, home, aliveFile))
	if err = root.Mkdir(home, 0o777); err == nil {
		err = alive.Lock()
	}
	if err != nil {
		return errors.Join(err, root.Close())
	}
	a.root, a.home, a.alive = root, home, alive
	return nil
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

// Swap gives the file name new content at once, but only if it still holds old.
// Nil stands for no file, on either side.
func (a *Area) Swap(name string, old, content []byte) (swapped bool, err error) {
	temp, err := a.write(content)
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
		switch swapped = (err != nil) == (old == nil) && bytes.Equal(current, old); {
		case swapped && content == nil:
			return a.root.Remove(name)
		case swapped:
			return move(a.root, temp, name)
		case content != nil: // left there, it would escape a later scrub
			return a.root.Remove(temp)
		}
		return nil
	})
	return swapped && err == nil, err
}

// Stage sets what the file name will hold once the take is published. Nil
// stages its removal.
func (a *Area) Stage(name string, content []byte) error {
	target := name
	if content == nil {
		target, content = name+tombstone, []byte{}
	}
	temp, err := a.write(content)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := move(a.root, temp, path.Join(a.home, stagedDir, target)); err != nil {
		return err
	}
	a.staged[target] = true
	if target == name {
		return a.drop(name + tombstone)
	}
	return a.drop(name)
}

// Unstage withdraws whatever is staged for name.
func (a *Area) Unstage(name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(a.drop(name), a.drop(name+tombstone))
}

func (a *Area) drop(target string) error {
	if !a.staged[target] {
		return nil
	}
	delete(a.staged, target)
	return a.root.Remove(path.Join(a.home, stagedDir, target))
}

// Staged returns the number of changes that wait for [Area.Publish].
func (a *Area) Staged() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.staged)
}

// write puts content in a new temporary file of the take.
func (a *Area) write(content []byte) (string, error) {
	if err := a.Begin(); err != nil || content == nil {
		return "", err
	}
	temp := a.home + "/" + strconv.FormatInt(a.temps.Add(1), 10) + ".tmp"
	return temp, a.root.WriteFile(temp, content, 0o666)
}

// Publish applies all that is staged, and ends the take. After an error the take
// is kept aside.
func (a *Area) Publish() error { return a.end(true) }

// Close ends the take. What is staged is kept aside for [Accept].
func (a *Area) Close() error { return a.end(false) }

func (a *Area) end(apply bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.root == nil {
		return nil
	}
	root := a.root
	a.root = nil
	defer root.Close()
	return locked(a.dir, func() error {
		err := a.alive.Unlock()
		switch {
		case err != nil:
			return err
		case len(a.staged) == 0:
			return root.RemoveAll(a.home)
		case apply:
			_, err = publish(root, a.home)
		}
		return err
	})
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
