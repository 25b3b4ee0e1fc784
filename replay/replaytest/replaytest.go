// Package replaytest gives a Go test an HTTP client that replays its recordings.
//
//	client := replaytest.Client(t)
//
// Run the test once with RETAKE_RECORD=1 and real keys, and commit testdata.
package replaytest

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/session"
)

// Options configure a client. The zero value is what [Client] uses.
type Options struct {
	// Dir is the cassette folder. Empty means testdata/cassettes.
	Dir string
	// Upstream makes the live calls while recording. Nil means
	// [http.DefaultTransport].
	Upstream http.RoundTripper
}

// Recording reports whether RETAKE_RECORD asks for live calls.
func Recording() bool {
	on, _ := strconv.ParseBool(os.Getenv("RETAKE_RECORD")) // anything else is off
	return on
}

// Client returns a client that replays from the test's own scope in
// testdata/cassettes, under the settings in retake.yaml. A miss fails the test,
// even if the code under test hides it. When [Recording], the client calls the
// real services instead, and replaces old recordings only if the test passes.
// All the clients of one test and folder share one order of replies.
func Client(tb testing.TB) *http.Client {
	tb.Helper()
	return Options{}.Client(tb)
}

// Client is like the function [Client], with options. The first call for a test
// and folder decides the upstream.
func (o Options) Client(tb testing.TB) *http.Client {
	tb.Helper()
	if o.Dir == "" {
		o.Dir = filepath.Join("testdata", "cassettes")
	}
	id := transportID{tb, filepath.Clean(o.Dir)}
	transport, _ := transports.LoadOrStore(id, sync.OnceValue(func() http.RoundTripper {
		tb.Cleanup(func() { transports.Delete(id) })
		return o.open(tb)
	}))
	return &http.Client{Transport: transport.(func() http.RoundTripper)()}
}

// transports holds a function that returns the transport of each running test.
// With a transport each, two clients of a test would both get a request's first
// reply.
var transports sync.Map

type transportID struct {
	test testing.TB
	dir  string
}

// batch is shared by the takes of all the tests in this process, so that one `retake undo`
// or `retake accept` covers the whole run.
var batch = sync.OnceValue(rand.Text)

// open starts the test's session, which ends with the test.
func (o Options) open(tb testing.TB) http.RoundTripper {
	tb.Helper()
	settings, err := config.Find(".")
	if err != nil {
		tb.Fatalf("retake: %v", err)
	}
	opts := session.Options{Settings: settings, Env: environ.From(os.Environ()), Upstream: o.Upstream}
	if opts.Upstream == nil {
		opts.Upstream = http.DefaultTransport
	}
	source := session.Replay
	if Recording() {
		source, opts.Record = session.Live, o.Dir
	} else {
		opts.Replay = o.Dir
	}
	opts.OnMiss = func(_ int, miss *player.Miss) {
		only := "^" + strings.ReplaceAll(regexp.QuoteMeta(tb.Name()), "/", "$/^") + "$"
		tb.Cleanup(func() {
			tb.Errorf("retake: %v\nTo record: RETAKE_RECORD=1 %s", miss, plain.Command("go", "test", "-run", only))
		})
	}
	s, err := session.Open(opts)
	if err != nil {
		tb.Fatalf("retake: %v", err)
	}
	if take := s.Take(); take != nil {
		take.SetBatch(batch())
	}
	tb.Cleanup(func() {
		passed := !tb.Failed() && !tb.Skipped()
		if take := s.Take(); take != nil {
			take.SetVerdict(tb.Name(), passed)
		}
		summary, err := s.Close(passed)
		if err != nil {
			tb.Errorf("retake: %v", err)
		}
		if summary.KeptAside > 0 {
			tb.Logf("retake: the old recordings stand; to use the new ones, run: %s", plain.Command("retake", "accept", o.Dir))
		}
	})
	return s.Transport(source, tb.Name())
}
