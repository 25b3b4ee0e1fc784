package lineage_test

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/retake/retake/internal/run/lineage"
	"github.com/retake/retake/internal/testkit"
)

func TestAChildIsTracedToItsNearestAncestor(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.Env = []string{"TOOL=lookup"}
	testkit.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it by then
	self, child := os.Getpid(), cmd.Process.Pid

	if got := lineage.Ancestor(child, []int{os.Getppid(), self}); got != self {
		t.Errorf("the child's ancestor is %d, want %d", got, self)
	}
	if got := lineage.Ancestor(self, []int{child}); got != 0 {
		t.Errorf("the parent descends from %d", got)
	}
	if got := lineage.Environment(child).Get("TOOL"); got != "lookup" {
		t.Errorf("the child's variable is %q", got)
	}
}

func TestAConnectionIsTracedToItsProcess(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer server.Close()
	conn, err := net.Dial("tcp", server.Addr().String())
	testkit.Check(t, err)
	defer conn.Close()

	from, to := conn.LocalAddr().(*net.TCPAddr).Port, conn.RemoteAddr().(*net.TCPAddr).Port
	if got := lineage.Connector(from, to, []int{os.Getpid()}); got != os.Getpid() {
		t.Errorf("the connection is from process %d, want %d", got, os.Getpid())
	}
}
