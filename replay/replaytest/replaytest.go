// Package replaytest gives a Go test an HTTP client that replays its recordings.
//
//	client := replaytest.Client(t)
//
// Run the test once with RETAKE_RECORD=1 and real keys, and commit testdata.
package replaytest

import (
	"context"
	"crypto/rand"
	"errors"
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
	"github.com/retake/retake/internal/run/control"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/protocol"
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

// Context returns the test's context, under which the steps and tools of package
// [github.com/retake/retake] are replayed or recorded along with [Client]'s requests.
func Context(tb testing.TB) context.Context {
	tb.Helper()
	return Options{}.Context(tb)
}

// Client is like the function [Client], with options. The first call for a test
// and folder decides the upstream.
func (o Options) Client(tb testing.TB) *http.Client {
	tb.Helper()
	return &http.Client{Transport: o.scopeOf(tb)}
}

// Context is like the function [Context], with options.
func (o Options) Context(tb testing.TB) context.Context {
	tb.Helper()
	s := o.scopeOf(tb)
	return protocol.With(tb.Context(), s.server, s.id)
}

// A scope is one test's part in a session of its own.
type scope struct {
	server *control.Server
	id     string
}

func (s *scope) RoundTrip(req *http.Request) (*http.Response, error) {
	if server, _ := protocol.From(req.Context()); server != s.server {
		req = req.WithContext(protocol.With(req.Context(), s.server, s.id))
	}
	return s.server.RoundTrip(protocol.Tag(req))
}

func (o Options) scopeOf(tb testing.TB) *scope {
	tb.Helper()
	if o.Dir == "" {
		o.Dir = filepath.Join("testdata", "cassettes")
	}
	id := scopeID{tb, filepath.Clean(o.Dir)}
	open, _ := scopes.LoadOrStore(id, sync.OnceValue(func() *scope {
		tb.Cleanup(func() { scopes.Delete(id) })
		return o.open(tb)
	}))
	return open.(func() *scope)()
}

// scopes holds a function that returns the scope of each running test. With a scope
// each, two clients of a test would both get a request's first reply.
var scopes sync.Map

type scopeID struct {
	test testing.TB
	dir  string
}

// batch is shared by the takes of all the tests in this process, so that one `retake undo`
// or `retake accept` covers the whole run.
var batch = sync.OnceValue(rand.Text)

// open starts the test's session, which ends with the test.
func (o Options) open(tb testing.TB) *scope {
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
	server := control.New(s, control.Options{})
	server.Attach(s.Transport(source, tb.Name()))
	started, err := server.StartScope(protocol.ScopeStart{Name: tb.Name()})
	if err != nil {
		tb.Fatalf("retake: %v", err)
	}
	tb.Cleanup(func() { o.close(tb, s, server, started) })
	return &scope{server, started.ID}
}

// close ends the test's session, and publishes what it has recorded if the test passed.
func (o Options) close(tb testing.TB, s *session.Session, server *control.Server, started protocol.Scope) {
	tb.Helper()
	for _, problem := range s.Tally().Unrecorded {
		tb.Errorf("retake: %s", problem)
	}
	passed, outcome := !tb.Failed() && !tb.Skipped(), protocol.Failed
	if passed {
		outcome = protocol.Passed
	}
	_, endErr := server.EndScope(protocol.ScopeEnd{Scope: started, Outcome: outcome})
	server.Settle(passed)
	summary, err := s.Close(passed)
	if err := errors.Join(endErr, err); err != nil {
		tb.Errorf("retake: %v", err)
	}
	if summary.KeptAside > 0 {
		tb.Logf("retake: the old recordings stand; to use the new ones, run: %s", plain.Command("retake", "accept", o.Dir))
	}
}
