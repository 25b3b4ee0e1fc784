package e2e

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// startServer runs a program until stop or the end of the test, and returns the
// loopback address that it prints once it is ready, as the group in pattern.
func startServer(t *testing.T, pattern string, command ...string) (address string, stop func()) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Env, cmd.Stderr = []string{}, cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended by itself
		_ = cmd.Wait()
	})
	t.Cleanup(stop)
	var log []string
	ready := regexp.MustCompile(pattern)
	for lines := bufio.NewScanner(out); lines.Scan(); log = append(log, lines.Text()) {
		if match := ready.FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(io.Discard, out) //nolint:errcheck // it only keeps the server from blocking on its log
			return match[1], stop
		}
	}
	t.Fatalf("%s ended before it was ready:\n%s", cmd, strings.Join(log, "\n"))
	return "", nil
}
