package session_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/testkit"
)

func TestOnlyAModelCallIsSentAgainOnADroppedConnection(t *testing.T) {
	for path, want := range map[string]int64{"/v1/responses": 2, "/surveys/7/responses": 1} {
		var calls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path == path && calls.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		}))
		t.Cleanup(server.Close)
		s, err := session.Open(session.Options{Record: t.TempDir(), Env: environ.Env{"OPENAI_BASE_URL": server.URL + "/v1"}})
		testkit.Check(t, err)
		client := http.Client{Transport: s.Transport(session.Live, "")}
		for _, url := range []string{server.URL + "/first", server.URL + path} { // the second uses the first's connection
			if res, err := client.Post(url, "application/json", strings.NewReader("{}")); err == nil {
				_, _ = io.Copy(io.Discard, res.Body)
				_ = res.Body.Close()
			}
		}
		_, _ = s.Close(false)
		if calls.Load() != want {
			t.Errorf("POST %s was sent %d times, want %d", path, calls.Load(), want)
		}
	}
}
