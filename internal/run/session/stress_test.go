package session_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

// noLeaks fails the test if it ends with more goroutines or descriptors than it
// has now. Call it first, so that its check comes last.
func noLeaks(t *testing.T) {
	t.Helper()
	descriptors := func() int {
		entries, _ := os.ReadDir("/dev/fd") // none where there is no such folder
		return len(entries)
	}
	httptest.NewServer(nil).Close() // the network poller's descriptors are opened once, and kept
	goroutines, before := goleak.IgnoreCurrent(), descriptors()
	collecting := debug.SetGCPercent(-1) // a collection would close what was leaked
	t.Cleanup(func() {
		defer debug.SetGCPercent(collecting)
		goleak.VerifyNone(t, goroutines)
		if after := descriptors(); after > before {
			t.Errorf("%d descriptors were open, and now %d are", before, after)
		}
	})
}

// A stage is a session behind the proxy, with a client that calls only that.
type stage struct {
	*session.Session
	stop    func()
	address string
	client  *http.Transport
}

func newStage(t *testing.T, dir string, source session.Source, opts session.Options) stage {
	t.Helper()
	if source == session.Live {
		opts.Record = dir
	} else {
		opts.Replay = dir
	}
	opened, err := session.Open(opts)
	testkit.Check(t, err)
	launcher, err := opened.Transport(source, "").Serve(nil, nil)
	testkit.Check(t, err)
	variables, stop := launcher.Variables, launcher.Close
	s := stage{Session: opened, stop: stop}
	address, err := url.Parse(variables["HTTP_PROXY"])
	testkit.Check(t, err)
	s.address, s.client = address.Host, &http.Transport{Proxy: http.ProxyURL(address), DisableKeepAlives: true}
	t.Cleanup(func() {
		s.end(t)
	})
	return s
}

func (s stage) end(t *testing.T) {
	t.Helper()
	s.stop()
	_, err := s.Close(true)
	testkit.Check(t, err)
}

func (s stage) dial(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", s.address)
	testkit.Check(t, err)
	return conn
}

func readReply(conn *bufio.Reader) testkit.Reply {
	return testkit.Do(testkit.Transport(func(*http.Request) (*http.Response, error) { return http.ReadResponse(conn, nil) }), nil)
}

// rawUpstream returns the URL of a server that reads a request, and leaves the
// connection to serve.
func rawUpstream(t *testing.T, serve func(conn *net.TCPConn)) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			serve(conn.(*net.TCPConn))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const chunked = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"

func TestBadUpstreamsReplayAsTheyBehaved(t *testing.T) {
	for name, c := range map[string]struct {
		sent  string
		reset bool
		whole string // the body, if the client should see no failure
	}{
		"reset":             {reset: true},
		"reset in the body": {sent: chunked + "4\r\ndata\r\n", reset: true},
		"nothing":           {},
		"half a header":     {sent: "HTTP/1.1 200 OK\r\nContent-Ty"},
		"no HTTP":           {sent: "\x00\xff\r\n\r\n"},
		"length too large":  {sent: "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\nshort"},
		"length too small":  {sent: "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nlonger", whole: "lon"},
		"a bad chunk":       {sent: chunked + "4\r\ndata\r\nzz\r\n"},
		"closes while idle": {sent: "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", whole: "ok"},
	} {
		t.Run(name, func(t *testing.T) {
			noLeaks(t)
			dir, address := t.TempDir(), rawUpstream(t, func(conn *net.TCPConn) {
				if fmt.Fprint(conn, c.sent); c.reset {
					_ = conn.SetLinger(0)
				}
			})
			for _, source := range []session.Source{session.Live, session.Replay} {
				s := newStage(t, dir, source, session.Options{})
				for range 3 {
					got := testkit.Send(t, s.client, testkit.Post(address+"/v1/chat/completions", "q"))
					if (got.Err == nil) != (c.whole != "") || got.Err == nil && got.Body != c.whole {
						t.Errorf("source %d gives %+v", source, got)
					}
				}
				s.end(t)
			}
		})
	}
}

