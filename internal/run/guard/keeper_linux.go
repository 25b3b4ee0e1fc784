package guard

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// A filter cannot be taken off, and with nobody to answer it each connect fails. A daemon that
// the command has started, such as a database or a build server, may outlive the run. For
// those the guard leaves a keeper: a copy of this program that lets every call go on, and
// ends when they have.

const keeperVariable = "RETAKE_GUARD_KEEPER"

// The program that links this package may be anyone's, so its main cannot be asked to do this.
func init() {
	if os.Getenv(keeperVariable) == "" {
		return
	}
	l := listener{3} // the first of the extra files that leaveKeeper passes
	for _, isOver := l.state(-1); !isOver; _, isOver = l.state(-1) {
		l.answerWaiting(func(*notification) (unix.Errno, bool) { return 0, false })
	}
	os.Exit(0)
}

// leaveKeeper starts a keeper if any filtered process is left.
func leaveKeeper(calls *os.File) {
	raw, err := calls.SyscallConn()
	if err != nil {
		return
	}
	isOver := false
	_ = raw.Control(func(fd uintptr) { // the file is open
		// The guard's own thread, and processes that were just killed, take a moment to end.
		const moment = 50 // milliseconds
		_, isOver = listener{fd}.state(moment)
	})
	if isOver {
		return
	}
	keeper := exec.Command("/proc/self/exe")
	keeper.Args, keeper.Env, keeper.Dir = []string{"retake-keeper"}, []string{keeperVariable + "=1"}, "/"
	keeper.ExtraFiles, keeper.SysProcAttr = []*os.File{calls}, &syscall.SysProcAttr{Setsid: true}
	if keeper.Start() == nil {
		go keeper.Wait() //nolint:errcheck // it is only reaped
	}
}
