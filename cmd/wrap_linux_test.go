package cmd_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/retake/retake/internal/testkit/testserver"
)

// A session is a running retake, and the user's end of its streams.
type session struct {
	t    *testing.T
	cmd  *exec.Cmd
	keys io.Writer
	out  *bufio.Scanner
	temp string
}

// startSession starts retake in dir, on a pseudo-terminal or on pipes.
func startSession(t *testing.T, dir string, terminal bool, args ...string) *session {
	t.Helper()
	s := &session{t: t, cmd: exec.CommandContext(t.Context(), "retake", args...), temp: t.TempDir()}
	s.cmd.Dir, s.cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + s.temp, "GORACE=atexit_sleep_ms=0"}
	var screen *os.File
	var err error
	if terminal {
		screen, err = pty.Start(s.cmd)
	} else {
		var w *os.File
		if screen, w, err = os.Pipe(); err == nil {
			defer w.Close()
			s.cmd.Stdout, s.cmd.Stderr = w, w
			err = s.cmd.Start()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = screen.Close() })
	s.keys, s.out = screen, bufio.NewScanner(screen)
	return s
}

// await reads up to a line that holds text, and returns the rest of that line.
func (s *session) await(text string) string {
	s.t.Helper()
	var seen []string
	for s.out.Scan() {
		if _, rest, ok := strings.Cut(s.out.Text(), text); ok {
			return strings.TrimSpace(rest)
		}
		seen = append(seen, s.out.Text())
	}
	s.t.Fatalf("the output ended without %q:\n%s", text, strings.Join(seen, "\n"))
	return ""
}

func (s *session) signal(sig os.Signal) {
	s.t.Helper()
	if err := s.cmd.Process.Signal(sig); err != nil {
		s.t.Fatal(err)
	}
}

// exits demands retake's exit code, and that it leaves no temporary file.
func (s *session) exits(code int) {
	s.t.Helper()
	if err := s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("retake ended with %v, want exit code %d", err, code)
	}
	if left, _ := filepath.Glob(filepath.Join(s.temp, "*")); len(left) > 0 {
		s.t.Errorf("retake left %s", left)
	}
}

// awaitEnd demands that a process is gone, or only waits to be reaped.
func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	if _, err := strconv.Atoi(pid); err != nil {
		t.Fatal(err)
	}
	for end := time.Now().Add(20 * time.Second); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
	}
	t.Errorf("process %s was left running", pid)
}

func TestProgramHasTheTerminal(t *testing.T) {
	s := startSession(t, t.TempDir(), true, "record", "sh", "-c", `test -t 0 -a -t 1 -a -t 2 && read name && echo "hello $name" && exit 7`)
	fmt.Fprintln(s.keys, "Ada")
	if name := s.await("hello"); name != "Ada" {
		t.Errorf("the program read %q", name)
	}
	s.exits(7)
}

// The program takes Ctrl-C as a clean exit, but its take is a part of a run.
func TestCtrlCKeepsTheOldRecording(t *testing.T) {
	server, dir := testserver.Start(), t.TempDir()
	defer server.Close()
	record := func(script string) *session {
		return startSession(t, dir, true, "record", "--route", "API_URL="+server.URL, "sh", "-c", `fetch "$API_URL/x"; `+script)
	}
	server.Queue("/x", testserver.Reply{Text: "old"})
	record("").exits(0)

	s := record(`trap 'echo interrupted; exit 0' INT; echo ready; while :; do sleep 0.05; done`)
	s.await("ready")
	fmt.Fprint(s.keys, "\x03")
	s.await("interrupted")
	s.await("the old recording stands")
	s.exits(0)

	s = startSession(t, dir, false, "replay", "fetch", "$API_URL/x")
	s.await("200 old")
	s.exits(0)
}

func TestNoProcessIsLeft(t *testing.T) {
	// This background process ignores every signal that it can.
	const stubborn = `sh -c 'trap "" INT TERM HUP; echo pid $$; exec sleep 60' & `
	for _, terminal := range []bool{true, false} {
		for name, end := range map[string]struct {
			signal syscall.Signal
			code   int
		}{"exit": {syscall.SIGUSR1, 9}, "SIGINT": {syscall.SIGINT, 130}, "SIGTERM": {syscall.SIGTERM, 143}} {
			t.Run(fmt.Sprintf("%s/terminal=%v", name, terminal), func(t *testing.T) {
				t.Parallel()
				s := startSession(t, t.TempDir(), terminal, "record", "sh", "-c", `trap 'exit 9' USR1; echo program $$; `+stubborn+`wait`)
				program, _ := strconv.Atoi(s.await("program"))
				background := s.await("pid")
				switch {
				case end.signal == syscall.SIGUSR1 && program > 0:
					if err := syscall.Kill(program, end.signal); err != nil {
						t.Fatal(err)
					}
				case end.signal == syscall.SIGINT && terminal:
					fmt.Fprint(s.keys, "\x03")
				default:
					s.signal(end.signal)
				}
				s.exits(end.code)
				awaitEnd(t, background)
			})
		}
	}
}

func TestHangUpStaysIgnoredUnderNohup(t *testing.T) {
	cmd := exec.Command("nohup", "retake", "record", "sh", "-c", `kill -HUP $PPID $$; echo alive`)
	cmd.Dir = t.TempDir()
	if out, err := cmd.Output(); err != nil || string(out) != "alive\n" {
		t.Errorf("got %q, %v; want the program to live on", out, err)
	}
}

// With -v, retake writes to the closed pipe before it sends the request.
func TestClosedStderrLosesNoRecording(t *testing.T) {
	server, dir := testserver.Start(), t.TempDir()
	defer server.Close()
	r, w, err := os.Pipe()
	if err == nil {
		defer w.Close()
		err = r.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("retake", "record", "-v", "--route", "API_URL="+server.URL, "fetch", "$API_URL/x")
	cmd.Dir, cmd.Stderr = dir, w
	err = cmd.Run()
	if saved, _ := filepath.Glob(filepath.Join(dir, "cassettes", "*.yaml")); len(saved) != 1 {
		t.Errorf("retake ended with %v and saved %q, want one cassette", err, saved)
	}
}

func TestListenServesUntilInterrupted(t *testing.T) {
	server, dir := testserver.Start(), t.TempDir()
	defer server.Close()
	server.Queue("/x", testserver.Reply{Text: "recorded"})
	for _, mode := range [][]string{{"record", "--resolve", "api.test=" + server.Listener.Addr().String()}, {"replay"}} {
		s := startSession(t, dir, false, append(mode, "--listen", "127.0.0.1:0", "--token", "it's secret")...)
		var exports strings.Builder
		for s.out.Scan() && strings.HasPrefix(s.out.Text(), "export ") {
			fmt.Fprintln(&exports, s.out.Text())
		}
		out, err := exec.Command("sh", "-c", exports.String()+"fetch http://api.test/x").CombinedOutput()
		if string(out) != "200 recorded\n" {
			t.Errorf("%s: with the printed variables, a program got %q, %v", mode[0], out, err)
		}
		s.signal(os.Interrupt)
		s.exits(0)
		server.Close()
	}
}
