package staging

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
)

// ErrNothingToUndo is the error of [Undo] if no publication has replaced or removed anything.
var ErrNothingToUndo = errors.New("there is nothing to undo")

const (
	// backupDir, in a take that is being published, holds the take that would reverse it.
	backupDir = "backup"
	// undoDepth is how many times in a row [Undo] can go back.
	undoDepth = 50
)

// Undo reverses the last publication in dir that replaced or removed anything, with the
// rest of its batch. What that in turn removes is kept aside, for [Accept].
func Undo(dir string) (changes []Change, err error) {
	if LastUsed(dir).IsZero() {
		return nil, ErrNothingToUndo
	}
	err = withFinished(dir, func(root *os.Root) error {
		undoable := batches(homes(root, undoPrefix))
		if len(undoable) == 0 {
			return ErrNothingToUndo
		}
		for _, home := range undoable[0] {
			restored, err := publish(root, home, takePrefix)
			if err != nil {
				return err
			}
			changes = append(changes, restored...)
		}
		return nil
	})
	return changes, err
}

// backUp stages, as a take at home, what reverses some changes. If they only add files,
// it stages nothing.
func backUp(root *os.Root, changes []Change, home string) error {
	lost := lossesByDir(root, changes)
	if len(lost) == 0 {
		return nil
	}
	for _, c := range changes {
		// A new shared file needs no removal, as it goes when nothing uses it.
		if !isShared(c.Name) && !exists(root, c.Name) {
			if err := create(root, Change{Name: c.Name, Removed: true}.staged(home), nil); err != nil {
				return err
			}
		}
	}
	for dir, inDir := range lost {
		var names []string
		for _, c := range inDir {
			names = append(names, path.Base(c.Name))
		}
		// It takes its shared files along, since the folder may lose them meanwhile.
		needed, err := reachable(root, names, dir)
		if err != nil {
			return err
		}
		for name := range needed {
			file := path.Join(dir, name)
			if err := preserve(root, file, Change{Name: file}.staged(home)); err != nil {
				return err
			}
		}
	}
	return nil
}

// preserve gives a file, if it exists, a second name. A link takes no room and keeps the
// file's time, by which [Accept] tells older from newer; failing that, it makes a copy.
func preserve(root *os.Root, from, to string) error {
	info, err := root.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	const writable = 0o200 // publishing opens it to flush it
	if err == nil && info.Mode().IsRegular() && info.Mode()&writable != 0 && link(root, from, to) == nil {
		return nil
	}
	content, err := root.ReadFile(from)
	if err != nil {
		return err
	}
	return create(root, to, content)
}

// keepBackup moves the backup out of the committed take, and deletes those that are too old.
func keepBackup(root *os.Root) (err error) {
	backups, _ := fs.Glob(root.FS(), path.Join(publishing, backupDir, "*")) // the pattern is valid
	for _, backup := range backups {
		if err := root.Rename(backup, path.Join(WorkDir, path.Base(backup))); err != nil {
			return err
		}
	}
	undoable := batches(homes(root, undoPrefix))
	for _, home := range slices.Concat(undoable[min(undoDepth, len(undoable)):]...) {
		err = errors.Join(err, root.RemoveAll(home))
	}
	return err
}
