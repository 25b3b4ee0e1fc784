package child

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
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
		if slices.Contains(environmentOf(filepath.Join("/proc", entry.Name())), mark) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// environmentOf reads the environment of the process in dir. A process shows none
// while it replaces its program, so one that still lives gets a moment to finish.
func environmentOf(dir string) []string {
	for range 50 {
		if env, _ := os.ReadFile(filepath.Join(dir, "environ")); len(env) > 0 {
			return strings.Split(string(env), "\x00")
		}
		if _, err := os.Readlink(filepath.Join(dir, "exe")); err != nil {
			break // it has ended, or is another user's
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}
