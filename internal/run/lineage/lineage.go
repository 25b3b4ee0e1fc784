// Package lineage lets a process find the run that it is part of, even if it was started
// with a filtered environment, as MCP servers are. It looks at the process's ancestors.
package lineage

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/retake/retake/internal/leaf/environ"
)

// Ancestors returns the ids of this process's parent, of that one's parent, and so on.
func Ancestors() (pids []int) {
	const most = 64 // ids are used again, so there may be a loop
	for pid := os.Getppid(); pid > 0 && len(pids) < most; pid = parentOf(pid) {
		pids = append(pids, pid)
	}
	return pids
}

// Environment returns the variables that a process started with, as far as the system shows
// them, and on top those that a run has announced for it.
func Environment(pid int) environ.Env {
	env := environ.From(environmentOf(pid))
	if proxy := announced(pid); proxy != "" {
		env["RETAKE_PROXY"] = proxy
	}
	return env
}

// Announce says that a process and its descendants are part of the run with that proxy. It is
// for a process whose environment does not show that, as when it has started retake itself.
func Announce(pid int, proxy string) (withdraw func(), err error) {
	path := notePath(pid)
	_ = os.Remove(path) // a run that was killed may have left one; if it stays, the next line says so
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_, err = fmt.Fprintf(file, "%d %s", os.Getpid(), proxy)
	return func() { _ = os.Remove(path) }, err // one that stays is void once this process has ended
}

func announced(pid int) (proxy string) {
	file, err := os.Open(notePath(pid))
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !isOwn(info) {
		return ""
	}
	var announcer int
	if _, err := fmt.Fscan(io.LimitReader(file, 4<<10), &announcer, &proxy); err != nil || parentOf(announcer) == 0 {
		return ""
	}
	return proxy
}

func notePath(pid int) string {
	return filepath.Join(notesDir(), fmt.Sprintf("retake-%d-%d.run", os.Getuid(), pid))
}
