package child

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Shell returns the words that run script in the system's shell.
func Shell(script string) []string { return []string{"cmd.exe", "/d", "/s", "/c", script} }

func forwarded() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// A console sends its events to every process attached to it.
func fromKeyboard(os.Signal) bool { return true }
func atTerminal(*exec.Cmd) bool   { return true }

// prepare hands a script to cmd.exe as written, since it does not undo the
// quoting that other programs expect.
func prepare(cmd *exec.Cmd, _ bool) {
	if args := cmd.Args; len(args) == 5 && args[0] == "cmd.exe" && args[2] == "/s" {
		cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + args[4] + `"`}
	}
}

// sendGroup ends the process and its descendants, which is the only signal there is.
func sendGroup(p *os.Process, _ os.Signal) (reached bool) {
	// WithHandle fails once the process has been waited for and its id may be reused.
	return p.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(p.Pid)).Run()
	}) == nil
}

func sendMarked(p *os.Process, sig os.Signal, _ string) (reached bool) { return sendGroup(p, sig) }
