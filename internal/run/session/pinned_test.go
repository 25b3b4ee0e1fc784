package session_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

// A pinnedRun records a set-up and one test, against a service that says what it is told to.
type pinnedRun struct {
	t           *testing.T
	session     *session.Session
	setUp, test *session.Transport

	reply string          // the service's next one; with none, the connection fails
	got   []*http.Request // by the service
}

func startPinned(t *testing.T, dir string) *pinnedRun {
	t.Helper()
	r := &pinnedRun{t: t}
	policy, err := match.NewPolicy(match.Settings{Rules: match.Rules{Rule: match.Rule{Mask: []string{"uuid"}}}}, nil)
	testkit.Check(t, err)
	s, err := session.Open(session.Options{Record: dir, Upstream: r, Policy: policy})
	testkit.Check(t, err)
	r.session, r.setUp, r.test = s, s.Transport(session.Live, "set-up"), s.Transport(session.Live, "test")
	r.setUp.Pin()
	t.Cleanup(r.end)
	return r
}

func (r *pinnedRun) end() {
	_, err := r.session.Close(true)
	testkit.Check(r.t, err)
}

func (r *pinnedRun) RoundTrip(req *http.Request) (*http.Response, error) {
	r.got = append(r.got, req)
	if r.reply == "" {
		return nil, errors.New("connection reset")
	}
	return exchange.Reply(req, http.StatusOK, http.Header{"Content-Type": {"application/json"}}, []byte(r.reply)), nil
}

// post returns what the program gets if the service would say reply, or "" after an error.
func (r *pinnedRun) post(from *session.Transport, path, reply string, header http.Header) string {
	r.t.Helper()
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, "http://shop.test"+path, nil)
	testkit.Check(r.t, err)
	req.Header, r.reply = header, reply
	res, err := from.Send(req)
	if err != nil {
		return ""
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	testkit.Check(r.t, err)
	return string(body)
}

func (r *pinnedRun) last() *http.Request { return r.got[len(r.got)-1] }

// pinnedAfter records one write of a set-up, and starts the next run.
func pinnedAfter(t *testing.T, path, reply string) *pinnedRun {
	t.Helper()
	dir := t.TempDir()
	first := startPinned(t, dir)
	first.post(first.setUp, path, reply, nil)
	first.end()
	return startPinned(t, dir)
}

func TestAPinnedWriteThatIsTriedAgainGetsItsRecordedReply(t *testing.T) {
	r := pinnedAfter(t, "/threads", `{"id":"thread_0001"}`)
	r.post(r.setUp, "/threads", "", nil)
	testkit.Holds(t, r.post(r.setUp, "/threads", `{"id":"thread_0002"}`, nil), "thread_0001")
}

func TestANewWriteOfPinnedSetUpReachesTheLiveThing(t *testing.T) {
	r := pinnedAfter(t, "/orders", `{"id":17}`)
	r.post(r.setUp, "/orders", `{"id":18}`, nil)
	r.post(r.setUp, "/orders/17/cancel", "{}", nil)
	testkit.Holds(t, r.last().URL.Path, "/orders/18/cancel")
}

func TestANameThatPinnedSetUpDrawsIsNotSwapped(t *testing.T) {
	const old, fresh = "3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a2c94", "9c7d1a60-52eb-4f38-8a27-e64b3c90d1f5"
	r := pinnedAfter(t, "/buckets/"+old, `{"name":"`+old+`"}`)
	testkit.Holds(t, r.post(r.setUp, "/buckets/"+fresh, `{"name":"`+fresh+`"}`, nil), fresh)
	testkit.Holds(t, r.post(r.test, "/list", `["`+fresh+`"]`, nil), fresh)
}

func TestAPinnedTokenIsSwappedInAnyHeader(t *testing.T) {
	const old, fresh = "9fKq2LmZx81Vb0RtAa7Hq2", "Zt41Wc8PnB3xKe6YdU0sMg"
	r := pinnedAfter(t, "/login", `{"token":"`+old+`"}`)
	held := strings.Split(r.post(r.setUp, "/login", `{"token":"`+fresh+`"}`, nil), `"`)[3]

	r.post(r.test, "/plain", "{}", http.Header{"X-Ticket": {held}})
	testkit.Holds(t, r.last().Header.Get("X-Ticket"), fresh)

	basic := &http.Request{Header: http.Header{}}
	basic.SetBasicAuth("api", held)
	r.post(r.test, "/basic", "{}", basic.Header)
	_, password, _ := r.last().BasicAuth()
	testkit.Holds(t, password, fresh)
}
