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
	"github.com/retake/retake/internal/rig"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

// A session records a loopback server into a new folder.
type session struct {
	*record.Recorder
	t        *testing.T
	url, dir string
}

func start(t *testing.T, settings cassettes.Settings, handler http.HandlerFunc) session {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	recorder, err := record.New(dir, record.Options{Policy: rig.Policy(t, settings), Upstream: server.Client().Transport})
	rig.Check(t, err)
	return session{recorder, t, server.URL, dir}
}

// player publishes the session, and returns a player that has seen none of it.
func (s session) player() *replay.Player {
	s.t.Helper()
	_, err := s.Publish()
	rig.Check(s.t, err)
	return replay.From(rig.Open(s.t, s.dir, cassettes.Match{}), replay.Options{})
}

func (s session) saved() cassettes.Response {
	s.t.Helper()
	path, _ := rig.Only(s.t, s.dir)
	exchanges, err := cassettes.ReadFile(path)
	rig.Check(s.t, err)
	return exchanges[0].Response
}

func flush(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	_ = http.NewResponseController(w).Flush()
}

func TestTheClientGetsSecretsAndTheDiskDoesNot(t *testing.T) {
	const other = "PLANTED-query-0123456789"
	replies := map[string]string{
		"/json":    `{"access_token":"PLANTED","echo":"` + rig.Key + `","text":"ordinary"}`,
		"/stream":  rig.Delta("ordinary "+rig.Key[:4]) + rig.Delta(rig.Key[4:]) + rig.Done,
		"/bedrock": rig.Frame("contentBlockDelta", `{"delta":{"text":"ordinary `+rig.Key[:4]+`"}}`) + rig.Frame("contentBlockDelta", `{"delta":{"text":"`+rig.Key[4:]+`"}}`),
	}
	s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		rig.Holds(t, r.Header.Get("Authorization")+r.URL.RawQuery+string(body), "Bearer "+rig.Key, "key="+other, "pasted "+rig.Key)
		w.Header().Set("Set-Cookie", "sid=PLANTED")
		fmt.Fprint(w, replies[r.URL.Path])
	})
	ask := func(path, key, inQuery string) cassettes.Request {
		return rig.Post(s.url+path+"?key="+url.QueryEscape(inQuery), `{"api_key":"`+inQuery+`","prompt":"pasted `+key+`"}`, "Authorization: Bearer "+key)
	}
	for path, want := range replies {
		if got := rig.Send(t, s, ask(path, rig.Key, other)); got.Body != want || got.Header.Get("Set-Cookie") == "" {
			t.Errorf("the live client got %+v", got)
		}
	}
	player := s.player()
	rig.Nowhere(t, s.dir, "PLANTED")
	for path := range replies {
		got := rig.Send(t, player, ask(path, "another-key-0123456789", "dummy"))
		if rig.Holds(t, got.Body, "ordinary", "RETAKE_REDACTED"); strings.Contains(got.Body, rig.Key[4:]) {
			t.Errorf("the replay of %s holds the key: %q", path, got.Body)
		}
	}
	rig.Check(t, player.Err())
}

func TestEachEventReachesTheClientAsItArrives(t *testing.T) {
	received := make(chan struct{})
	s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, _ *http.Request) {
		flush(w, rig.Delta("one"))
		<-received
		flush(w, rig.Delta("two")+rig.Done)
	})
	res, err := s.RoundTrip(rig.HTTP(t, rig.Post(s.url, "q")))
	rig.Check(t, err)
	defer res.Body.Close()
	body := bufio.NewReader(res.Body)
	first, err := body.ReadString('\n')
	rig.Check(t, err)
	close(received)
	rest, err := io.ReadAll(body)
	rig.Check(t, err)

	want := rig.Delta("one") + rig.Delta("two") + rig.Done
	if got := rig.Send(t, s.player(), rig.Post(s.url, "q")); first+string(rest) != want || got.Body != want || got.Err != nil {
		t.Errorf("live gave %q, and replay %+v", first+string(rest), got)
	}
}

