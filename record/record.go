// Package record saves live HTTP traffic as cassettes.
//
// A [Recorder] is an [http.RoundTripper]. Its client gets the real reply, each
// chunk as it arrives; a scrubbed copy goes to disk when the reply ends.
package record

import (
	"cmp"
	"net/http"
	"os"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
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
	session   *session.Session
	transport *session.Transport
}

// New returns a recorder into the folder dir, which it creates when it first has
// something to save.
func New(dir string, opts Options) (*Recorder, error) {
	if opts.Upstream == nil {
		opts.Upstream = http.DefaultTransport
	}
	s, err := session.Open(session.Options{
		Record: cmp.Or(dir, "."), Upstream: opts.Upstream,
		Policy: (*match.Policy)(opts.Policy), Env: environ.From(os.Environ()),
	})
	if err != nil {
		return nil, err
	}
	return &Recorder{s, s.Transport(session.Live, opts.Scope)}, nil
}

// RoundTrip implements [http.RoundTripper]. A WebSocket or a gRPC call that is opened
// through it is saved when it ends.
func (r *Recorder) RoundTrip(req *http.Request) (*http.Response, error) { return r.transport.Send(req) }

// Publish saves the replies still in flight as far as they have come, and puts
// the run's replacements in place, all together. Call it when the run has
// succeeded. Its error covers every exchange that could not be saved.
func (r *Recorder) Publish() (cassettes.Summary, error) {
	summary, err := r.session.Close(true)
	return cassettes.Summary(summary), err
}

// Close is like [Recorder.Publish] for a run that has failed: the old recordings
// stand, and their replacements are kept aside for `retake accept`. After
// Publish it does nothing, so it can be deferred.
func (r *Recorder) Close() (cassettes.Summary, error) {
	summary, err := r.session.Close(false)
	return cassettes.Summary(summary), err
}
