//go:build unix && !linux

package child

import (
	"syscall"
)

// dieWithParent does nothing, since only Linux offers it.
func dieWithParent(*syscall.SysProcAttr) {}

// marked finds nothing, since there is no /proc to search.
func marked(string) []int { return nil }
