package staging

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"
)

// Place shows a staged file in the folder now, ahead of publishing. It reports false if
// the folder has such a file from anyone else, or if its file system has no hard links.
func (a *Area) Place(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	var err error
	if a.placed[name] == nil {
		err = link(a.root, a.path(name), name)
	} else {
		err = a.locked(func() error { return a.placeAgain(name) })
	}
	if err == nil {
		a.placed[name], err = a.own.Stat(path.Join(stagedDir, name))
	}
	return err == nil
}

// placeAgain replaces a file that the take has placed with what is staged now.
func (a *Area) placeAgain(name string) error {
	if !a.isPlaced(name) {
		return fs.ErrExist
	}
	temp := a.home + "/link.tmp"
	defer a.root.Remove(temp) //nolint:errcheck // it is left only if both are one file already
	return cmp.Or(link(a.root, a.path(name), temp), a.root.Rename(temp, name))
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
	return err == nil && Unchanged(a.placed[name], info)
}

// Unchanged reports whether two looks at a name found the same file. Publishing puts another
// file under the name, and an editor at least gives the file a new time.
func Unchanged(was, now fs.FileInfo) bool {
	return os.SameFile(was, now) && was.ModTime().Equal(now.ModTime())
}

// Withdraw takes placed files out of the folder again. They stay staged.
func (a *Area) Withdraw(names ...string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.ContainsFunc(names, func(name string) bool { return a.placed[name] != nil }) {
		return nil
	}
	return a.locked(func() (err error) {
		for _, name := range names {
			err = errors.Join(err, a.withdraw(name))
		}
		return err
	})
}

func (a *Area) withdraw(name string) error {
	defer delete(a.placed, name)
	if !a.isPlaced(name) {
		return nil
	}
	return remove(a.root, name, ".")
}

// Adopt says that the take counts on some files of the folder. If another take has only
// placed them, it can no longer withdraw them. Call it while the take ends.
func (a *Area) Adopt(names []string) (err error) {
	if len(names) == 0 {
		return nil
	}
	for _, other := range a.others {
		for _, name := range names {
			staged, stagedErr := a.root.Stat(Change{Name: name}.staged(other))
			current, currentErr := a.root.Stat(name)
			if stagedErr == nil && currentErr == nil && os.SameFile(staged, current) {
				// With another time it is not [Unchanged], so the other take no longer counts it as placed.
				err = errors.Join(err, a.root.Chtimes(name, time.Time{}, current.ModTime().Add(-2*time.Second)))
			}
		}
	}
	return err
}

// Include stages files of the folder as they are, with the shared files that they need.
func (a *Area) Include(names []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	byDir := map[string][]string{}
	for _, name := range names {
		byDir[path.Dir(name)] = append(byDir[path.Dir(name)], path.Base(name))
	}
	for dir, files := range byDir {
		needed, err := reachable(a.root, files, dir)
		if err != nil {
			return err
		}
		for file := range needed {
			name := path.Join(dir, file)
			if a.staged[name] {
				continue
			}
			content, err := a.root.ReadFile(name)
			if errors.Is(err, fs.ErrNotExist) { // a reply may mention a name that is none of ours
				continue
			} else if err != nil {
				return err
			}
			if err := create(a.root, a.path(name), content); err != nil {
				return err
			}
			a.staged[name] = true
		}
	}
	return nil
}
