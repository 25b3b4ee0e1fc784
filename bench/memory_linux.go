package main

import (
	"os"
	"syscall"
)

// peakMemory returns the most that the process, or any one child of it, held.
func peakMemory(state *os.ProcessState) int {
	return int(state.SysUsage().(*syscall.Rusage).Maxrss) << 10
}
