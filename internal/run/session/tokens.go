package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

// An issuer is a replayed call whose reply had stand-ins for tokens. It is made for real
// only if a live request needs one of them.
type issuer struct {
	req      *http.Request
	body     []byte
	recorded string // its reply, as [tokenText] gives it

	redo  sync.Once
	fresh string
	err   error
}

// tokenText returns the parts of a clean reply in which a service gives out tokens.
func tokenText(r exchange.Response) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			fmt.Fprintf(&text, "%s: %s\n", name, value)
		}
	}
	return text.String() + string(r.Body)
}

func (s *Session) noteIssuer(c *call, reply exchange.Response) {
	text := tokenText(reply)
	spans := scrub.FindStandIns(text)
	if len(spans) == 0 {
		return
	}
	call := &issuer{req: c.req.Clone(context.WithoutCancel(c.req.Context())), body: c.request.Sent.Body, recorded: text}
	sent := fmt.Sprint(c.req.URL, c.req.Header, string(call.body))
	s.topUpMu.Lock()
	defer s.topUpMu.Unlock()
	if s.issuers == nil {
		s.issuers = map[string]*issuer{}
	}
	for _, span := range spans {
		// A reply that only repeats a token did not issue it.
		if standIn := text[span.Start:span.End]; span.Variable() == "" && !strings.Contains(sent, standIn) {
			s.issuers[standIn] = call
		}
	}
}

// withRealTokens returns a live request and its body with a real token for each stand-in
// that it got from a replayed reply. Those that it cannot replace, it leaves.
func (t *Transport) withRealTokens(req *http.Request, body []byte) (_ *http.Request, _ []byte, err error) {
	// What a model reads of a token does not matter, and a signature cannot be made again.
	inBody := scrub.HoldsStandIn(body) && !match.IsConversation(req.URL.String(), body)
	if t.Source != ReplayOrLive || !scrub.StandsIn(req) && !inBody || strings.HasPrefix(req.Header.Get("Authorization"), "AWS4-") {
		return req, body, nil
	}
	replace := func(text string, escape func(string) string) string {
		return scrub.ReplaceStandIns(text, func(standIn string) string {
			token, tokenErr := t.realToken(standIn)
			err = cmp.Or(err, tokenErr)
			return escape(cmp.Or(token, standIn))
		})
	}
	asIs := func(token string) string { return token }
	req = req.Clone(req.Context())
	req.URL.Path, req.URL.RawPath, req.URL.RawQuery = replace(req.URL.Path, asIs), replace(req.URL.RawPath, url.PathEscape), replace(req.URL.RawQuery, url.QueryEscape)
	for _, values := range req.Header {
		for i := range values {
			values[i] = replace(values[i], asIs)
		}
	}
	if inBody && httpbody.IsForm(req.Header.Get("Content-Type")) {
		body = []byte(replace(string(body), url.QueryEscape))
	} else if inBody {
		body = []byte(replace(string(body), asIs))
	}
	return req, body, err
}

// realToken repeats the call that issued a stand-in, and returns the token that now stands
// in its place. It returns "" if there is none.
func (t *Transport) realToken(standIn string) (string, error) {
	s := t.session
	s.topUpMu.Lock()
	call := s.issuers[standIn]
	s.topUpMu.Unlock()
	if call == nil {
		return "", nil
	}
	call.redo.Do(func() { call.fresh, call.err = t.reissue(call) })

	// The token is the one with the same text before it, such as `"access_token":"`.
	label := func(text string, at int) string { return strings.Join(strings.Fields(text[max(0, at-14):at]), "") }
	isSameLabel := func(a, b string) bool { return strings.HasSuffix(a, b) || strings.HasSuffix(b, a) }
	at := strings.Index(call.recorded, standIn)
	want, skip := label(call.recorded, at), 0
	for _, span := range scrub.FindStandIns(call.recorded[:at]) {
		if isSameLabel(label(call.recorded, span.Start), want) {
			skip++
		}
	}
	fresh := slices.DeleteFunc(scrub.FindStandIns(call.fresh), func(span scrub.Span) bool { return !isSameLabel(label(call.fresh, span.Start), want) })
	if skip < len(fresh) {
		token, _ := s.Scrubber().Reveal(call.fresh[fresh[skip].Start:fresh[skip].End])
		return token, nil
	}
	// A token of no known shape is not scrubbed until it is used.
	before := call.recorded[max(0, at-14):at]
	if _, rest, ok := strings.Cut(call.fresh, before); ok && before != "" {
		return rest[:scrub.TokenLength([]byte(rest))], nil
	}
	return "", call.err
}

// reissue makes a replayed call for real, and returns the [tokenText] of its reply.
func (t *Transport) reissue(call *issuer) (string, error) {
	s := t.session
	req, body, err := t.withRealTokens(call.req, call.body)
	if err != nil {
		return "", err
	}
	res, err := t.forward(withBody(req.Clone(req.Context()), body))
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	delete(res.Header, exchange.SpellingHeader)
	reply, err := httpbody.Read(res.Body, res.ContentLength, s.policy.MaxBody())
	if err != nil {
		return "", err
	}
	e, err := s.policy.Clean(exchange.Exchange{Response: exchange.Response{Status: res.StatusCode, Header: res.Header, Body: reply}})
	return tokenText(e.Response), err
}
