//go:build unix

package child_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/retake/retake/internal/run/child"
)

func shell(script string) *exec.Cmd {
	words := child.Shell(script)
	return exec.Command(words[0], words[1:]...)
}

func TestExitCodesAreAShells(t *testing.T) {
	for script, want := range map[string]int{"true": 0, "exit 7": 7, "kill -KILL $$": 137} {
		if code, err := child.Run(t.Context(), shell(script), (*exec.Cmd).Start); code != want || err != nil {
			t.Errorf("Run(%s) = %d, %v; want %d", script, code, err, want)
		}
		if code, interrupted, err := child.Wrap(shell(script), (*exec.Cmd).Start); code != want || interrupted || err != nil {
			t.Errorf("Wrap(%s) = %d, %v, %v; want %d", script, code, interrupted, err, want)
		}
	}
}

func TestCommandThatCannotStart(t *testing.T) {
	if _, err := child.Run(t.Context(), exec.Command("no-such-program"), (*exec.Cmd).Start); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v, want %v", err, exec.ErrNotFound)
	}
}

// Every process holds the pipe, so it ends only once they have all gone.
func TestRunKillsWhatAStepStarted(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		cancel bool
		code   int
	}{
		"on exit":   {"sleep 3600 & echo started", false, 0},
		"on cancel": {"sleep 3600 & echo started; wait", true, 137},
	} {
		t.Run(name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cmd, codes := shell(test.script), make(chan int, 1)
			cmd.Stdout = w
			go func() {
				defer w.Close()
				code, _ := child.Run(ctx, cmd, (*exec.Cmd).Start) // a failure to start shows as no output
				codes <- code
			}()
			if !bufio.NewScanner(r).Scan() {
				t.Fatal("the step printed nothing")
			}
			if test.cancel {
				cancel()
			}
			if _, err := io.ReadAll(r); err != nil {
				t.Fatal(err)
			}
			if code := <-codes; code != test.code {
				t.Errorf("exit code %d, want %d", code, test.code)
			}
		})
	}
}
