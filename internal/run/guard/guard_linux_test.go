package guard_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/run/guard"
)

const dialVariable = "GUARD_TEST_DIAL"

// With dialVariable set, the test binary is a client that prints what each of its addresses says.
func TestMain(m *testing.M) {
	addresses := strings.Fields(os.Getenv(dialVariable))
	if len(addresses) == 0 {
		m.Run()
		return
	}
	for _, address := range addresses {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			fmt.Println(err)
			continue
		}
		said, _ := io.ReadAll(conn)
		fmt.Println(string(said))
	}
}

// greeter returns the address of a server that says its word to each client.
func greeter(t *testing.T, word string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, word)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func run(tb testing.TB, opts guard.Options, cmd *exec.Cmd) {
	tb.Helper()
	g := guard.New(opts)
	defer g.Close()
	err := g.Start(cmd)
	if errors.Is(err, guard.ErrUnsupported) || errors.Is(err, guard.ErrNested) {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		tb.Fatal(err)
	}
}

func TestOnlyWantedConnectionsAreTakenOver(t *testing.T) {
	wanted, other := greeter(t, "wanted"), greeter(t, "other")
	var out strings.Builder
	cmd := exec.Command("sh", "-c", `"$0"; true`, os.Args[0])
	cmd.Env, cmd.Stdout = []string{dialVariable + "=" + wanted + " " + other}, &out
	run(t, guard.Options{
		Wants: func(target guard.Target) bool { return target.Address.String() == wanted },
		Serve: func(conn *guard.Conn) {
			fmt.Fprint(conn, conn.Process, " to ", conn.Address)
			_ = conn.Close()
		},
	}, cmd)
	if want := "guard.test to " + wanted + "\nother\n"; out.String() != want {
		t.Errorf("the client got %q, want %q", out.String(), want)
	}
}

// BenchmarkStart reports what the guard adds to the run of a program that does nothing.
func BenchmarkStart(b *testing.B) {
	var added time.Duration
	for b.Loop() {
		began := time.Now()
		if err := exec.Command("/bin/true").Run(); err != nil {
			b.Fatal(err)
		}
		between := time.Now()
		run(b, guard.Options{}, exec.Command("/bin/true"))
		added += time.Since(between) - between.Sub(began)
	}
	b.ReportMetric(float64(added.Microseconds())/float64(b.N), "added-µs/op")
}
