package stepdir

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/retake/retake/internal/run/confine"
)

// Once returns the effect that was done or recorded under key. With none it runs cmd, unless
// this is a replay, and keeps the result for later calls if its exit code is 0.
func (d Dir) Once(key string, cmd *exec.Cmd) (e Effect, err error) {
	err = d.locked(Digest(key), func() error {
		e, err = d.findOrRun(key, cmd)
		return err
	})
	return e, err
}

// findOrRun is [Dir.Once] for a caller that holds the key's lock.
func (d Dir) findOrRun(key string, cmd *exec.Cmd) (e Effect, err error) {
	var found bool
	var once Once
	err = d.Update(func(s *State) {
		once = s.Once
		if e, found = s.find(key); found {
			s.Asked = append(s.Asked, e)
		}
	})
	switch {
	case err != nil || found:
		return e, err
	case !once.NoNew:
		return d.do(key, cmd)
	case once.Confined:
		return d.doConfined(key, cmd, once.Ports)
	}
	return e, d.refuse(key)
}

// do has an effect for real.
func (d Dir) do(key string, cmd *exec.Cmd) (Effect, error) {
	e, err := effectOf(key, cmd, (*exec.Cmd).Run)
	if err != nil {
		return e, err
	}
	return e, d.Update(func(s *State) {
		s.Asked = append(s.Asked, e)
		if s.Effects == nil {
			s.Effects = map[string]string{}
		}
		if e.Exit == 0 {
			s.Effects[key] = e.Output
		}
	})
}

// doConfined gets a command's output without its effect, and treats that as recorded. A
// failure may be the confinement's doing, and so is no result.
func (d Dir) doConfined(key string, cmd *exec.Cmd, ports []uint16) (Effect, error) {
	e, err := effectOf(key, cmd, func(cmd *exec.Cmd) error { return confine.Run(cmd, ports) })
	if err != nil || e.Exit != 0 {
		return Effect{}, d.refuse(key)
	}
	e = Effect{Effect: e.Effect} // with no times, like any that is served
	return e, d.Update(func(s *State) {
		s.Asked = append(s.Asked, e)
		s.Recorded = append(s.Recorded, e)
	})
}

// refuse tells the driver that a command was not run, and returns the error for that.
func (d Dir) refuse(key string) error {
	return errors.Join(fmt.Errorf("once %s: it is not recorded, and a replay does not repeat it", key), d.Update(func(s *State) { s.Refused = key }))
}

// effectOf runs a command with run. Its error is for one that gave no exit code.
func effectOf(key string, cmd *exec.Cmd, run func(*exec.Cmd) error) (e Effect, err error) {
	var output strings.Builder
	cmd.Stdout = &output
	e.Key, e.Began = key, time.Now()
	err = run(cmd)
	e.Output, e.Ended = output.String(), time.Now()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		e.Exit, err = max(exit.ExitCode(), 1), nil // a signal has no code
	}
	return e, err
}
