package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// These addresses look public, and are on the loopback device of a test's own namespace.
const publicAddress, nameServer = "203.0.113.10", "203.0.113.53"

// An internet stands for the real one in an [isolated] test. Its name server gives every host
// under .test the address of one upstream, which serves ports 80 and 443.
type internet struct {
	*upstream
	names       net.PacketConn
	connections atomic.Int64
}

func newInternet(t *testing.T, handler http.Handler) *internet {
	t.Helper()
	conf := filepath.Join(t.TempDir(), "resolv.conf")
	if err := os.WriteFile(conf, []byte("nameserver "+nameServer+"\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	mustRun(t, tool(t, "mount"), "--bind", conf, "/etc/resolv.conf")
	addAddress(t, publicAddress)
	addAddress(t, nameServer)

	n := &internet{upstream: newUpstream(t, handler, nil)}
	n.listen(t, n.Server, publicAddress+":443").StartTLS()
	n.listen(t, httptest.NewUnstartedServer(handler), publicAddress+":80").Start()
	var err error
	if n.names, err = net.ListenPacket("udp", nameServer+":53"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.names.Close() }) // a test may have closed it
	go n.serveNames()
	return n
}

func mustRun(t *testing.T, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

func addAddress(t *testing.T, address string) {
	t.Helper()
	mustRun(t, tool(t, "ip"), "address", "add", address+"/32", "dev", "lo")
}

// listen moves a server that has not started to an address, and counts its connections.
func (n *internet) listen(t *testing.T, server *httptest.Server, address string) *httptest.Server {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	_ = server.Listener.Close()
	server.Listener = listener
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			n.connections.Add(1)
		}
	}
	t.Cleanup(server.Close)
	return server
}

func (n *internet) serveNames() {
	for buffer := make([]byte, 1500); ; {
		size, client, err := n.names.ReadFrom(buffer)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(buffer[:size]) != nil || len(m.Questions) != 1 {
			continue
		}
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		if q := m.Questions[0]; !strings.HasSuffix(q.Name.String(), ".test.") {
			m.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: netip.MustParseAddr(publicAddress).As4()},
			}}
		}
		if answer, err := m.Pack(); err == nil {
			_, _ = n.names.WriteTo(answer, client) // a client that gets none asks again
		}
	}
}

// record records a command as a user who trusts the upstream.
func (n *internet) record(p *project, code int, command ...string) result {
	p.t.Helper()
	return p.retake(code, n.env(), append([]string{"record"}, command...)...)
}

// replay replays a command, and demands that no connection reaches the servers.
func (n *internet) replay(p *project, code int, command ...string) result {
	p.t.Helper()
	before := n.connections.Load()
	r := p.retake(code, n.env(), append([]string{"replay"}, command...)...)
	if made := n.connections.Load() - before; made > 0 {
		p.t.Fatalf("a replay of %s made %d live connections\n%s", command, made, r.stderr)
	}
	return r
}

// roundTrip demands that a command's replay prints what its recording did.
func (n *internet) roundTrip(p *project, command ...string) (live result) {
	p.t.Helper()
	live = n.record(p, 0, command...)
	n.replay(p, 0, append([]string{"--fail-unused", "--all"}, command...)...).same(live)
	return live
}

// eachUser runs test with a new project as root, as a user with no privilege, and under the
// rule of Docker's that keeps retake from borrowing a program's socket.
func eachUser(t *testing.T, test func(p *project)) {
	t.Helper()
	t.Run("root", func(t *testing.T) { test(newProject(t)) })
	t.Run("unprivileged", func(t *testing.T) {
		p := newProject(t)
		p.via = []string{tool(t, "unshare"), "--map-user=1000", "--map-group=1000"}
		test(p)
	})
	t.Run("container", func(t *testing.T) {
		p := newProject(t)
		p.via = []string{forbid(t), "pidfd_getfd"}
		test(p)
	})
}
