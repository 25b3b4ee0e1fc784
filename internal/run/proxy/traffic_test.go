package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/proxy"
)

const (
	firstEvent = `data: {"object":"chat.completion.chunk","choices":[{"delta":{"content":"one"}}]}` + "\n\n"
	lastEvent  = "data: [DONE]\n\n"
)

// eachProtocol runs test with each HTTP version on each side of the proxy.
func eachProtocol(t *testing.T, test func(t *testing.T, clientH2, serverH2 bool)) {
	t.Helper()
	for _, client := range []int{1, 2} {
		for _, server := range []int{1, 2} {
			t.Run(fmt.Sprintf("client%d-server%d", client, server), func(t *testing.T) {
				t.Parallel()
				test(t, client == 2, server == 2)
			})
		}
	}
}

func send(w http.ResponseWriter, event string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, event)
	w.(http.Flusher).Flush()
}

func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestRequestArrivesUnchanged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, clientH2, serverH2 bool) {
		t.Helper()
		const target = "/a%2Fb//c?z=1;y&a=%7e"
		dir, major := t.TempDir(), map[bool]int{false: 1, true: 2}
		live := recording(t, dir, serverH2, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.ProtoMajor, " ", r.Host, r.RequestURI, " ", r.Header.Get("X-Forwarded-For"))
		})
		want := reply{status: 200, proto: major[clientH2], body: fmt.Sprint(major[serverH2], " api.test", target, " mine")}
		req := must(http.NewRequest(http.MethodGet, origin+target, nil))
		req.Header.Set("X-Forwarded-For", "mine")
		if got := do(live.client(clientH2), req); got != want {
			t.Errorf("live: got %+v, want %+v", got, want)
		}
		live.finish()
		if got := do(replaying(t, dir, proxy.Options{}).client(clientH2), req); got != want {
			t.Errorf("replay: got %+v, want %+v", got, want)
		}
	})
}

// The upstream holds its last event until the client has the first, and never ends
// the stream itself.
func TestStreamFlowsAndSurvivesHangUp(t *testing.T) {
	eachProtocol(t, func(t *testing.T, clientH2, serverH2 bool) {
		t.Helper()
		dir, received := t.TempDir(), make(chan struct{})
		live := recording(t, dir, serverH2, func(w http.ResponseWriter, r *http.Request) {
			send(w, firstEvent)
			<-received
			send(w, lastEvent)
			<-r.Context().Done()
		})
		res, err := live.client(clientH2).Get(origin)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, res.Body, firstEvent)
		close(received)
		expect(t, res.Body, lastEvent)
		if err := res.Body.Close(); err != nil {
			t.Fatal(err)
		}
		live.finish()

		if got := get(replaying(t, dir, proxy.Options{}).client(clientH2), origin); got.err != nil || got.body != firstEvent+lastEvent {
			t.Errorf("replay gave %+v, want the whole stream", got)
		}
	})
}

// The sizes lie around those of the buffers that a whole stream is gathered in.
func TestStreamsOfAnySizeReplayWhole(t *testing.T) {
	sizes := []int{1, 2 << 10, 4 << 10, 63 << 10, 64 << 10, 65 << 10, 1 << 20}
	check := func(r *run) {
		defer r.finish()
		client := r.client(false)
		for i, size := range sizes {
			req := must(http.NewRequest(http.MethodGet, fmt.Sprint(origin, "/", size), nil))
			req.Close = i%3 == 2
			res, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(res.Body)
			if kind := res.Header.Get("Content-Type"); errors.Join(err, res.Body.Close()) != nil || len(body) != size || kind != "text/event-stream" {
				t.Errorf("got %d of %d bytes as %q, and %v", len(body), size, kind, err)
			}
		}
	}
	dir := t.TempDir()
	check(recording(t, dir, false, func(w http.ResponseWriter, r *http.Request) {
		send(w, strings.Repeat(":", must(strconv.Atoi(r.URL.Path[1:]))))
	}))
	check(replaying(t, dir, proxy.Options{}))
}

