package session

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/mcphttp"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

// A Source is where a transport's replies come from.
type Source int

const (
	// Offline refuses every request.
	Offline Source = iota
	// Live calls the network.
	Live
	// Replay answers from the recordings. Anything else is a miss.
	Replay
	// ReplayOrLive answers from the recordings, and calls the network for the rest.
	ReplayOrLive
)

// IsLive reports whether a request may reach the network.
func (s Source) IsLive() bool { return s == Live || s == ReplayOrLive }

var (
	// ErrOffline marks the error of an [Offline] transport that was asked for something.
	ErrOffline = errors.New("the run is offline")
	// ErrStandIn marks the error for a live request whose credential is not a real one.
	ErrStandIn = errors.New("not sent, because its credential is a stand-in from a recording; set the real one")
)

// A Transport carries the part of a run's traffic that shares a source: a whole
// program's, or that of one attempt of a step. It is an [http.RoundTripper].
type Transport struct {
	Source Source
	// Scope is the scope of requests that name none or, if Fixed is set, of every request.
	Scope exchange.Scope
	Fixed bool
	// From, if set, is the scope whose recordings answer in place of the transport's own.
	From string
	// Repeat is nil unless an earlier take has done the same work.
	Repeat *Repeat

	// Fallbacks returns the scopes that answer, in turn, what the transport's own cannot.
	Fallbacks func() []string
	// Running holds the tests that a request may belong to, if it does not say.
	Running []exchange.Scope
	// IsShared, if set, reports whether the scope has turned out to be set-up that tests share.
	IsShared func() bool
	// SharedReplies is set for set-up that may run more than once while it is recorded.
	SharedReplies *SharedReplies
	// Worker is the id of the process that runs the scope, or 0 if that is not known.
	Worker int
	// Refused is told of each error that [Transport.Err] could return.
	Refused func(error)

	session *Session
	whole   *Transport // of the program, if this one carries a part of its traffic
	proxied bool       // its replies go to the proxy, and not straight to a Go client
	err     atomic.Pointer[error]
	calls   callLog
}

// Transport returns a new transport, with the name of its scope.
func (s *Session) Transport(source Source, scope string) *Transport {
	return &Transport{Source: source, Scope: exchange.Scope{Name: scope}, session: s}
}

// Err returns the first request that the transport could not answer: a
// [*player.Miss], [ErrOffline], [ErrNotRepeated] or [ErrStandIn]. The client may have hidden it.
func (t *Transport) Err() error {
	if err := t.err.Load(); err != nil {
		return *err
	}
	return nil
}

// RoundTrip is like [Transport.Send], but turns what retake itself refuses into a
// reply that no SDK retries. An SDK would retry an error, and hide its text.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.Send(req)
	miss, missed := errors.AsType[*player.Miss](err)
	switch {
	case missed:
		return refusal(req, http.StatusBadRequest, "retake: "+t.report(req, miss).Error()), nil
	case errors.Is(err, ErrOffline), errors.Is(err, ErrNotRepeated):
	case errors.Is(err, ErrStandIn):
		t.session.count(func(n *Tally) { n.Withheld++ })
		t.session.Warn("%v", err)
	case errors.Is(err, match.ErrTooLarge):
		return refusal(req, http.StatusRequestEntityTooLarge, "retake: "+err.Error()), nil
	default:
		return res, err
	}
	t.fail(err)
	return refusal(req, http.StatusBadRequest, "retake: "+err.Error()), nil
}

// report tells the run of a request's miss, and returns it.
func (t *Transport) report(req *http.Request, miss *player.Miss) error {
	miss.Process = proxy.OriginOf(req.Context()).Process
	t.reportMiss(miss)
	return miss
}

// A call is one request on its way through the session.
type call struct {
	req      *http.Request // its body has been read into request
	request  *match.Captured
	scope    exchange.Scope
	prepared *match.Request // once it has been looked up
	borrowed bool           // its recording is from another scope
	pinned   bool           // its recording is from a pinned scope
	number   int            // among the run's requests, from 1
	diverted []byte         // the body that a fork sends in place of the client's, or nil
	peeks    bool           // looking it up does not use its recording up
	relay    *relay         // nil unless other rounds may get its live reply

	opening  duplex.Opening   // nil unless it asks for a two-way session
	accepted bool             // that session has begun
	mcp      *mcphttp.Request // nil unless it may be part of an MCP session over HTTP
}

// isRead reports whether the call changes nothing.
func (c *call) isRead() bool { return c.opening == nil && IsRead(c.req.Method) }

// body returns what to send to the network.
func (c *call) body() []byte {
	if c.diverted != nil {
		return c.diverted
	}
	return c.request.Sent.Body
}

