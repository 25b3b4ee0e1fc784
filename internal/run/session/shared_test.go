package session_test

import (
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
	const model, shop = "https://api.openai.com/v1/chat/completions", "https://shop.test/orders"
	for name, c := range map[string]struct {
		url      string
		statuses []int
		rounds   string // a letter for the round of each request
		want     []string
	}{
		"one after the other":     {model, nil, "aabb", []string{"1", "2", "1", "2"}},
		"each ahead in turn":      {model, nil, "abba", []string{"1", "1", "2", "2"}},
		"but not a rate limit":    {model, []int{429}, "aab", []string{"1", "2", "2"}},
		"and a refusal":           {model, []int{401}, "aabb", []string{"1", "2", "1", "2"}},
		"but not other services'": {shop, nil, "ab", []string{"1", "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := session.Open(session.Options{Record: t.TempDir(), Upstream: &countingService{statuses: c.statuses}})
			testkit.Check(t, err)
			whole := s.Transport(session.Live, "")
			whole.SharedReplies = &session.SharedReplies{}
			var got []string
			for _, round := range c.rounds {
				req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.url, strings.NewReader(`{"model":"m","messages":[]}`))
				testkit.Check(t, err)
				res, err := whole.For(exchange.Scope{Name: "set-up", Round: string(round)}).Send(req)
				testkit.Check(t, err)
				body, err := io.ReadAll(res.Body)
				testkit.Check(t, err)
				testkit.Check(t, res.Body.Close())
				got = append(got, string(body))
			}
			_, err = s.Close(true)
			testkit.Check(t, err)
			if !slices.Equal(got, c.want) {
				t.Errorf("got the replies %q, want %q", got, c.want)
			}
		})
	}
}
