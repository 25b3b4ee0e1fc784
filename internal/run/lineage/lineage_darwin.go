package lineage

import (
	"strings"

	"golang.org/x/sys/unix"
)

// parentOf returns 0 for a process that has none, or has ended.
func parentOf(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

// environmentOf also returns the process's arguments, which come first and so give way.
func environmentOf(pid int) []string {
	area, _ := unix.SysctlRaw("kern.procargs2", pid) // another user's shows none
	return strings.Split(string(area), "\x00")
}
