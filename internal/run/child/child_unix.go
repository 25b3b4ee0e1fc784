//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Shell returns the words that run script in the system's shell.
func Shell(script string) []string { return []string{"/bin/sh", "-c", script} }

func forwarded() []os.Signal {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}
	if signal.Ignored(syscall.SIGHUP) { // as under nohup, which a handler would undo
		return signals
	}
	return append(signals, syscall.SIGHUP)
}

// atTerminal reports whether one of cmd's streams is retake's controlling terminal.
func atTerminal(cmd *exec.Cmd) bool {
	return slices.ContainsFunc([]any{cmd.Stdin, cmd.Stdout, cmd.Stderr}, func(stream any) bool {
		f, ok := stream.(*os.File)
		if ok {
			_, ok = foregroundGroup(f)
		}
		return ok
	})
}

// fromKeyboard reports whether the terminal may have sent sig to retake's whole
// process group.
func fromKeyboard(sig os.Signal) bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, ok := foregroundGroup(tty)
	return ok && group == syscall.Getpgrp() && (sig == syscall.SIGINT || sig == syscall.SIGQUIT)
}

func foregroundGroup(tty *os.File) (group int, ok bool) {
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return group, err == nil
}

func prepare(cmd *exec.Cmd, ownGroup bool) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	dieWithParent(cmd.SysProcAttr)
}

// sendGroup signals the process group that p leads.
func sendGroup(p *os.Process, sig os.Signal) (reached bool) {
	return syscall.Kill(-p.Pid, sig.(syscall.Signal)) == nil
}

// sendMarked signals p, and the processes in retake's own group that inherited
// mark from it. The rest of that group, such as a pipeline's, is left alone.
func sendMarked(p *os.Process, sig os.Signal, mark string) (reached bool) {
	reached = p.Signal(sig) == nil
	for _, pid := range marked(mark) {
		if pid != p.Pid && syscall.Kill(pid, sig.(syscall.Signal)) == nil {
			reached = true
		}
	}
	return reached
}
