//go:build unix && !darwin

package lineage

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// parentOf returns 0 for a process that has none, or has ended.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(number)
	return parent
}

func environmentOf(pid int) []string {
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // another user's shows none
	return strings.Split(string(env), "\x00")
}
