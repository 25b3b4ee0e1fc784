// Package child runs other programs, and leaves none of their processes behind.
package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// outputDelay bounds the wait for a background process that holds the output open.
const outputDelay = 250 * time.Millisecond

// A Starter starts a command, as [exec.Cmd.Start] does.
type Starter func(*exec.Cmd) error

// Wrap runs cmd with retake's terminal, and passes on retake's signals. It returns
// the exit code that a shell would give, and whether retake was asked to stop.
// The error is for a command that could not start.
func Wrap(cmd *exec.Cmd, start Starter) (code int, interrupted bool, err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, forwarded()...)
	defer signal.Stop(signals)

	// At a terminal the child must stay in retake's process group, to read the
	// keyboard and to get Ctrl-C and Ctrl-Z straight from it.
	shared := atTerminal(cmd)
	prepare(cmd, !shared)
	cmd.WaitDelay = outputDelay
	mark := "RETAKE_PID=" + strconv.Itoa(os.Getpid())
	cmd.Env = append(cmd.Environ(), mark)
	if err := start(cmd); err != nil {
		cause := cmp.Or(errors.Unwrap(err), err) // the outer error repeats the name
		return 0, false, fmt.Errorf("cannot start %s: %w; check its name and that it can be run", cmd.Args[0], cause)
	}
	tell := func(sig os.Signal) (reached bool) {
		if shared {
			return sendMarked(cmd.Process, sig, mark)
		}
		return sendGroup(cmd.Process, sig)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the process state says the same
	}()
	for {
		select {
		case sig := <-signals:
			interrupted = true
			if !shared || !fromKeyboard(sig) {
				tell(sig)
			}
		case <-exited:
			dismiss(tell)
			// Stop returns only once a signal that has arrived is in the channel.
			signal.Stop(signals)
			return exitCode(cmd.ProcessState), interrupted || len(signals) > 0, nil
		}
	}
}

// dismiss asks the processes that a program left behind to end, and kills those
// that take more than a second.
func dismiss(tell func(os.Signal) (reached bool)) {
	deadline := time.Now().Add(time.Second)
	for left := tell(syscall.SIGTERM); left; left = tell(syscall.Signal(0)) {
		if time.Now().After(deadline) {
			tell(os.Kill)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Run runs cmd as a step. When it exits or ctx ends, every process that it
// started is killed. The error is for a command that could not start, or one
// whose output could not be taken.
func Run(ctx context.Context, cmd *exec.Cmd, start Starter) (code int, err error) {
	prepare(cmd, true)
	cmd.WaitDelay = outputDelay
	if err := start(cmd); err != nil {
		return 0, err
	}
	kill := func() { sendGroup(cmd.Process, os.Kill) }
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

// EndWithParent asks this process to stop, as SIGTERM does, once the one that started it has
// ended. It watches until stop is called. If nothing listens for the signal any more, the process
// is stopping already, and is left to finish.
func EndWithParent() (stop func()) {
	parent, ticker, done := os.Getppid(), time.NewTicker(50*time.Millisecond), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for os.Getppid() == parent {
			select {
			case <-ticker.C:
			case <-done:
				return
			}
		}
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM) // or it could end the process as that saves its work
		if self, err := os.FindProcess(os.Getpid()); err == nil {
			_ = self.Signal(syscall.SIGTERM) // a system without signals never changes a process's parent
		}
	}()
	return func() { close(done) }
}
