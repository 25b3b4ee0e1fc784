// Package lineage reads what the system shows of other processes: their parents, their
// environments and their connections.
//
// By that a process finds the run that it is part of, even if it was started with a filtered
// environment, as MCP servers are. And a run finds the test or tool that has started a process.
package lineage

import (
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/retake/retake/internal/leaf/environ"
)

// line yields a process's id, its parent's, that one's parent's, and so on.
func line(pid int) iter.Seq[int] {
	const most = 64 // ids are used again, so there may be a loop
	return func(yield func(int) bool) {
		for n, next := 0, pid; n < most && next > 0 && yield(next); n++ {
			next = parentOf(next)
		}
	}
}

// Ancestors returns the ids of this process's ancestors, its parent's first.
func Ancestors() []int { return slices.Collect(line(os.Getppid())) }

// Ancestor returns the nearest of some processes that pid is or descends from, or 0.
func Ancestor(pid int, among []int) int {
	for ancestor := range line(pid) {
		if slices.Contains(among, ancestor) {
			return ancestor
		}
	}
	return 0
}

// Environment returns the variables that a process started with, as far as the system shows
// them. If a run has announced itself for the process, RETAKE_PROXY is that run's.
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
	return func() { _ = os.Remove(path) }, err // a note that stays is void once this process has ended
}

// announced returns the proxy that a living run has announced for a process, or "".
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
