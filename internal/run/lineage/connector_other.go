//go:build !linux

package lineage

// Connector returns 0, since this system does not say which process made a connection.
func Connector(_, _ int, _ []int) int { return 0 }
