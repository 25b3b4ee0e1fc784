package files

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces one file that is no recording, such as a golden or a report.
// A reader sees the old content or the new, never a part. It creates the file's
// folder, keeps a private file private, follows a link, and writes straight to a
// device or a pipe.
func Write(name string, content []byte) error {
	return WriteFrom(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// WriteFrom is like [Write] for the content that fill writes.
func WriteFrom(name string, fill func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(name); err == nil {
		mode = info.Mode().Perm()
		if !info.Mode().IsRegular() {
			return create(name, mode, fill)
		}
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	dir, base := filepath.Split(name)
	if err := os.MkdirAll(filepath.Clean(dir), 0o777); err != nil {
		return err
	}
	temp := filepath.Join(dir, "."+base+"."+rand.Text()[:8]+".tmp")
	err := create(temp, mode, fill)
	if err == nil {
		err = os.Rename(temp, name)
	}
	if err == nil {
		return nil
	}
	_ = os.Remove(temp) // it may never have been made
	// The temporary name would mean nothing to a reader.
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == temp {
		return fmt.Errorf("write %s: %w", name, e.Err)
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return fmt.Errorf("write %s: %w", name, e.Err)
	}
	return err
}

func create(name string, mode fs.FileMode, fill func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 64<<10)
	return cmp.Or(fill(buffer), buffer.Flush(), file.Close())
}
