package child

import (
	"os/exec"
	"slices"
	"testing"
)

func TestAProcessIsFoundWhileItReplacesItsProgram(t *testing.T) {
	const mark, again = "MARK=found", `exec /bin/sh -c "$0" "$0"`
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", again, again)
	cmd.Env = []string{mark}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it by then
	for i := range 200 {
		if !slices.Contains(marked(mark), cmd.Process.Pid) {
			t.Fatalf("search %d missed the process", i+1)
		}
	}
}
