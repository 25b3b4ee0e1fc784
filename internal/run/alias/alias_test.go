package alias_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/alias"
	"github.com/retake/retake/internal/storage/exchange"
)

func post(t *testing.T, path string) *http.Request {
	t.Helper()
	return httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://shop.test"+path, nil)
}

func learn(t *testing.T, transport *alias.Transport, path, recorded, live string) {
	t.Helper()
	transport.Learn(post(t, path), exchange.Response{Body: []byte(recorded)}, exchange.Response{Body: []byte(live)})
}

// A service answers each request with a text, and notes its path.
type service struct{ reply, path string }

func (s *service) RoundTrip(req *http.Request) (*http.Response, error) {
	s.path = req.URL.Path
	return exchange.Reply(req, http.StatusOK, http.Header{"Content-Type": {"text/plain"}, "Content-Length": {"8"}}, []byte(s.reply)), nil
}

// send returns the header and the body of the reply to a request.
func send(t *testing.T, transport *alias.Transport, req *http.Request) (http.Header, string) {
	t.Helper()
	res, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return res.Header, string(body)
}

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
	_, returned = send(t, transport, req)
	return got, returned
}

func TestTheServiceGetsLiveIDsAndTheProgramRecordedOnes(t *testing.T) {
	for name, c := range map[string]struct{ recorded, live, sent, want string }{
		"an id":            {`{"id":"thread_1"}`, `{"id":"thread_22"}`, "to thread_1,\nthread_1", "to thread_22,\nthread_22"},
		"a number":         {`{"id":123456789}`, `{"id":123456790}`, `{"issue":123456789}`, `{"issue":123456790}`},
		"an amount":        {`{"paid":123456789}`, `{"paid":123456790}`, "123456789", "123456789"},
		"after an escape":  {`{"id":"thread_1"}`, `{"id":"thread_2"}`, `\nthread_1 %2Fthread_1 \\thread_1`, `\nthread_2 %2Fthread_2 \\thread_2`},
		"a token":          {`{"id":"key_12345"}`, `{"id":"RETAKE_REDACTED_KEY-env"}`, "key_12345", "key_12345"},
		"part of a word":   {`{"id":"thread_1"}`, `{"id":"thread_2"}`, "thread_10 my-thread_1", "thread_10 my-thread_1"},
		"part of a name":   {`{"file":{"name":"files/abc123xy"}}`, `{"file":{"name":"files/def456zw"}}`, "/v1/files/abc123xy", "/v1/files/def456zw"},
		"a time":           {`{"at":"2026-01-02T03"}`, `{"at":"2027-04-05T06"}`, "2026-01-02T03", "2026-01-02T03"},
		"an ordinary word": {`{"name":"Jacqueline"}`, `{"name":"Bartholomew"}`, "Jacqueline", "Jacqueline"},
		"a short id":       {`{"id":"17"}`, `{"id":"18"}`, "17 apples", "17 apples"},
		"a list's items":   {`{"data":[{"id":"thread_1"}]}`, `{"data":[{"id":"thread_2"}]}`, "thread_1", "thread_1"},
	} {
		t.Run(name, func(t *testing.T) {
			var transport alias.Transport
			learn(t, &transport, "/things", c.recorded, c.live)
			if got, returned := echo(t, &transport, c.sent); got != c.want || returned != c.sent {
				t.Errorf("the service got %q and the program %q, want %q and %q", got, returned, c.want, c.sent)
			}
		})
	}
}

// The service counts from 1 again, so a thing that a test makes gets the set-up's recorded id.
func TestANewThingIsNotTakenForTheOneWhoseIDItHas(t *testing.T) {
	threads := &service{reply: "thread_3"}
	transport := &alias.Transport{Next: threads}
	learn(t, transport, "/threads", `{"id":"thread_2"}`, `{"id":"thread_1"}`)
	learn(t, transport, "/threads", `{"id":"thread_3"}`, `{"id":"thread_2"}`)
	_, made := send(t, transport, post(t, "/threads"))
	for held, want := range map[string]string{"thread_2": "/thread_1", "thread_3": "/thread_2", made: "/thread_3"} {
		send(t, transport, post(t, "/"+held))
		if threads.path != want || made == "thread_3" {
			t.Errorf("the new thread is %s, and %s reached %s, want %s", made, held, threads.path, want)
		}
	}
}

func TestAReplyToHEADKeepsItsLength(t *testing.T) {
	transport := &alias.Transport{Next: &service{}}
	learn(t, transport, "/threads", `{"id":"thread_1"}`, `{"id":"thread_2"}`)
	req := post(t, "/notes.txt")
	req.Method = http.MethodHead
	if header, _ := send(t, transport, req); header.Get("Content-Length") != "8" {
		t.Errorf("its header is %v", header)
	}
}

func TestAtLivePath(t *testing.T) {
	var transport alias.Transport
	learn(t, &transport, "/orders", `{"id":17}`, `{"id":18}`)
	learn(t, &transport, "/orders/17/lines", `{"id":1}`, `{"id":5}`)
	learn(t, &transport, "/v1//carts/", `{"cart":{"id":3}}`, `{"cart":{"id":4}}`)
	redirect := func(to string) exchange.Response { return exchange.Response{Header: http.Header{"Location": {to}}} }
	transport.Learn(post(t, "/notes"), redirect("/notes/7"), redirect("http://shop.test/notes/8"))
	for recorded, want := range map[string]string{
		"/orders/17": "/orders/18", "/orders/17/lines/1/note": "/orders/18/lines/5/note", "/orders/170": "/orders/170", "/users/17": "/users/17", "": "",
		"/v1//carts/3/": "/v1//carts/4/", "/notes/7": "/notes/8",
	} {
		if got := transport.AtLivePath(post(t, recorded)).URL.Path; got != want {
			t.Errorf("%q goes to %q, want %q", recorded, got, want)
		}
	}
	elsewhere := post(t, "/orders/17")
	elsewhere.URL.Host = "bank.test"
	if got := transport.AtLivePath(elsewhere).URL.Path; got != "/orders/17" {
		t.Errorf("another host's order goes to %q", got)
	}
}