func TestHowAStreamEnds(t *testing.T) {
	converse := rig.Frame("messageStart", `{"role":"assistant"}`) + rig.Frame("messageStop", `{"stopReason":"end_turn"}`)
	for name, c := range map[string]struct {
		sent, then string
		want       cassettes.Ending
	}{
		"whole":                             {rig.Delta("a") + rig.Done, "close", cassettes.Complete},
		"client leaves at the last event":   {rig.Delta("a") + rig.Done, "wait", cassettes.Complete},
		"connection drops after that":       {rig.Delta("a") + rig.Done, "drop", cassettes.Complete},
		"client leaves early":               {rig.Delta("a"), "wait", cassettes.Open},
		"connection drops early":            {rig.Delta("a"), "drop", cassettes.Broken},
		"closed early":                      {rig.Delta("a"), "close", cassettes.Incomplete},
		"Bedrock without its usage frame":   {converse, "close", cassettes.Incomplete},
		"Bedrock with it":                   {converse + rig.Frame("metadata", `{"usage":{}}`), "close", cassettes.Complete},
		"a stream with no known last event": {"data: tick\n\n", "close", cassettes.Complete},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, r *http.Request) {
				switch flush(w, c.sent); c.then {
				case "wait":
					<-r.Context().Done()
				case "drop":
					panic(http.ErrAbortHandler)
				}
			})
			res, err := s.RoundTrip(rig.HTTP(t, rig.Get(s.url)))
			rig.Check(t, err)
			_, err = io.ReadFull(res.Body, make([]byte, len(c.sent)))
			rig.Check(t, errors.Join(err, res.Body.Close()))
			if got := s.saved(); got.End != c.want || string(got.Body) != c.sent {
				t.Errorf("it was saved as %q, with the body %q", got.End, got.Body)
			}
		})
	}
}

func TestAnAbortedCallReplaysAsAbortedAndItsRetryAsAnswered(t *testing.T) {
	var first sync.Once
	s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, _ *http.Request) {
		first.Do(func() { panic(http.ErrAbortHandler) })
		fmt.Fprint(w, "at last")
	})
	try := func(transport http.RoundTripper) {
		if a, b := rig.Send(t, transport, rig.Post(s.url, "q")), rig.Send(t, transport, rig.Post(s.url, "q")); a.Err == nil || a.Status != 0 || b.Body != "at last" {
			t.Errorf("the tries gave %+v and %+v", a, b)
		}
	}
	try(s)
	try(s.player())
}

func TestPublishSavesWhatIsStillInFlight(t *testing.T) {
	s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, r *http.Request) {
		flush(w, "data: tick\n\n")
		<-r.Context().Done()
	})
	res, err := s.RoundTrip(rig.HTTP(t, rig.Get(s.url)))
	rig.Check(t, err)
	defer res.Body.Close()
	s.player()
	if got := s.saved(); got.End != cassettes.Open || string(got.Body) != "data: tick\n\n" {
		t.Errorf("it was saved as %+v", got)
	}
	rig.Holds(t, fmt.Sprint(rig.Send(t, s, rig.Get(s.url)).Err), "closed")
}

func TestParallelCallsAreAllKeptInTheirOwnScopes(t *testing.T) {
	s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, string(body), r.Header.Get("For"), r.Header.Get(cassettes.ScopeHeader))
	})
	all := func(transport http.RoundTripper) {
		var calls sync.WaitGroup
		for n := range 50 {
			prompt, scope := fmt.Sprint("input ", n/2), fmt.Sprint("test: ", n%2)
			req := rig.HTTP(t, rig.Post(s.url, prompt, "For: "+scope, cassettes.ScopeHeader+": "+scope))
			calls.Go(func() {
				if got := rig.Do(transport, req); got.Body != prompt+scope {
					t.Errorf("%s in %s got %+v", prompt, scope, got)
				}
			})
		}
		calls.Wait()
	}
	all(s)
	all(s.player())
	if n := len(rig.Files(t, s.dir, "*.yaml")); n != 50 {
		t.Errorf("there are %d cassettes", n)
	}
}

func TestCompressedRepliesPassAsSentAndReplayPlain(t *testing.T) {
	packed := rig.Compress(t, "gzip", "the answer")
	s := start(t, cassettes.Settings{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, packed)
	})
	if got := rig.Send(t, s, rig.Get(s.url, "Accept-Encoding: gzip")); got.Body != packed {
		t.Errorf("the live client got %+v", got)
	}
	for _, accepts := range []string{"gzip", "identity"} {
		if got := rig.Send(t, s.player(), rig.Get(s.url, "Accept-Encoding: "+accepts)); got.Body != "the answer" || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("a client that accepts %s got %+v", accepts, got)
		}
	}
}

func TestBodiesPastTheLimit(t *testing.T) {
	large := strings.Repeat("x", 1025)
	s := start(t, cassettes.Settings{MaxBody: 1024}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, large) })
	if got := rig.Send(t, s, rig.Get(s.url)); got.Body != large {
		t.Errorf("the live client got %+v", got)
	}
	// A body with no end shows that the refusal does not wait for one.
	endless, err := http.NewRequestWithContext(context.Background(), http.MethodPost, s.url, zeros{})
	rig.Check(t, err)
	if err := rig.Do(s, endless).Err; !errors.Is(err, cassettes.ErrTooLarge) {
		t.Errorf("the endless request gave %v", err)
	}
	_, err = s.Publish()
	rig.Holds(t, fmt.Sprint(err), "was not saved", "the reply is larger than the limit of 1.0 KiB", "and 1 more")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }
