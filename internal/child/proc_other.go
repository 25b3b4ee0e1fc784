//go:build unix && !linux

package child

import (
	"os"
	"syscall"
)

// dieWithParent does nothing, since only Linux offers it.
func dieWithParent(*syscall.SysProcAttr) {}

// awaitExit leaves the waiting to its caller.
func awaitExit(*os.Process) {}

// marked finds nothing, since there is no /proc to search.
func marked(string) []int { return nil }
