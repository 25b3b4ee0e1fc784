package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Write replaces one file that is no recording, such as a golden or a report.
// A reader sees the old content or the new, never a part. It creates the file's
// folder, follows a link, and writes straight to a device or a pipe.
func Write(name string, content []byte) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(name, content, 0o666)
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	dir, base := filepath.Split(name)
	if err := os.MkdirAll(filepath.Clean(dir), 0o777); err != nil {
		return err
	}
	temp := filepath.Join(dir, fmt.Sprintf(".%s.%d.tmp", base, os.Getpid()))
	err := os.WriteFile(temp, content, 0o666)
	if err == nil {
		err = os.Rename(temp, name)
	}
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = fmt.Errorf("write %s: %w", name, cause)
		}
		_ = os.Remove(temp) // it may never have been made
	}
	return err
}
