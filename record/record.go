// Package record saves live HTTP traffic as cassettes.
//
// A [Recorder] is an [http.RoundTripper]. Its client gets the real reply, each
// chunk as it arrives; a scrubbed copy goes to disk when the reply ends.
package record

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/wire"
)

// Options configure a [Recorder]. The zero value is ready to use.
type Options struct {
	// Upstream makes the live calls. Nil means [http.DefaultTransport].
	Upstream http.RoundTripper
	// Policy says how requests are matched and scrubbed. Nil means the defaults.
	Policy *cassettes.Policy
	// Scope is the scope of requests that name none.
	Scope string
}

// A Recorder forwards requests and saves the exchanges. A request that is new to
// the folder is saved as soon as it ends; one that replaces a recording waits
// for [Recorder.Publish]. A Recorder is safe for concurrent use.
type Recorder struct {
	take     *cassettes.Take
	upstream http.RoundTripper
	scope    string

	mu       sync.Mutex
	last     time.Time
	inFlight map[*exchange]bool
	ended    bool
}

// New returns a recorder into the folder dir, which it creates when it first has
// something to save.
func New(dir string, opts Options) (*Recorder, error) {
	folder, err := cassettes.OpenFolder(dir, opts.Policy)
	if err != nil {
		return nil, err
	}
	return Into(folder.NewTake(), opts), nil
}

// Into returns a recorder that adds to take, under the policy of take's folder.
func Into(take *cassettes.Take, opts Options) *Recorder {
	if opts.Upstream == nil {
		opts.Upstream = http.DefaultTransport
	}
	return &Recorder{take: take, upstream: opts.Upstream, scope: opts.Scope, inFlight: map[*exchange]bool{}}
}

// RoundTrip implements [http.RoundTripper]. A WebSocket upgrade is passed on and
// not recorded.
func (r *Recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if wire.IsWebSocket(req) {
		return r.upstream.RoundTrip(wire.Outbound(req.Context(), req))
	}
	sent, err := r.take.Folder().Policy().Capture(req)
	if errors.Is(err, cassettes.ErrTooLarge) {
		return nil, r.take.Lose(sent, err)
	} else if err != nil {
		return nil, err
	}
	// The upstream call outlives the client for a moment: many clients hang up on a
	// stream's last event, just before it ends.
	ctx, abort := context.WithCancel(context.WithoutCancel(req.Context()))
	out := wire.Outbound(ctx, req)
	sent.Header = req.Header.Clone()
	if out.ContentLength = int64(len(sent.Body)); len(sent.Body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sent.Body)), nil }
		out.Body, out.TransferEncoding = io.NopCloser(bytes.NewReader(sent.Body)), nil
	} else {
		out.Body = http.NoBody
	}
	x := &exchange{recorder: r, scope: cassettes.ScopeOf(req, r.scope), client: req.Context(), abort: abort, start: time.Now()}
	x.Request = sent
	return x.run(out, req)
}

// begin registers an exchange, and gives it a time later than any before it.
func (r *Recorder) begin(x *exchange) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return errors.New("the recorder is closed")
	}
	if x.At = x.start.Truncate(time.Microsecond); !x.At.After(r.last) {
		x.At = r.last.Add(time.Microsecond)
	}
	r.last, r.inFlight[x] = x.At, true
	return nil
}

func (r *Recorder) forget(x *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.inFlight, x)
}

// Publish saves the replies still in flight as far as they have come, and puts
// the run's replacements in place, all together. Call it when the run has
// succeeded. Its error covers every exchange that could not be saved.
func (r *Recorder) Publish() (cassettes.Summary, error) {
	r.stop()
	return r.take.Publish()
}

// Close is like [Recorder.Publish] for a run that has failed: the old recordings
// stand, and their replacements are kept aside for `retake accept`. After
// Publish it does nothing, so it can be deferred.
func (r *Recorder) Close() (cassettes.Summary, error) {
	r.stop()
	return r.take.Close()
}

func (r *Recorder) stop() {
	r.mu.Lock()
	r.ended = true
	open := slices.Collect(maps.Keys(r.inFlight))
	r.mu.Unlock()
	var leaving sync.WaitGroup
	for _, x := range open {
		leaving.Go(x.leave)
	}
	leaving.Wait()
}
