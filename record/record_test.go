package record_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

// A session records a loopback server into a new folder.
type session struct {
	*record.Recorder
	t        *testing.T
	url, dir string
}

func start(t *testing.T, settings match.Settings, handler http.HandlerFunc) session {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	recorder, err := record.New(dir, record.Options{Policy: (*cassettes.Policy)(testkit.Policy(t, settings)), Upstream: server.Client().Transport})
	testkit.Check(t, err)
	return session{recorder, t, server.URL, dir}
}

// player publishes the session, and returns a player that has seen none of it.
func (s session) player() *replay.Player {
	s.t.Helper()
	_, err := s.Publish()
	testkit.Check(s.t, err)
	return testkit.Player(s.t, s.dir)
}

func (s session) saved() exchange.Response {
	s.t.Helper()
	path, _ := testkit.Only(s.t, s.dir)
	exchanges, err := store.ReadFile(path)
	testkit.Check(s.t, err)
	return exchanges[0].Response
}

func flush(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	_ = http.NewResponseController(w).Flush()
}

func TestTheClientGetsSecretsAndTheDiskDoesNot(t *testing.T) {
	const other = "PLANTED-query-0123456789"
	replies := map[string]string{
		"/json":    `{"access_token":"PLANTED-access-9876543210","echo":"` + testkit.Key + `","text":"ordinary"}`,
		"/stream":  testkit.Delta("ordinary "+testkit.Key[:4]) + testkit.Delta(testkit.Key[4:]) + testkit.Done,
		"/bedrock": testkit.Frame("contentBlockDelta", `{"delta":{"text":"ordinary `+testkit.Key[:4]+`"}}`) + testkit.Frame("contentBlockDelta", `{"delta":{"text":"`+testkit.Key[4:]+`"}}`),
	}
	s := start(t, match.Settings{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		testkit.Holds(t, r.Header.Get("Authorization")+r.URL.RawQuery+string(body), "Bearer "+testkit.Key, "key="+other, "pasted "+testkit.Key)
		w.Header().Set("Set-Cookie", "sid=PLANTED")
		fmt.Fprint(w, replies[r.URL.Path])
	})
	ask := func(path, key, inQuery string) exchange.Request {
		return testkit.Post(s.url+path+"?key="+url.QueryEscape(inQuery), `{"api_key":"`+inQuery+`","prompt":"pasted `+key+`"}`, "Authorization: Bearer "+key)
	}
	for path, want := range replies {
		if got := testkit.Send(t, s, ask(path, testkit.Key, other)); got.Body != want || got.Header.Get("Set-Cookie") == "" {
			t.Errorf("the live client got %+v", got)
		}
	}
	player := s.player()
	testkit.Nowhere(t, s.dir, "PLANTED")
	for path := range replies {
		got := testkit.Send(t, player, ask(path, "another-key-0123456789", "dummy"))
		testkit.Holds(t, got.Body, "ordinary", "another-key-0123456789") // where the reply repeated its key, it has the live one
		if strings.Contains(got.Body, testkit.Key[4:]) {
			t.Errorf("the replay of %s holds the key: %q", path, got.Body)
		}
	}
	testkit.Check(t, player.Err())
}

func TestEachEventReachesTheClientAsItArrives(t *testing.T) {
	received := make(chan struct{})
	s := start(t, match.Settings{}, func(w http.ResponseWriter, _ *http.Request) {
		flush(w, testkit.Delta("one"))
		<-received
		flush(w, testkit.Delta("two")+testkit.Done)
	})
	res, err := s.RoundTrip(testkit.HTTP(t, testkit.Post(s.url, "q")))
	testkit.Check(t, err)
	defer res.Body.Close()
	body := bufio.NewReader(res.Body)
	first, err := body.ReadString('\n')
	testkit.Check(t, err)
	close(received)
	rest, err := io.ReadAll(body)
	testkit.Check(t, err)

	want := testkit.Delta("one") + testkit.Delta("two") + testkit.Done
	if got := testkit.Send(t, s.player(), testkit.Post(s.url, "q")); first+string(rest) != want || got.Body != want || got.Err != nil {
		t.Errorf("live gave %q, and replay %+v", first+string(rest), got)
	}
}

