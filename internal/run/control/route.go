package control

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"

	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
)

// RoundTrip sends a request through the transport of the test or step that made it.
func (c *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	id := req.Header.Get(protocol.Header)
	if id != "" {
		req = req.WithContext(req.Context()) // a copy, since the caller's must not change
		req.Header = maps.Clone(req.Header)
		req.Header.Del(protocol.Header)
	}
	return c.transportFor(req, id).RoundTrip(req)
}

func (c *Server) transportFor(req *http.Request, id string) *session.Transport {
	c.mu.Lock()
	p := c.parts[id]
	c.mu.Unlock()
	named := exchange.ScopeOf(req, "").Name
	switch {
	case p != nil && (named == "" || named == p.test.scope.Name):
		return p.transport
	case named != "":
		return c.whole
	}

	tests := c.suspects(func(pids []int) int { return connector(req, pids) })
	if len(tests) == 0 {
		return c.whole
	}
	scope := exchange.Scope{Name: session.SeveralTests}
	if len(tests) == 1 {
		scope = tests[0].scope
	}
	transport := c.whole.For(scope)
	transport.Refused = func(err error) { c.blame(tests, err) }
	for _, t := range tests {
		transport.Running = append(transport.Running, t.scope)
	}
	return transport
}

// connector returns which of some processes has made a request, or started the one that has, or 0.
func connector(req *http.Request, pids []int) int {
	client, err := netip.ParseAddrPort(req.RemoteAddr)
	server, isTCP := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !isTCP {
		return 0
	}
	return child.Connector(int(client.Port()), server.Port, pids)
}

// suspects returns the running tests that something may belong to. If they run in several
// processes, owner may say in which; it can be nil.
func (c *Server) suspects(owner func(pids []int) int) []*test {
	c.mu.Lock()
	tests := slices.DeleteFunc(slices.Clone(c.running), func(t *test) bool {
		return slices.ContainsFunc(c.running, func(inner *test) bool { return inner.outer == t })
	})
	c.mu.Unlock()

	var pids []int
	for _, t := range tests {
		if !slices.Contains(pids, t.pid) {
			pids = append(pids, t.pid)
		}
	}
	if len(pids) > 1 && owner != nil {
		if pid := owner(pids); pid != 0 {
			tests = slices.DeleteFunc(tests, func(t *test) bool { return t.pid != pid })
		}
	}
	return tests
}

// partAt returns the part of the program that something is done in.
func (c *Server) partAt(place protocol.Place) (*part, error) {
	if place.Within != "" {
		return c.part(place.Within)
	}
	switch tests := c.suspects(func(pids []int) int { return child.Ancestor(place.PID, pids) }); len(tests) {
	case 0:
		return c.outside, nil
	case 1:
		return tests[0].part, nil
	default:
		err := fmt.Errorf("a step or a tool was called while %d tests were running, by code that none of them started; run those tests one at a time", len(tests))
		c.blame(tests, err)
		return nil, err
	}
}

// Connect judges a connection that skips the proxy, for a program that has no guard.
func (c *Server) Connect(connect protocol.Connect) (protocol.Permission, error) {
	transport := c.whole
	if p, err := c.part(connect.Within); err == nil {
		transport = p.transport
	}
	if transport.AllowDirect("a client", connect.Host, connect.Port) {
		return protocol.Permission{Allowed: true}, nil
	}
	return protocol.Permission{Error: fmt.Sprintf("retake: the connection to %s:%d skips the proxy, and is refused", connect.Host, connect.Port)}, nil
}
