// Package child runs other programs, and leaves none of their processes behind.
package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// Wrap runs cmd in retake's place, with its terminal and its signals. It returns
// the exit code that a shell would give, and whether retake was asked to stop.
// The error is for a command that could not start.
func Wrap(cmd *exec.Cmd) (code int, interrupted bool, err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, forwarded()...)
	defer signal.Stop(signals)

	// In the terminal's foreground the child must stay in retake's process group, to
	// read the keyboard and to get Ctrl-C and Ctrl-Z straight from it.
	shared := inForeground()
	prepare(cmd, !shared)
	if err := cmd.Start(); err != nil {
		return 0, false, err
	}
	var stopped atomic.Bool
	done, watching := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watching)
		for {
			select {
			case sig := <-signals:
				stopped.Store(true)
				if !shared || !fromKeyboard(sig) {
					send(cmd.Process, sig, !shared)
				}
			case <-done:
				return
			}
		}
	}()
	_ = cmd.Wait() // the process state says the same
	close(done)
	<-watching
	if !shared {
		send(cmd.Process, syscall.SIGTERM, true)
	}
	return exitCode(cmd.ProcessState), stopped.Load() || len(signals) > 0, nil
}

// Run runs cmd as a step. When it exits or ctx ends, every process that it
// started is killed. The error is for a command that could not start, or one
// whose output could not be taken.
func Run(ctx context.Context, cmd *exec.Cmd) (code int, err error) {
	prepare(cmd, true)
	cmd.WaitDelay = 250 * time.Millisecond // for a background process that holds the output open
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	kill := func() { send(cmd.Process, os.Kill, true) }
	defer kill()
	defer context.AfterFunc(ctx, kill)()
	err = cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return exitCode(cmd.ProcessState), err
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
