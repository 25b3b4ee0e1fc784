package session

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// grace is how long a reply is still read after its client has left.
const grace = 150 * time.Millisecond

// A liveCall is a call in flight to the network. It is also the body that the client
// reads, and keeps a copy of what passes.
type liveCall struct {
	*call
	session *Session
	abort   context.CancelFunc // ends the upstream call
	unwatch func() bool
	start   time.Time
	left    atomic.Bool // the client has gone
	gaveUp  atomic.Bool // the grace has run out

	mu sync.Mutex // held while waiting for the upstream
	exchange.Exchange
	body     io.ReadCloser
	size     int64 // that the body should come to, or -1
	err      error // what ended the body
	tooLarge bool
	saved    bool
}

// record sends a call to the network. The client gets each chunk as it arrives, and
// the take gets the exchange when it ends.
func (t *Transport) record(c *call) (*http.Response, error) {
	switch {
	case c.opening != nil:
		return t.recordSession(c)
	case t.SharedReplies != nil && t.session.isShareable(c):
		return t.recordShared(c)
	}
	return t.recordFrom(c, t.session.opts.Upstream)
}

func (t *Transport) recordFrom(c *call, upstream http.RoundTripper) (*http.Response, error) {
	s := t.session
	req, body, err := t.withRealTokens(c.req, c.body())
	if err == nil {
		err = t.allowLive(req)
	}
	if err != nil {
		return nil, err
	}
	t.noteCall(c, nil)
	s.take.Sweep() // the request may have shown that something already written is a credential

	// The upstream call outlives the client for a moment: many clients hang up on a
	// stream's last event, just before it ends.
	ctx, abort := context.WithCancel(context.WithoutCancel(c.req.Context()))
	x := &liveCall{call: c, session: s, abort: abort, start: time.Now()}
	x.At, x.Run = s.arrival(), s.run
	x.mu.Lock()
	defer x.mu.Unlock()
	if !s.admit(x) {
		abort()
		return nil, errors.New("the recorder is closed")
	}
	x.unwatch = context.AfterFunc(c.req.Context(), x.leave)

	c.mcp.Sent()
	ctx, spelling := watchSpelling(ctx)
	res, err := upstream.RoundTrip(httpbody.With(s.outbound(ctx, req), body))
	if err != nil {
		x.err = err
		x.save()
		return nil, x.clientError()
	}
	x.Response.Status, x.Response.Header, x.body = res.StatusCode, res.Header.Clone(), res.Body
	x.Response.Spelling, x.Response.Encoded = spelling(res), isEncodedObject(req, res)
	t.spell(res, x.Response.Spelling)
	c.mcp.Answered(res.Header)
	c.relay.update(x.Response)
	x.size = min(res.ContentLength, s.policy.MaxBody())
	res.Body, res.Request = x, c.req
	return res, nil
}

// arrival returns the time for a request that is being recorded: now, and later than
// that of any before it.
func (s *Session) arrival() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.Now().Truncate(time.Microsecond)
	if !now.After(s.arrived) {
		now = s.arrived.Add(time.Microsecond)
	}
	s.arrived = now
	return now
}

// admit notes a call in flight. It reports false if the session is closed.
func (s *Session) admit(x *liveCall) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.inFlight[x] = true
	}
	return !s.closed
}

func (s *Session) forget(x *liveCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inFlight, x)
}

func (x *liveCall) clientError() error {
	if x.req.Context().Err() != nil {
		return context.Cause(x.req.Context())
	}
	return x.err
}

// Read passes on what has arrived. The last bytes go out before the file is
// written, and the end of the body after it.
func (x *liveCall) Read(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.left.Load() {
		return 0, errors.Join(context.Cause(x.req.Context()), http.ErrBodyReadAfterClose)
	}
	if x.err == nil {
		if n := x.pull(p); n > 0 || x.err == nil {
			return n, nil
		}
	}
	x.save()
	if x.err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return 0, io.EOF
	}
	return 0, x.clientError()
}

// pull reads from the upstream and keeps a copy.
func (x *liveCall) pull(p []byte) (n int) {
	n, x.err = x.body.Read(p)
	if x.err != nil && x.gaveUp.Load() {
		x.err = context.Canceled // a server may answer our hanging up with a clean end
	}
	res := &x.Response
	x.tooLarge = x.tooLarge || int64(len(res.Body)+n) > x.session.policy.MaxBody()
	if x.tooLarge {
		res.Body = nil
	} else if n > 0 {
		res.Body = append(httpbody.Grow(res.Body, n, x.size), p[:n]...)
		res.Chunks = append(res.Chunks, exchange.Chunk{After: time.Since(x.start), End: len(res.Body)})
		x.relay.update(*res)
	}
	return n
}

// Close returns once the exchange is saved.
func (x *liveCall) Close() error {
	x.leave()
	return nil
}

// leave reads on for a moment after the client has gone, then saves.
func (x *liveCall) leave() {
	x.left.Store(true)
	timer := time.AfterFunc(grace, func() {
		x.gaveUp.Store(true)
		x.abort()
	})
	defer timer.Stop()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.err == nil {
		for buf := make([]byte, 16<<10); x.err == nil && !x.tooLarge; {
			x.pull(buf)
		}
	}
	x.save()
}

func (x *liveCall) save() {
	if x.saved {
		return
	}
	x.saved = true
	x.unwatch()
	defer x.session.forget(x)
	if x.body != nil {
		_ = x.body.Close() // all that it had to say has been read
	}
	x.abort()
	// The take keeps its errors and reports them when it ends. The live client has
	// its reply either way.
	if x.tooLarge {
		_ = x.session.take.Lose(x.scope.Name, x.request.Sent, x.session.policy.TooLarge("the reply"))
		x.relay.end(exchange.Response{})
		return
	}
	x.Response.Duration, x.Response.End = time.Since(x.start), x.ending()
	if x.Response.End == exchange.Broken {
		x.Response.Error = x.err.Error()
	}
	x.mcp.NoteOrder(&x.Response, x.start)
	_ = x.session.take.AddCaptured(x.scope, x.request, x.Exchange)
	x.relay.end(x.Response)
}

func (x *liveCall) ending() exchange.Ending {
	res := x.Response
	_, body, _ := httpbody.Decode(res.Header, res.Body, x.session.policy.MaxBody()) // a part is enough here
	progress := provider.ProgressOf(res.ContentType(), body)
	clean := x.err == io.EOF && x.body != nil //nolint:errorlint // only a bare EOF is a clean end
	switch {
	case clean && progress == provider.Unfinished:
		return exchange.Incomplete
	case clean || progress == provider.Finished:
		return exchange.Complete
	case x.left.Load() && errors.Is(x.err, context.Canceled):
		return exchange.Open
	}
	return exchange.Broken
}

// isEncodedObject reports whether a reply's encoding is part of what was asked for, and no
// way of sending it: the client did not offer to undo it, or a bucket stores it so.
func isEncodedObject(req *http.Request, res *http.Response) bool {
	coding := strings.ToLower(res.Header.Get("Content-Encoding"))
	isStored := res.Header["X-Amz-Id-2"] != nil || res.Header["X-Ms-Blob-Type"] != nil || res.Header.Get("X-Goog-Stored-Content-Encoding") == coding
	return coding != "" && coding != "identity" && !provider.Generates(req.URL.Path) && (isStored || !strings.Contains(req.Header.Get("Accept-Encoding"), coding))
}