func TestAClientThatMayOutliveItsEventLoopKeepsNoConnection(t *testing.T) {
	const httpx = "python-httpx/0.28.1"
	cases := []struct {
		header http.Header
		closes bool
	}{
		{http.Header{"X-Stainless-Async": {"async:asyncio"}}, true},
		{http.Header{"X-Stainless-Async": {"false"}}, false},
		{http.Header{"User-Agent": {httpx}}, true},
		{http.Header{"User-Agent": {httpx}, protocol.Header: {"1"}}, false},
		{http.Header{"User-Agent": {"node"}}, false},
	}
	check := func(r *run) {
		defer r.finish()
		for _, c := range cases {
			req := must(http.NewRequest(http.MethodGet, origin, nil))
			req.Header = c.header
			res, err := r.client(false).Do(req)
			if err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(res.Body)
			if errors.Join(err, res.Body.Close()) != nil || string(body) != firstEvent+lastEvent || res.Close != c.closes {
				t.Errorf("%v got %q and %v; closed is %t, want %t", c.header, body, err, res.Close, c.closes)
			}
		}
	}
	dir := t.TempDir()
	check(recording(t, dir, false, func(w http.ResponseWriter, _ *http.Request) { send(w, firstEvent+lastEvent) }))
	check(replaying(t, dir, proxy.Options{}))
}

func TestCutStreamReplaysAsCut(t *testing.T) {
	eachProtocol(t, func(t *testing.T, clientH2, serverH2 bool) {
		t.Helper()
		dir := t.TempDir()
		check := func(mode string, r *run) {
			if got := get(r.client(clientH2), origin); got.err == nil || got.body != firstEvent {
				t.Errorf("%s gave %+v, want the first event and an error", mode, got)
			}
			r.finish()
		}
		check("recording", recording(t, dir, serverH2, func(w http.ResponseWriter, _ *http.Request) {
			send(w, firstEvent)
			panic(http.ErrAbortHandler)
		}))
		check("replay", replaying(t, dir, proxy.Options{}))
	})
}

func TestOpenStreamDoesNotDelayClose(t *testing.T) {
	dir := t.TempDir()
	check := func(r *run) {
		res, err := r.client(false).Get(origin)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		expect(t, res.Body, firstEvent)
		r.finish()
		if _, err := io.ReadAll(res.Body); err == nil {
			t.Error("a stream that never ended got a clean end")
		}
	}
	check(recording(t, dir, false, func(w http.ResponseWriter, r *http.Request) {
		send(w, firstEvent)
		<-r.Context().Done()
	}))
	check(replaying(t, dir, proxy.Options{}))
}

func TestParallelRequestsGetTheirOwnReplies(t *testing.T) {
	const n = 200
	check := func(r *run, h2 bool) {
		client := r.client(h2)
		var calls sync.WaitGroup
		for i := range n {
			calls.Go(func() {
				question := fmt.Sprint("question ", i)
				req := must(http.NewRequest(http.MethodPost, origin, strings.NewReader(question)))
				if got := do(client, req); got.body != "answer to "+question {
					t.Errorf("%s got %+v", question, got)
				}
			})
		}
		calls.Wait()
		r.finish()
	}
	dir, all := t.TempDir(), make(chan struct{})
	var waiting atomic.Int32
	check(recording(t, dir, true, func(w http.ResponseWriter, r *http.Request) {
		if waiting.Add(1) == n {
			close(all)
		}
		<-all // so that every request is in flight at once
		fmt.Fprintf(w, "answer to %s", must(io.ReadAll(r.Body)))
	}), false)
	check(replaying(t, dir, proxy.Options{}), true)
}

// webSocket opens one through a run, with compression.
func webSocket(t *testing.T, r *run) *websocket.Conn {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), origin, &websocket.DialOptions{HTTPClient: r.client(false), CompressionMode: websocket.CompressionContextTakeover}) //nolint:bodyclose // the connection owns it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func TestAnOpenWebSocketIsSavedAtTheEndAndReplays(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("compressible ", 1000)
	live := recording(t, dir, true, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the proxy has hung up
		for kind, data, err := conn.Read(r.Context()); err == nil; kind, data, err = conn.Read(r.Context()) {
			_ = conn.Write(r.Context(), kind, data)
		}
	})
	echo := func(conn *websocket.Conn) {
		if err := conn.Write(t.Context(), websocket.MessageText, []byte(long)); err != nil {
			t.Fatal(err)
		}
		if _, got, err := conn.Read(t.Context()); string(got) != long {
			t.Fatalf("read %.20q, %v", got, err)
		}
	}
	echo(webSocket(t, live))
	live.finish() // the client still holds its WebSocket open

	replay := replaying(t, dir, proxy.Options{})
	conn := webSocket(t, replay)
	echo(conn)
	_ = conn.CloseNow()
	if tally := replay.session.Tally(); tally.Hits != 1 || tally.Misses != 0 {
		t.Errorf("the tally is %+v", tally)
	}
}