// Send answers a request. It captures the request, chooses its source, gets the reply
// from there and, if the run records, copies the exchange to the take.
func (t *Transport) Send(req *http.Request) (*http.Response, error) {
	s := t.session
	req = t.fromWorker(req)
	switch stub, isStubbed := s.hosts.stubFor(req); {
	case fits(req, s.hosts.block...):
		s.count(func(n *Tally) { n.Blocked++ })
		t.log(req, "blocked")
		t.dropBody(req)
		return refusal(req, http.StatusForbidden, "retake: "+cmp.Or(req.URL.Host, "this route")+" is blocked"), nil
	case isStubbed:
		s.count(func(n *Tally) { n.Stubbed++ })
		t.log(req, "stub")
		t.dropBody(req)
		return stubbed(req, stub), nil
	// Only the real URL counts here. The filed one comes from the folder, which must not open the network.
	case urlpattern.Any(s.hosts.pass, req.URL) || t.isKeptFromProxy(req):
		s.count(func(n *Tally) { n.Passed++ })
		return t.forward(req)
	case s.isTelemetry(req):
		return t.telemetry(req)
	}

	c := &call{req: req, scope: t.scopeOf(req), number: s.count(func(n *Tally) { n.Requests++ }).Requests}
	switch {
	case t.Source == Offline:
		t.dropBody(req)
		return nil, fmt.Errorf("%s was not sent: %w", s.describe(req), ErrOffline)
	case t.Source == Live && s.take == nil:
		return t.forward(req)
	}
	c.opening = duplex.OpeningOf(req, s.limits())
	if c.opening != nil {
		return t.sendOpening(c)
	}
	return t.answer(c)
}

// answer captures a call's request, and gets the reply from the transport's source.
func (t *Transport) answer(c *call) (*http.Response, error) {
	if err := t.capture(c); err != nil {
		return nil, err
	}
	if c.opening == nil {
		c.mcp = t.session.mcp.Request(c.req, c.scope.Name, c.request.Sent.Body)
	}
	switch {
	case t.Source != Live && !t.isForMCPServer(c):
		return t.replay(c)
	case t.session.isPinned(c):
		return t.answerPinned(c)
	case t.session.fork != nil && t.session.asksForReply(c): // a tool that runs for real may ask a model too
		return t.forkLive(c)
	}
	return t.record(c)
}

func (t *Transport) scopeOf(req *http.Request) exchange.Scope {
	if t.Fixed || t.whole != nil {
		return t.Scope
	}
	return exchange.ScopeOf(req, t.Scope.Name)
}

// capture reads the call's request. One that is too large is lost to a run that
// records, and a miss in any other.
func (t *Transport) capture(c *call) (err error) {
	req := c.req
	if c.opening != nil {
		req = c.opening.Filed()
	}
	c.request, err = t.session.policy.Capture(req)
	if errors.Is(err, match.ErrTooLarge) {
		return t.unkept(c, c.request.Sent, err)
	}
	return err
}

// unkept returns the error for a request that no recording can hold.
func (t *Transport) unkept(c *call, r exchange.Request, cause error) error {
	if s := t.session; s.take != nil {
		return s.take.Lose(c.scope.Name, r, cause)
	}
	return t.session.player.Refuse(c.scope, r, cause)
}

// forward sends a request to the network, and keeps no copy.
func (t *Transport) forward(req *http.Request) (*http.Response, error) {
	if exchange.IsStdio(req) { // `retake mcp` then runs its server as it does outside retake
		return exchange.Reply(req, http.StatusNoContent, http.Header{}, nil), nil
	}
	if err := t.allowLive(req); err != nil {
		t.dropBody(req)
		return nil, err
	}
	ctx, spelling := watchSpelling(req.Context())
	res, err := t.session.opts.Upstream.RoundTrip(t.session.outbound(ctx, req))
	if err == nil {
		t.spell(res, spelling(res))
	}
	return res, err
}

// dropBody closes the body of a request that nothing more is wanted of, as a RoundTripper must:
// a Go client that writes it through a pipe would wait for ever. The proxy's server closes its own.
func (t *Transport) dropBody(req *http.Request) {
	if !t.proxied && req.Body != nil {
		_ = req.Body.Close() // nothing in it is wanted
	}
}

// allowLive refuses a request that would give a service a stand-in for a credential.
func (t *Transport) allowLive(req *http.Request) error {
	s := t.session
	s.Scrubber().LearnHeader(req.Header)
	if scrub.OffersStandIn(req) {
		return fmt.Errorf("%s was %w", s.describe(req), ErrStandIn)
	}
	t.log(req, "live")
	return nil
}

func (s *Session) describe(req *http.Request) string {
	if req.URL.Host == "" { // a route that only the folder remembers
		return req.Method + " " + s.Scrubber().URL(exchange.FiledURL(req))
	}
	return exchange.Describe(req.Method, s.Scrubber().URL(req.URL.String()))
}

// log says where the reply to a request came from.
func (t *Transport) log(req *http.Request, source string) {
	s := t.session
	if event := s.opts.Log.Debug(); event.Enabled() {
		if scope := t.scopeOf(req).Name; scope != "" {
			event.Str("scope", s.Scrubber().Text(scope))
		}
		event.Str("source", source).Msg(s.describe(req))
	}
}

// spell tells the proxy how the server wrote the names of a reply's headers.
func (t *Transport) spell(res *http.Response, names []string) {
	if t.proxied && len(names) > 0 {
		res.Header[exchange.SpellingHeader] = names
	}
}
