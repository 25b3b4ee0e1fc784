//go:build !linux

package child

import "slices"

// Ancestor returns pid if it is one of some processes, or else 0. Its parents are not known on this system.
func Ancestor(pid int, among []int) int {
	if !slices.Contains(among, pid) {
		return 0
	}
	return pid
}

// Connector returns 0, since this system does not say which process made a connection.
func Connector(_, _ int, _ []int) int { return 0 }

// Getenv returns "", since this system does not show another process's variables.
func Getenv(_ int, _ string) string { return "" }
