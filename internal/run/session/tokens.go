package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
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
	number   int    // among the run's requests

	redo  sync.Once
	fresh exchange.Response // the real reply, clean
	err   error
}

// issuers holds a run's issuers, by the stand-in of each token that they gave. The zero value is ready.
type issuers struct {
	mu        sync.Mutex
	byStandIn map[string]*issuer
}

// add makes a call the issuer of a stand-in, unless an earlier one is. In older files all tokens
// have the same stand-in, so there the latest call is the likeliest.
func (is *issuers) add(standIn string, call *issuer) {
	is.mu.Lock()
	defer is.mu.Unlock()
	if is.byStandIn == nil {
		is.byStandIn = map[string]*issuer{}
	}
	if is.byStandIn[standIn] == nil || standIn == scrub.Marker {
		is.byStandIn[standIn] = call
	}
}

// of returns the issuer of a stand-in, or nil.
func (is *issuers) of(standIn string) *issuer {
	is.mu.Lock()
	defer is.mu.Unlock()
	return is.byStandIn[standIn]
}

func (is *issuers) isEmpty() bool {
	is.mu.Lock()
	defer is.mu.Unlock()
	return len(is.byStandIn) == 0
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

// noteIssuer makes a replayed call the issuer of the tokens in its reply, if any, and returns it.
func (s *Session) noteIssuer(c *call, reply exchange.Response) *issuer {
	text := tokenText(reply)
	spans := scrub.FindStandIns(text)
	call := &issuer{req: c.req.Clone(context.WithoutCancel(c.req.Context())), body: c.request.Sent.Body, recorded: text, number: c.number}
	if len(spans) == 0 {
		return call
	}
	sent := fmt.Sprint(c.req.URL, c.req.Header, string(call.body))
	for _, span := range spans {
		standIn := text[span.Start:span.End]
		// A reply that only repeats a variable's value, or a token of its request, did not issue it.
		if span.Variable() == "" && !strings.Contains(sent, standIn) {
			s.issuers.add(standIn, call)
		}
	}
	return call
}

// withRealTokens returns a live request and its body with a real token for each stand-in
// that it got from a replayed reply. Those that it cannot replace, it leaves.
func (t *Transport) withRealTokens(req *http.Request, body []byte) (*http.Request, []byte, error) {
	return t.withTokensBefore(math.MaxInt, req, body)
}

// withTokensBefore asks only the issuers before a request's number, so that no two of them
// can wait for each other.
func (t *Transport) withTokensBefore(number int, req *http.Request, body []byte) (_ *http.Request, _ []byte, err error) {
	if t.session.issuers.isEmpty() {
		return req, body, nil
	}
	// What a model reads of a token does not matter, and a signature cannot be made again.
	inBody := scrub.HoldsStandIn(body) && !match.IsConversation(req.URL.String(), body)
	if !scrub.OffersStandIn(req) && !inBody || httpbody.IsSigned(req) {
		return req, body, nil
	}
	replace := func(text string, escape func(string) string) string {
		return scrub.ReplaceStandIns(text, func(standIn string) string {
			token, tokenErr := t.realToken(standIn, number)
			err = cmp.Or(err, tokenErr)
			return escape(cmp.Or(token, standIn))
		})
	}
	asIs := func(token string) string { return token }
	req = req.Clone(req.Context())
	req.URL.Path = replace(req.URL.Path, asIs)
	req.URL.RawPath = replace(req.URL.RawPath, url.PathEscape)
	req.URL.RawQuery = replace(req.URL.RawQuery, url.QueryEscape)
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
func (t *Transport) realToken(standIn string, before int) (string, error) {
	s := t.session
	call := s.issuers.of(standIn)
	if call == nil || call.number >= before {
		return "", nil
	}
	if _, err := t.reissue(call); err != nil {
		return "", err
	}
	return call.freshToken(s.Scrubber(), standIn), nil
}

// freshToken returns what the real reply has where the recorded one has a stand-in, or "".
// That is the token with the same text before it, such as `"access_token":"`.
func (call *issuer) freshToken(scrubber *scrub.Scrubber, standIn string) string {
	at := strings.Index(call.recorded, standIn)
	label, freshText := labelAt(call.recorded, at), tokenText(call.fresh)
	earlier, fresh := standInsAfter(label, call.recorded[:at]), standInsAfter(label, freshText)
	if len(earlier) < len(fresh) {
		token, _ := scrubber.Reveal(fresh[len(earlier)])
		return token
	}
	// A token of no known shape is not scrubbed until it is used.
	if _, rest, ok := strings.Cut(freshText, label); ok && label != "" {
		return rest[:scrub.TokenLength([]byte(rest))]
	}
	return ""
}

// labelAt returns the text that leads up to a token: enough for a name, and too little
// for much of the value before that.
func labelAt(text string, at int) string {
	const length = 14
	return text[max(0, at-length):at]
}

// standInsAfter returns the stand-ins in text that follow a label, whatever the spacing.
func standInsAfter(label, text string) (standIns []string) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	want := squeeze(label)
	for _, span := range scrub.FindStandIns(text) {
		if got := squeeze(labelAt(text, span.Start)); strings.HasSuffix(got, want) || strings.HasSuffix(want, got) {
			standIns = append(standIns, text[span.Start:span.End])
		}
	}
	return standIns
}

// reissue makes a replayed call for real, unless that has been done, and returns its clean reply.
func (t *Transport) reissue(call *issuer) (exchange.Response, error) {
	call.redo.Do(func() { call.fresh, call.err = t.sendAgain(call) })
	return call.fresh, call.err
}

func (t *Transport) sendAgain(call *issuer) (exchange.Response, error) {
	s := t.session
	req, body, err := t.withTokensBefore(call.number, call.req, call.body)
	if err != nil {
		return exchange.Response{}, err
	}
	res, err := t.forward(httpbody.With(req.Clone(req.Context()), body))
	if err != nil {
		return exchange.Response{}, err
	}
	defer res.Body.Close()
	delete(res.Header, exchange.SpellingHeader)
	reply, err := httpbody.Read(res.Body, res.ContentLength, s.policy.MaxBody())
	if err != nil {
		return exchange.Response{}, err
	}
	e, err := s.policy.Clean(exchange.Exchange{Response: exchange.Response{Status: res.StatusCode, Header: res.Header, Body: reply}})
	return e.Response, err
}
