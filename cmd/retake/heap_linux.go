package main

import "golang.org/x/sys/unix"

// preferHugePages asks for memory to be mapped 2 MB at a time as it is first touched. Mapping it
// a page at a time takes a twentieth of a replay.
func preferHugePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // it is only advice
}
