//go:build !linux

package main

// preferHugePages does nothing, since only Linux takes such advice.
func preferHugePages([]byte) {}