func TestHowAStreamEnds(t *testing.T) {
	converse := testkit.Frame("messageStart", `{"role":"assistant"}`) + testkit.Frame("messageStop", `{"stopReason":"end_turn"}`)
	for name, c := range map[string]struct {
		sent, then string
		want       exchange.Ending
	}{
		"whole":                             {testkit.Delta("a") + testkit.Done, "close", exchange.Complete},
		"client leaves at the last event":   {testkit.Delta("a") + testkit.Done, "wait", exchange.Complete},
		"connection drops after that":       {testkit.Delta("a") + testkit.Done, "drop", exchange.Complete},
		"client leaves early":               {testkit.Delta("a"), "wait", exchange.Open},
		"connection drops early":            {testkit.Delta("a"), "drop", exchange.Broken},
		"closed early":                      {testkit.Delta("a"), "close", exchange.Incomplete},
		"Bedrock without its usage frame":   {converse, "close", exchange.Incomplete},
		"Bedrock with it":                   {converse + testkit.Frame("metadata", `{"usage":{}}`), "close", exchange.Complete},
		"a stream with no known last event": {"data: tick\n\n", "close", exchange.Complete},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, match.Settings{}, func(w http.ResponseWriter, r *http.Request) {
				switch flush(w, c.sent); c.then {
				case "wait":
					<-r.Context().Done()
				case "drop":
					panic(http.ErrAbortHandler)
				}
			})
			res, err := s.RoundTrip(testkit.HTTP(t, testkit.Get(s.url)))
			testkit.Check(t, err)
			_, err = io.ReadFull(res.Body, make([]byte, len(c.sent)))
			testkit.Check(t, errors.Join(err, res.Body.Close()))
			if got := s.saved(); got.End != c.want || string(got.Body) != c.sent {
				t.Errorf("it was saved as %q, with the body %q", got.End, got.Body)
			}
		})
	}
}

func TestAnAbortedCallReplaysAsAbortedAndItsRetryAsAnswered(t *testing.T) {
	var first sync.Once
	s := start(t, match.Settings{}, func(w http.ResponseWriter, _ *http.Request) {
		first.Do(func() { panic(http.ErrAbortHandler) })
		fmt.Fprint(w, "at last")
	})
	try := func(transport http.RoundTripper) {
		if a, b := testkit.Send(t, transport, testkit.Post(s.url, "q")), testkit.Send(t, transport, testkit.Post(s.url, "q")); a.Err == nil || a.Status != 0 || b.Body != "at last" {
			t.Errorf("the tries gave %+v and %+v", a, b)
		}
	}
	try(s)
	try(s.player())
}

func TestPublishSavesWhatIsStillInFlight(t *testing.T) {
	s := start(t, match.Settings{}, func(w http.ResponseWriter, r *http.Request) {
		flush(w, "data: tick\n\n")
		<-r.Context().Done()
	})
	res, err := s.RoundTrip(testkit.HTTP(t, testkit.Get(s.url)))
	testkit.Check(t, err)
	defer res.Body.Close()
	s.player()
	if got := s.saved(); got.End != exchange.Open || string(got.Body) != "data: tick\n\n" {
		t.Errorf("it was saved as %+v", got)
	}
	testkit.Holds(t, fmt.Sprint(testkit.Send(t, s, testkit.Get(s.url)).Err), "closed")
}

func TestParallelCallsAreAllKeptInTheirOwnScopes(t *testing.T) {
	s := start(t, match.Settings{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, string(body), r.Header.Get("For"), r.Header.Get(exchange.ScopeHeader))
	})
	all := func(transport http.RoundTripper) {
		var calls sync.WaitGroup
		for n := range 50 {
			prompt, scope := fmt.Sprint("input ", n/2), fmt.Sprint("test: ", n%2)
			req := testkit.HTTP(t, testkit.Post(s.url, prompt, "For: "+scope, exchange.ScopeHeader+": "+scope))
			calls.Go(func() {
				if got := testkit.Do(transport, req); got.Body != prompt+scope {
					t.Errorf("%s in %s got %+v", prompt, scope, got)
				}
			})
		}
		calls.Wait()
	}
	all(s)
	all(s.player())
	if n := len(testkit.Files(t, s.dir, "*.yaml")); n != 50 {
		t.Errorf("there are %d cassettes", n)
	}
}

func TestCompressedRepliesPassAsSentAndReplayPlain(t *testing.T) {
	packed := testkit.Compress(t, "gzip", "the answer")
	s := start(t, match.Settings{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, packed)
	})
	if got := testkit.Send(t, s, testkit.Get(s.url, "Accept-Encoding: gzip")); got.Body != packed {
		t.Errorf("the live client got %+v", got)
	}
	for _, accepts := range []string{"gzip", "identity"} {
		if got := testkit.Send(t, s.player(), testkit.Get(s.url, "Accept-Encoding: "+accepts)); got.Body != "the answer" || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("a client that accepts %s got %+v", accepts, got)
		}
	}
}

func TestBodiesPastTheLimit(t *testing.T) {
	large := strings.Repeat("x", 1025)
	s := start(t, match.Settings{MaxBody: 1024}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, large) })
	if got := testkit.Send(t, s, testkit.Get(s.url)); got.Body != large {
		t.Errorf("the live client got %+v", got)
	}
	// A body with no end shows that the refusal does not wait for one.
	endless, err := http.NewRequestWithContext(context.Background(), http.MethodPost, s.url, zeros{})
	testkit.Check(t, err)
	if err := testkit.Do(s, endless).Err; !errors.Is(err, match.ErrTooLarge) {
		t.Errorf("the endless request gave %v", err)
	}
	_, err = s.Publish()
	testkit.Holds(t, fmt.Sprint(err), "was not saved", "the reply is larger than the limit of 1.0 KiB", "and 1 more")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }
