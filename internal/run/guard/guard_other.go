//go:build !linux

package guard

import (
	"fmt"
	"os/exec"
)

// A Guard watches nothing on this system.
type Guard struct{}

// New returns a guard.
func New(Options) *Guard { return &Guard{} }

// Start returns [ErrUnsupported].
func (*Guard) Start(*exec.Cmd) error { return fmt.Errorf("%w: only Linux can", ErrUnsupported) }

// Close does nothing.
func (*Guard) Close() {}
