//go:build unix && !darwin

package lineage

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// parentOf returns 0 for a process that has none, or has ended.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(number)
	return parent
}

// environmentOf returns the NAME=value pairs that a process started with. A process shows none
// while it replaces its program, so one that still lives gets a moment to finish.
func environmentOf(pid int) []string {
	for range 50 {
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); len(env) > 0 {
			return strings.Split(string(env), "\x00")
		}
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err != nil {
			break // it has ended, or is another user's
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}
