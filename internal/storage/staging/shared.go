package staging

import (
	"bytes"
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

// SharedBy returns the folder whose files share the file name. It reports false if name is
// not a shared file.
func SharedBy(name string) (dir string, ok bool) { return path.Dir(path.Dir(name)), isShared(name) }

// SharedNames returns the shared files that content names.
func SharedNames(content []byte) (names []string) {
	const prefix, suffix, hexDigits = SharedDir + "/", ".json", "0123456789abcdef"
	const length = len(prefix) + 16 + len(suffix)
	for {
		at := bytes.Index(content, []byte(prefix))
		if at < 0 || at+length > len(content) {
			return names
		}
		name := string(content[at : at+length])
		digest, isJSON := strings.CutSuffix(name[len(prefix):], suffix)
		if isJSON && strings.Trim(digest, hexDigits) == "" {
			names = append(names, name)
		}
		content = content[at+1:]
	}
}

// filesIn returns the names of the files in a folder. One that is absent has none.
func filesIn(root *os.Root, dir string) (names []string) {
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// sharedIn returns the shared files of a folder, as other files name them.
func sharedIn(root *os.Root, dir string) (names []string) {
	for _, file := range filesIn(root, path.Join(dir, SharedDir)) {
		if name := SharedDir + "/" + file; slices.Equal(SharedNames([]byte(name)), []string{name}) {
			names = append(names, name)
		}
	}
	return names
}

// reachable returns the named files, and the shared files that they lead to. Each is read
// from the first of dirs that has it.
func reachable(root *os.Root, names []string, dirs ...string) (map[string]bool, error) {
	reached := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if reached[name] {
			continue
		}
		reached[name] = true
		for _, dir := range dirs {
			content, err := root.ReadFile(path.Join(dir, name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
			queue = append(queue, SharedNames(content)...)
			break
		}
	}
	return reached, nil
}

// lossesByDir returns, by folder, the changes that replace or remove a file other than a shared one.
func lossesByDir(root *os.Root, changes []Change) map[string][]Change {
	byDir := map[string][]Change{}
	for _, c := range changes {
		if !isShared(c.Name) && exists(root, c.Name) {
			byDir[path.Dir(c.Name)] = append(byDir[path.Dir(c.Name)], c)
		}
	}
	return byDir
}

func exists(root *os.Root, name string) bool {
	_, err := root.Stat(name)
	return err == nil
}

// stageUnused adds to the take at home the removal of the shared files that its changes
// leave unused, and returns those removals.
func stageUnused(root *os.Root, home string, changes []Change) (removals []Change, err error) {
	for dir, lost := range lossesByDir(root, changes) {
		shared := sharedIn(root, dir)
		if len(shared) == 0 {
			continue
		}
		isLost := map[string]bool{}
		for _, c := range lost {
			isLost[path.Base(c.Name)] = true
		}
		staged := path.Join(home, stagedDir, dir)
		remaining := slices.DeleteFunc(filesIn(root, dir), func(name string) bool { return isLost[name] })
		used, err := reachable(root, append(remaining, filesIn(root, staged)...), staged, dir)
		if err != nil {
			return nil, err
		}
		for _, name := range shared {
			if used[name] {
				continue
			}
			removal := Change{Name: path.Join(dir, name), Removed: true}
			if err := create(root, removal.staged(home), nil); err != nil {
				return nil, err
			}
			removals = append(removals, removal)
		}
	}
	return removals, nil
}

// Collect drops the shared files of a sub-folder that no staged file needs any more, and
// withdraws those that no file in the folder needs.
func (a *Area) Collect(dir string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.root == nil {
		return nil
	}
	dir = path.Clean(dir)
	staged := a.path(dir)
	shared := sharedIn(a.root, staged)
	if len(shared) == 0 {
		return nil
	}
	if err := a.withdrawUnused(dir, shared); err != nil {
		return err
	}
	used, err := reachable(a.root, filesIn(a.root, staged), staged)
	if err != nil {
		return err
	}
	for _, name := range shared {
		if !used[name] {
			err = errors.Join(err, a.drop(path.Join(dir, name)))
		}
	}
	return err
}

func (a *Area) withdrawUnused(dir string, shared []string) error {
	if !slices.ContainsFunc(shared, func(name string) bool { return a.placed[path.Join(dir, name)] != nil }) {
		return nil
	}
	return a.locked(func() error {
		used, err := reachable(a.root, filesIn(a.root, dir), dir)
		if err != nil {
			return err
		}
		for _, name := range shared {
			if !used[name] {
				err = errors.Join(err, a.withdraw(path.Join(dir, name)))
			}
		}
		return err
	})
}
