//go:build unix

package lineage

import (
	"io/fs"
	"os"
	"syscall"
)

// notesDir does not follow TMPDIR, which a filtered environment has lost.
func notesDir() string { return "/tmp" }

// isOwn reports whether a note is this user's. Anyone can write to /tmp.
func isOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid()
}
