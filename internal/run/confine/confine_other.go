//go:build !linux

package confine

import (
	"errors"
	"os/exec"
)

// Available reports whether this system can confine a command.
func Available() bool { return false }

func run(*exec.Cmd, string, []uint16) error { return errors.ErrUnsupported }
