//go:build unix

package cmd_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

const promptedWorkflow = `
retake: v1
workflow: ask
tasks:
  - { id: load, exec: { command: 'echo ''{"n": 1}''', schema: { type: object, required: [n] } } }
  - { id: review, approval: { message: "Send ${{ tasks.load.output?.n }}\e[2J?" } }
  - { id: paid, depends_on: review, signal: { name: payment, schema: { type: object, required: [amount] } } }
  - { id: wait, depends_on: paid, exec: { command: retake step suspend 7 } }
outputs:
  all: "${{ tasks.load.output }} ${{ tasks.review.output.decision }} ${{ tasks.paid.output.amount }} ${{ tasks.wait.output }}"
`

// TestPrompts holds conversations with retake through a pseudo-terminal. In each,
// what is awaited and what is then typed take turns.
func TestPrompts(t *testing.T) {
	const answered = `--signal payment={"amount":1} --resume wait=2 `
	for name, c := range map[string]struct {
		args string
		talk []string
		code int
	}{
		"all": {"run ask", []string{
			`Approval "review": Send 1\u001b[2J?`, "", "[approve/deny]", "maybe\n", "[approve/deny]", "y\n",
			`signal "payment"`, "\n", "$.amount: required", "", `signal "payment"`, "{\"amount\": 5}\n",
			"suspended with 7", "", "resume it with", "true\n", `{\"n\":1} approved 5 true`, "",
		}, 0},
		"deny":          {"run ask " + answered, []string{"[approve/deny]", "d\n", "denied 1 2", ""}, 0},
		"end of input":  {"run ask", []string{"[approve/deny]", "\x04", "APPROVAL_UNANSWERED", ""}, 2},
		"interrupt":     {"run ask", []string{"[approve/deny]", "\x03", "run · cancelled", ""}, 130},
		"ci":            {"run ask --ci", []string{"(Interactive prompt required but --ci flag is set)", ""}, 2},
		"json":          {"run ask --json", []string{`"code": "APPROVAL_UNANSWERED"`, ""}, 2},
		"park retry":    {"run ask --approve review --park load " + answered, []string{"[retry/skip/complete/fail]", "retry\n", `{\"n\":1} approved`, ""}, 0},
		"park skip":     {"run ask --approve review --park load " + answered, []string{"fail]", "s\n", "load · skipped", "", "null approved", ""}, 0},
		"park complete": {"run ask --approve review --park load " + answered, []string{"fail]", "c\n", "Its output", "{\"n\": 9}\n", `{\"n\":9} approved`, ""}, 0},
		"park fail":     {"run ask --approve review --park load " + answered, []string{"fail]", "f\n", "Workflow failed: EFFECT_IN_DOUBT", ""}, 4},
		"pick a tool":   {"test skill", []string{"Which tool? [echo]", "echo\n", "The input", "[1]\n", "Tool returned: Array[1]", ""}, 0},
		"colour":        {"run ask --approve review " + answered, []string{"\x1b[32m[", ""}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("retake", strings.Fields(c.args)...)
			cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "GORACE=atexit_sleep_ms=0"}
			for file, text := range map[string]string{"ask.retake.yaml": promptedWorkflow, "retake.yaml": "tools: { echo: { command: cat } }"} {
				if err := os.WriteFile(filepath.Join(cmd.Dir, file), []byte(text), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			terminal, err := pty.Start(cmd)
			if err != nil {
				t.Fatal(err)
			}
			defer terminal.Close()
			defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
			converse(t, terminal, c.talk)
			_ = cmd.Wait() // its exit code says more
			if cmd.ProcessState.ExitCode() != c.code {
				t.Errorf("exit code %d, want %d", cmd.ProcessState.ExitCode(), c.code)
			}
		})
	}
}

func converse(t *testing.T, terminal *os.File, talk []string) {
	t.Helper()
	var screen []byte
	buf, seen := make([]byte, 4096), 0
	for ; len(talk) > 0; talk = talk[2:] {
		for !bytes.Contains(screen[seen:], []byte(talk[0])) {
			n, err := terminal.Read(buf)
			if screen = append(screen, buf[:n]...); err != nil {
				t.Fatalf("never saw %q in:\n%s", talk[0], screen)
			}
		}
		seen += bytes.Index(screen[seen:], []byte(talk[0])) + len(talk[0])
		if _, err := terminal.WriteString(talk[1]); err != nil && talk[1] != "" {
			t.Fatal(err)
		}
	}
	for err := error(nil); err == nil; { // a full terminal would block the exit
		_, err = terminal.Read(buf)
	}
}
