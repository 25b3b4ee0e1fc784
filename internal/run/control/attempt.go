package control

import (
	"context"
	"net/http"

	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
)

// ForAttempt returns a server for the code that one attempt of a workflow's step runs. All that
// the code does is filed under the attempt, so its tests get no scopes of their own. The
// attempt completes the take, and learns of misses from its transport.
func ForAttempt(s *session.Session, transport *session.Transport, inside *attempt.Program) *Server {
	c := &Server{session: s, steps: inside, whole: transport, parts: map[string]*part{}, tools: map[string]int{}, isAttempt: true}
	calls := inside.CallsIn(transport)
	c.outside = &part{test: &test{scope: transport.Scope}, transport: transport, calls: func() *attempt.Calls { return calls }}
	return c
}

// InProcess returns a context and a client for code that runs in retake's own process.
func (c *Server) InProcess(ctx context.Context) (context.Context, *http.Client) {
	return protocol.With(ctx, c, ""), &http.Client{Transport: tagged{c}}
}

// tagged ties each request to the call whose context it has.
type tagged struct{ server *Server }

func (t tagged) RoundTrip(req *http.Request) (*http.Response, error) {
	if server, _ := protocol.From(req.Context()); server == t.server {
		req = protocol.Tag(req)
	}
	return t.server.RoundTrip(req)
}