func TestClientsMayLeaveAtAnyStage(t *testing.T) {
	const head = "POST %s/ HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\n"
	for name, c := range map[string]struct {
		request, reply string
		stays          bool // until the run ends
	}{
		"before a word":                {request: "%.0s"},
		"in the header":                {request: "POST %s/ HTTP/1.1\r\nHo"},
		"in the body":                  {request: head + "ha"},
		"in a tunnel's handshake":      {request: "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n\x16\x03%.0s"},
		"while the upstream stalls":    {request: head + "body"},
		"in a stalled stream":          {request: head + "body", reply: chunked + "4\r\ndata\r\n"},
		"never, from a stall":          {request: head + "body", stays: true},
		"never, from a stalled stream": {request: head + "body", reply: chunked + "4\r\ndata\r\n", stays: true},
		"never, from half a body":      {request: head + "ha", stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			noLeaks(t)
			asked, whole := make(chan bool, 1), strings.HasSuffix(c.request, "body")
			dir, address := t.TempDir(), rawUpstream(t, func(conn *net.TCPConn) {
				fmt.Fprint(conn, c.reply)
				asked <- true
				_, _ = io.Copy(io.Discard, conn)
			})
			for _, source := range []session.Source{session.Live, session.Replay} {
				s := newStage(t, dir, source, session.Options{})
				conn := s.dial(t)
				defer conn.Close()
				fmt.Fprintf(conn, c.request, address)
				if whole && source == session.Live {
					<-asked
				}
				for whole && source == session.Replay && s.Tally().Hits+s.Tally().Misses == 0 {
					time.Sleep(time.Millisecond)
				}
				if c.reply != "" {
					_, err := conn.Read(make([]byte, 1))
					testkit.Check(t, err)
				}
				if !c.stays {
					testkit.Check(t, conn.Close())
				}
				s.end(t)
			}
			entries, err := testkit.Open(t, dir, match.Rules{}).Entries("")
			if err != nil || whole != (len(entries) == 1) || whole && entries[0].Response.End != exchange.Open {
				t.Errorf("the folder holds %+v, with error %v", entries, err)
			}
		})
	}
}

func TestManyReplaysOverManyConnections(t *testing.T) {
	const connections, each, distinct = 256, 400, 500
	var exchanges []exchange.Exchange
	for n := range distinct {
		exchanges = append(exchanges, testkit.Answer(testkit.Post("http://a.test/", fmt.Sprintf(`{"n":%3d}`, n)), 200, fmt.Sprint("reply ", n)))
	}
	opts := session.Options{}
	opts.Player.Repeat = true
	s := newStage(t, testkit.Recorded(t, exchanges...), session.Replay, opts)
	var clients sync.WaitGroup
	for client := range connections {
		conn := s.dial(t)
		clients.Go(func() {
			defer conn.Close()
			replies := bufio.NewReader(conn)
			for i := range each {
				n := (client*31 + i*7) % distinct
				fmt.Fprintf(conn, "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: 9\r\n\r\n{\"n\":%3d}", n)
				got := readReply(replies)
				if got.Body != fmt.Sprint("reply ", n) {
					t.Errorf("request %d got %+v", n, got)
					return
				}
			}
		})
	}
	clients.Wait()
	if hits := s.Tally().Hits; hits != connections*each {
		t.Errorf("there were %d hits", hits)
	}
}

func TestABodyPastTheLimitIsRefusedBeforeItIsSent(t *testing.T) {
	conn := newStage(t, t.TempDir(), session.Replay, session.Options{}).dial(t)
	defer conn.Close()
	fmt.Fprintf(conn, "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: %d\r\n\r\n", match.DefaultMaxBody+1)
	testkit.Holds(t, readReply(bufio.NewReader(conn)).Body, "larger than the limit of 64 MiB", "max_body")
}

func TestAConnectionPastTheLimitIsTurnedAway(t *testing.T) {
	s := newStage(t, t.TempDir(), session.Replay, session.Options{})
	var last net.Conn
	for range proxy.MaxConnections + 1 {
		conn, err := net.Dial("tcp", s.address)
		if err != nil {
			t.Skipf("this system allows too few connections: %v", err)
		}
		defer conn.Close()
		last = conn
	}
	testkit.Holds(t, readReply(bufio.NewReader(last)).Body, "more than 4096 connections")
}

// With so small a stack, any recursion that follows the input's nesting is fatal.
func TestEndlessNestingIsHandledAsBytes(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(32 << 20))
	deep := `{"jsonrpc":"2.0","object":"chat.completion.chunk","choices":` + strings.Repeat("[", 1<<20)
	for _, body := range []string{deep, deep + "\n{}", "data: " + deep + "\n\n", deep[:10_000] + strings.Repeat("]", 10_000-strings.Index(deep, "[")) + "}"} {
		dir, address := t.TempDir(), rawUpstream(t, func(conn *net.TCPConn) { fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n", body) })
		for _, source := range []session.Source{session.Live, session.Replay} {
			s := newStage(t, dir, source, session.Options{})
			if got := testkit.Send(t, s.client, testkit.Post(address, body)); got.Body != body {
				t.Errorf("source %d gives %d %.80q, with error %v", source, got.Status, got.Body, got.Err)
			}
			if source == session.Replay && strings.HasSuffix(body, "]}") { // only this one is whole JSON, for a miss to compare
				testkit.Holds(t, testkit.Send(t, s.client, testkit.Post(address, "x"+body)).Body, "nearest")
			}
			s.end(t)
		}
	}
}
