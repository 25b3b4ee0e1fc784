package staging

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// SharedDir is a sub-folder whose files are kept for as long as a file beside it names
// them, directly or through each other. They are named as in "@shared/0123456789abcdef.json".
const SharedDir = "@shared"

func isShared(name string) bool { return path.Base(path.Dir(name)) == SharedDir }

// SharedNames returns the shared files that content names.
func SharedNames(content []byte) (names []string) {
	const length = len(SharedDir + "/0123456789abcdef.json")
	for {
		at := bytes.Index(content, []byte(SharedDir+"/"))
		if at < 0 || at+length > len(content) {
			return names
		}
		if name := string(content[at : at+length]); strings.HasSuffix(name, ".json") && strings.Trim(name[len(SharedDir)+1:length-len(".json")], "0123456789abcdef") == "" {
			names = append(names, name)
		}
		content = content[at+1:]
	}
}

// inUse returns the shared files that the files in dirs lead to. For a name that several
// of dirs have, the first counts. It passes over the names in gone.
func inUse(root *os.Root, gone map[string]bool, dirs ...string) (map[string]bool, error) {
	used := map[string]bool{}
	var follow func(name string) error
	follow = func(name string) error {
		if used[name] || gone[name] {
			return nil
		}
		used[name] = true
		for _, dir := range dirs {
			content, err := root.ReadFile(path.Join(dir, name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			for _, shared := range SharedNames(content) {
				err = cmp.Or(err, follow(shared))
			}
			return err
		}
		return nil
	}
	for _, dir := range dirs {
		entries, _ := fs.ReadDir(root.FS(), dir) // a folder that is absent has no files
		for _, entry := range entries {
			if !entry.IsDir() {
				if err := follow(entry.Name()); err != nil {
					return nil, err
				}
			}
		}
	}
	return used, nil
}

func sharedIn(root *os.Root, dir string) (names []string) {
	entries, _ := fs.ReadDir(root.FS(), path.Join(dir, SharedDir)) // a folder that is absent has no files
	for _, entry := range entries {
		if name := SharedDir + "/" + entry.Name(); slices.Equal(SharedNames([]byte(name)), []string{name}) {
			names = append(names, name)
		}
	}
	return names
}

// collect adds to the take at home the removal of the shared files that it leaves unused.
func collect(root *os.Root, home string) error {
	changes, err := list(root, home)
	gone := map[string]map[string]bool{} // by folder, for those that lose anything
	for _, c := range changes {
		if _, absent := root.Stat(c.Name); absent != nil || isShared(c.Name) || !c.alters(root, home) {
			continue
		}
		dir := path.Dir(c.Name)
		if gone[dir] == nil {
			gone[dir] = map[string]bool{}
		}
		gone[dir][path.Base(c.Name)] = c.Removed
	}
	for dir := range gone {
		shared := sharedIn(root, dir)
		if len(shared) == 0 {
			continue
		}
		staged := path.Join(home, stagedDir, dir)
		used, err := inUse(root, gone[dir], staged, dir)
		if err != nil {
			return err
		}
		for _, name := range shared {
			if !used[name] {
				if err := cmp.Or(root.MkdirAll(path.Join(staged, SharedDir), 0o777), root.WriteFile(path.Join(staged, name+tombstone), nil, 0o666)); err != nil {
					return err
				}
			}
		}
	}
	return err
}

// Collect drops the shared files of a sub-folder that no staged file needs any more, and
// withdraws those that no file in the folder needs.
func (a *Area) Collect(dir string) error {
	dir = path.Clean(dir)
	if a.root == nil {
		return nil
	}
	shared := sharedIn(a.root, a.path(dir))
	if len(shared) == 0 {
		return nil
	}
	byStaged, stagedErr := inUse(a.root, nil, a.path(dir))
	byFolder, err := inUse(a.root, nil, dir)
	if err := errors.Join(stagedErr, err); err != nil {
		return err
	}
	for _, name := range shared {
		target := path.Join(dir, name)
		if !byFolder[name] {
			err = errors.Join(err, a.Withdraw(target))
		}
		if !byStaged[name] {
			a.mu.Lock()
			err = errors.Join(err, a.drop(target))
			a.mu.Unlock()
		}
	}
	return err
}
