package guard

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"testing"
)

func TestCloseEndsAGuardThatIsTakingOverItsFirstConnection(t *testing.T) {
	target, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	var g *Guard
	asked := make(chan struct{})
	g = New(Options{
		Wants: func(Target) bool {
			close(asked)
			<-g.parked // by then Close is under way
			return true
		},
		Serve: func(conn *Conn) { _ = conn.Close() },
	})
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = []string{"GUARD_TEST_DIAL=" + target.Addr().String()}
	switch err := g.Start(cmd); {
	case errors.Is(err, ErrUnsupported), errors.Is(err, ErrNested):
		t.Skip(err)
	case err != nil:
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it by then
	<-asked
	g.Close()
	if _, err := g.server.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the guard's server gives %v, and is not closed", err)
	}
}
