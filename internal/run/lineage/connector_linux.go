package lineage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Connector returns the process that has connected from one local TCP port to another, or 0.
// It looks only at some processes and their descendants.
func Connector(from, to int, among []int) int {
	socket := socketBetween(from, to)
	if socket == "" {
		return 0
	}
	entries, _ := os.ReadDir("/proc") // without it, none can be found
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && Ancestor(pid, among) != 0 && holds(pid, socket) {
			return pid
		}
	}
	return 0
}

// socketBetween returns the name that an open socket has among a process's descriptors, or "".
func socketBetween(from, to int) string {
	const local, remote, inode = 1, 2, 9 // the table's columns
	fromPort, toPort := fmt.Sprintf(":%04X", from), fmt.Sprintf(":%04X", to)
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(path) // one that cannot be read lists none
		for line := range strings.Lines(string(table)) {
			row := strings.Fields(line)
			if len(row) > inode && strings.HasSuffix(row[local], fromPort) && strings.HasSuffix(row[remote], toPort) && row[inode] != "0" {
				return "socket:[" + row[inode] + "]"
			}
		}
	}
	return ""
}

// holds reports whether a process has a socket open.
func holds(pid int, socket string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path) // it may have been closed
		return target == socket
	})
}
