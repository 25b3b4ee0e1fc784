package child

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/retake/retake/internal/run/lineage"
)

// dieWithParent covers the one signal that retake cannot pass on.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// marked returns the processes in retake's group that started with the NAME=value
// pair mark in their environment.
func marked(mark string) (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it, none can be found
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if group, err := syscall.Getpgid(pid); err != nil || group != syscall.Getpgrp() {
			continue
		}
		if slices.Contains(lineage.Environment(pid).List(), mark) {
			pids = append(pids, pid)
		}
	}
	return pids
}
