// Package confine runs a command so that it has no effect but its output and what it sends
// to a few TCP ports. It needs no privilege, and works from Linux 6.7 on. It guards against
// accidents, and not against a hostile program.
package confine

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
)

// ErrDenied is the error for a command that has complained of something it was kept from.
var ErrDenied = errors.New("it tried to have an effect")

// Run runs cmd, which may connect only to ports, and write only to a temporary folder that
// is removed afterwards. A system that cannot see to that runs only programs that do nothing
// but print, and gives [errors.ErrUnsupported] for the rest.
func Run(cmd *exec.Cmd, ports []uint16) error {
	if slices.Contains([]string{"cat", "echo", "jq", "printf", "true"}, cmd.Args[0]) {
		return cmd.Run()
	}
	temp, err := os.MkdirTemp("", "retake-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }() // what is left is in the temporary folder
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "TMPDIR="+temp), io.MultiWriter(cmd.Stderr, &stderr)
	if err := run(cmd, temp, ports); err != nil {
		return err
	}
	if regexp.MustCompile(`(?i)permission denied|not permitted|EACCES`).Match(stderr.Bytes()) {
		return ErrDenied
	}
	return nil
}
