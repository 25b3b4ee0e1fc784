package alias_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/alias"
)

// echo sends text through a transport to a server that repeats it. It returns what the server
// got, and what came back.
func echo(t *testing.T, transport *alias.Transport, text string) (got, returned string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = string(body)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	transport.Next = server.Client().Transport
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(text))
	res, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return got, string(body)
}

func TestTheServiceGetsLiveIDsAndTheProgramRecordedOnes(t *testing.T) {
	for name, c := range map[string]struct{ recorded, live, sent, want string }{
		"an id":            {`{"id":"thread_1"}`, `{"id":"thread_22"}`, "to thread_1,\nthread_1", "to thread_22,\nthread_22"},
		"part of a word":   {`{"id":"thread_1"}`, `{"id":"thread_2"}`, "thread_10 my-thread_1", "thread_10 my-thread_1"},
		"part of a name":   {`{"file":{"name":"files/abc123xy"}}`, `{"file":{"name":"files/def456zw"}}`, "/v1/files/abc123xy", "/v1/files/def456zw"},
		"a time":           {`{"at":"2026-01-02T03"}`, `{"at":"2027-04-05T06"}`, "2026-01-02T03", "2026-01-02T03"},
		"an ordinary word": {`{"name":"Jacqueline"}`, `{"name":"Bartholomew"}`, "Jacqueline", "Jacqueline"},
		"a short id":       {`{"id":"17"}`, `{"id":"18"}`, "17 apples", "17 apples"},
		"a list's items":   {`{"data":[{"id":"thread_1"}]}`, `{"data":[{"id":"thread_2"}]}`, "thread_1", "thread_1"},
	} {
		t.Run(name, func(t *testing.T) {
			var transport alias.Transport
			transport.Learn("/things", []byte(c.recorded), []byte(c.live))
			if got, returned := echo(t, &transport, c.sent); got != c.want || returned != c.sent {
				t.Errorf("the service got %q and the program %q, want %q and %q", got, returned, c.want, c.sent)
			}
		})
	}
}

func TestLivePath(t *testing.T) {
	var transport alias.Transport
	transport.Learn("/orders", []byte(`{"id":17}`), []byte(`{"id":18}`))
	transport.Learn("/orders/17/lines", []byte(`{"id":1}`), []byte(`{"id":5}`))
	for recorded, want := range map[string]string{
		"/orders/17": "/orders/18", "/orders/17/lines/1/note": "/orders/18/lines/5/note", "/orders/170": "/orders/170", "/users/17": "/users/17", "": "",
	} {
		if got := transport.LivePath(recorded); got != want {
			t.Errorf("LivePath(%q) = %q, want %q", recorded, got, want)
		}
	}
}
