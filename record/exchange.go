package record

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/httpbody"
	"github.com/retake/retake/internal/provider"
	"github.com/retake/retake/internal/wire"
)

// grace is how long a reply is still read after its client has left.
const grace = 150 * time.Millisecond

// A replayed body comes from an upstream that is itself a recording. What is saved
// is that recording, since replay shortens waits and rewrites ids on the way out.
type replayed interface{ Recorded() cassettes.Exchange }

// An exchange is one call in flight. It is also the body that the client reads.
type exchange struct {
	recorder *Recorder
	scope    cassettes.Scope
	client   context.Context
	abort    context.CancelFunc // ends the upstream call
	unwatch  func() bool
	start    time.Time
	left     atomic.Bool
	gaveUp   atomic.Bool // the grace has run out

	mu sync.Mutex // held while waiting for the upstream
	cassettes.Exchange
	body     io.ReadCloser
	err      error // what ended the body
	tooLarge bool
	saved    bool
}

func (x *exchange) run(out, req *http.Request) (*http.Response, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.recorder.begin(x); err != nil {
		x.abort()
		return nil, err
	}
	x.unwatch = context.AfterFunc(x.client, x.leave)
	res, err := x.recorder.upstream.RoundTrip(out)
	if err != nil {
		x.err = err
		x.save()
		return nil, x.clientError()
	}
	x.Response.Status, x.Response.Header, x.body = res.StatusCode, res.Header.Clone(), res.Body
	if res.ContentLength > 0 {
		x.Response.Body = make([]byte, 0, min(res.ContentLength, 4<<20))
	}
	res.Body, res.Request = x, req
	return res, nil
}

func (x *exchange) clientError() error {
	if x.client.Err() != nil {
		return context.Cause(x.client)
	}
	return x.err
}

// Read passes on what has arrived. The last bytes go out before the file is
// written, and the end of the body after it.
func (x *exchange) Read(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.left.Load() {
		return 0, errors.Join(context.Cause(x.client), http.ErrBodyReadAfterClose)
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
func (x *exchange) pull(p []byte) (n int) {
	n, x.err = x.body.Read(p)
	if x.err != nil && x.gaveUp.Load() {
		x.err = context.Canceled // a server may answer our hanging up with a clean end
	}
	res := &x.Response
	if x.tooLarge = x.tooLarge || int64(len(res.Body)+n) > x.recorder.take.Folder().Policy().MaxBody(); x.tooLarge {
		res.Body = nil
	} else if n > 0 {
		res.Body = append(res.Body, p[:n]...)
		res.Chunks = append(res.Chunks, cassettes.Chunk{After: time.Since(x.start), End: len(res.Body)})
	}
	return n
}

// Close returns once the exchange is saved.
func (x *exchange) Close() error {
	x.leave()
	return nil
}

// leave reads on for a moment after the client has gone, then saves.
func (x *exchange) leave() {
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

func (x *exchange) save() {
	if x.saved {
		return
	}
	x.saved = true
	x.unwatch()
	defer x.recorder.forget(x)
	if x.body != nil {
		_ = x.body.Close() // all that it had to say has been read
	}
	x.abort()
	// The take keeps its errors and reports them when it ends. The live client has
	// its reply either way.
	source, isReplayed := x.body.(replayed)
	switch take := x.recorder.take; {
	case x.tooLarge:
		_ = take.Lose(x.Request, take.Folder().Policy().TooLarge("the reply"))
	case errors.Is(x.err, wire.ErrNotSent):
	case isReplayed:
		e := source.Recorded()
		e.At = x.At
		_ = take.Add(x.scope, e)
	default:
		x.Response.Duration = time.Since(x.start)
		if x.Response.End = x.ending(); x.Response.End == cassettes.Broken {
			x.Response.Error = x.err.Error()
		}
		_ = take.Add(x.scope, x.Exchange)
	}
}

func (x *exchange) ending() cassettes.Ending {
	res := x.Response
	_, body, _ := httpbody.Decode(res.Header, res.Body, x.recorder.take.Folder().Policy().MaxBody()) // a part is enough here
	progress := provider.ProgressOf(res.ContentType(), body)
	clean := x.err == io.EOF && x.body != nil //nolint:errorlint // only a bare EOF is a clean end
	switch {
	case clean && progress == provider.Unfinished:
		return cassettes.Incomplete
	case clean || progress == provider.Finished:
		return cassettes.Complete
	case x.left.Load() && errors.Is(x.err, context.Canceled):
		return cassettes.Open
	}
	return cassettes.Broken
}
