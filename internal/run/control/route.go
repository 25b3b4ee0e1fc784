package control

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"

	"github.com/retake/retake/internal/run/lineage"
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

	sender := func(pids []int) int { return connector(req, pids) }
	if tool := c.toolOf(sender); tool != nil {
		return tool.transport
	}
	tests := c.suspects(sender)
	if len(tests) == 0 {
		return c.whole
	}
	transport := c.whole.For(exchange.Scope{Name: session.SeveralTests})
	if len(tests) == 1 {
		transport.Scope, transport.Worker = tests[0].scope, tests[0].pid
	}
	transport.Refused = func(err error) { c.blame(tests, err) }
	transport.IsShared = c.holdsSetUp(tests)
	for _, t := range tests {
		transport.Running = append(transport.Running, t.scope)
	}
	return transport
}

// A processFinder returns the process that has done something, or 0. It need look only at
// some processes and their descendants.
type processFinder func(among []int) int

// connector returns the process that has made a request, as a [processFinder] does.
func connector(req *http.Request, pids []int) int {
	client, err := netip.ParseAddrPort(req.RemoteAddr)
	server, isTCP := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !isTCP {
		return 0
	}
	return lineage.Connector(int(client.Port()), server.Port, pids)
}

// toolOf returns the running tool that has started a process, or nil. That process will not
// exist in replay, so its replies must not take a place in its test's order.
func (c *Server) toolOf(find processFinder) *part {
	c.mu.Lock()
	callers := slices.Collect(maps.Values(c.tools))
	c.mu.Unlock()
	if len(callers) == 0 {
		return nil
	}
	id := lineage.Environment(find(callers)).Get(protocol.ToolVariable)
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, isRunning := c.tools[id]; !isRunning {
		return nil
	}
	return c.parts[id]
}

// suspects returns the running tests that something may belong to. If they run in several
// processes, find may say in which; it can be nil.
func (c *Server) suspects(find processFinder) []*test {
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
	if len(pids) > 1 && find != nil {
		if pid := lineage.Ancestor(find(pids), pids); pid != 0 {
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
	caller := func([]int) int { return place.PID }
	if tool := c.toolOf(caller); tool != nil {
		return tool, nil
	}
	switch tests := c.suspects(caller); len(tests) {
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
