package session_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/testkit"
)

const askModel = "POST https://api.openai.com/v1/responses"

// A countingService answers its nth request with n, and with the nth of its statuses or else 200.
type countingService struct {
	statuses []int
	n        int
}

func (s *countingService) RoundTrip(req *http.Request) (*http.Response, error) {
	status := http.StatusOK
	if s.n < len(s.statuses) {
		status = s.statuses[s.n]
	}
	s.n++
	return exchange.Reply(req, status, http.Header{}, []byte(strconv.Itoa(s.n))), nil
}

func TestRoundsOfSetUpShareAModelsAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		request  string
		statuses []int
		rounds   string // a letter for the round of each request
		want     []string
	}{
		"one after the other":     {askModel, nil, "aabb", []string{"1", "2", "1", "2"}},
		"each ahead in turn":      {askModel, nil, "abba", []string{"1", "1", "2", "2"}},
		"but not a rate limit":    {askModel, []int{429}, "aab", []string{"1", "2", "2"}},
		"and a refusal":           {askModel, []int{401}, "aabb", []string{"1", "2", "1", "2"}},
		"and its deletion":        {"DELETE https://api.openai.com/v1/responses/resp_1", nil, "ab", []string{"1", "1"}},
		"but not other services'": {"POST https://shop.test/orders", nil, "ab", []string{"1", "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			send := sharedSetUp(t, &countingService{statuses: c.statuses})
			var got []string
			for _, round := range c.rounds {
				body, err := io.ReadAll(send(string(round), c.request))
				testkit.Check(t, err)
				got = append(got, string(body))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got the replies %q, want %q", got, c.want)
			}
		})
	}
}

// A streamingService answers with what is written to its pipe.
type streamingService struct{ body io.ReadCloser }

func (s streamingService) RoundTrip(req *http.Request) (*http.Response, error) {
	res := exchange.Reply(req, http.StatusOK, http.Header{}, nil)
	res.Body, res.ContentLength = s.body, -1
	return res, nil
}

func TestASharedStreamReachesEachRoundAsItArrives(t *testing.T) {
	stream, service := io.Pipe()
	send := sharedSetUp(t, streamingService{stream})
	first, second := send("a", askModel), send("b", askModel)
	go func() { _, _ = io.Copy(io.Discard, first) }()

	for _, chunk := range []string{"one", "two"} {
		_, err := io.WriteString(service, chunk)
		testkit.Check(t, err)
		got := make([]byte, len(chunk))
		_, err = io.ReadFull(second, got)
		testkit.Check(t, err)
		testkit.Holds(t, string(got), chunk)
	}
	service.CloseWithError(errors.New("connection reset"))
	if _, err := io.ReadAll(second); err == nil {
		t.Error("a broken stream ended cleanly for the second round")
	}
}

// sharedSetUp starts to record, and returns a function that sends "METHOD URL" in a round.
func sharedSetUp(t *testing.T, service http.RoundTripper) func(round, request string) io.Reader {
	t.Helper()
	s, err := session.Open(session.Options{Record: t.TempDir(), Upstream: service})
	testkit.Check(t, err)
	t.Cleanup(func() {
		_, err := s.Close(true)
		testkit.Check(t, err)
	})
	whole := s.Transport(session.Live, "")
	whole.SharedReplies = &session.SharedReplies{}
	return func(round, request string) io.Reader {
		method, url, _ := strings.Cut(request, " ")
		req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(`{"model":"m","input":"Hi"}`))
		testkit.Check(t, err)
		res, err := whole.For(exchange.Scope{Name: "set-up", Round: round}).Send(req)
		testkit.Check(t, err)
		t.Cleanup(func() { testkit.Check(t, res.Body.Close()) })
		return res.Body
	}
}
