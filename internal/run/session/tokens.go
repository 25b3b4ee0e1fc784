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
	"unicode"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/run/alias"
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
	isOpen   bool   // its client did not wait for the end of that
	number   int    // among the run's requests
	// These are set for a call of pinned set-up: its round, and the process that runs that.
	pinnedIn exchange.Scope
	worker   int

	mu    sync.Mutex         // held while it is made for real
	fresh *exchange.Response // the real reply, clean, once there is one
}

func newIssuer(c *call, reply exchange.Response) *issuer {
	return &issuer{
		req: c.req.Clone(context.WithoutCancel(c.req.Context())), body: c.request.Sent.Body,
		recorded: tokenText(reply), isOpen: reply.End == exchange.Open, number: c.number,
	}
}

// issued returns the stand-ins in a call's reply, less those that only repeat a variable's
// value or a token of its request.
func (call *issuer) issued() (standIns []string) {
	spans := scrub.FindStandIns(call.recorded)
	if len(spans) == 0 {
		return nil
	}
	sent := fmt.Sprint(call.req.URL, call.req.Header, string(call.body))
	for _, span := range spans {
		if standIn := call.recorded[span.Start:span.End]; span.Variable() == "" && !strings.Contains(sent, standIn) {
			standIns = append(standIns, standIn)
		}
	}
	return standIns
}

// issuers holds a run's issuers, by each token that they gave. The zero value is ready.
type issuers struct {
	mu      sync.Mutex
	byToken map[heldToken]*issuer
}

// A heldToken is a stand-in in the hands of one worker or, for 0, of any.
type heldToken struct {
	standIn string
	worker  int
}

// add makes a call the issuer of its tokens, unless an earlier one is. The later call wins if
// it is of set-up that runs again, which may have logged out since. It also does in older
// files, where all tokens have the same stand-in.
func (is *issuers) add(call *issuer) {
	standIns := call.issued()
	is.mu.Lock()
	defer is.mu.Unlock()
	if is.byToken == nil {
		is.byToken = map[heldToken]*issuer{}
	}
	for _, standIn := range standIns {
		for _, token := range []heldToken{{standIn, 0}, {standIn, call.worker}} {
			if earlier := is.byToken[token]; earlier == nil || earlier.pinnedIn != call.pinnedIn || standIn == scrub.Marker {
				is.byToken[token] = call
			}
		}
	}
}

// of returns the issuer of a stand-in that a worker holds, or nil.
func (is *issuers) of(standIn string, worker int) *issuer {
	is.mu.Lock()
	defer is.mu.Unlock()
	return cmp.Or(is.byToken[heldToken{standIn, worker}], is.byToken[heldToken{standIn, 0}])
}

func (is *issuers) isEmpty() bool {
	is.mu.Lock()
	defer is.mu.Unlock()
	return len(is.byToken) == 0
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

// noteIssuer makes a replayed call the issuer of the tokens in its reply, if any.
func (s *Session) noteIssuer(c *call, reply exchange.Response) { s.issuers.add(newIssuer(c, reply)) }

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
	inHead := scrub.OffersStandIn(req) || strings.Contains(fmt.Sprint(req.URL, req.Header), scrub.Marker)
	if !inHead && !inBody || httpbody.IsSigned(req) {
		return req, body, nil
	}
	hasReplaced := false
	replace := func(text string, escape func(string) string) string {
		return scrub.ReplaceStandIns(text, func(standIn string) string {
			token, tokenErr := t.realToken(req.Context(), standIn, number)
			err, hasReplaced = cmp.Or(err, tokenErr), hasReplaced || token != ""
			return escape(cmp.Or(token, standIn))
		})
	}
	asIs := func(token string) string { return token }
	out := req.Clone(req.Context())
	out.URL.Path = replace(out.URL.Path, asIs)
	out.URL.RawPath = replace(out.URL.RawPath, url.PathEscape)
	out.URL.RawQuery = replace(out.URL.RawQuery, url.QueryEscape)
	for _, values := range out.Header {
		for i := range values {
			values[i] = replace(values[i], asIs)
		}
	}
	if user, password, ok := out.BasicAuth(); ok && strings.Contains(user+password, scrub.Marker) {
		out.SetBasicAuth(replace(user, asIs), replace(password, asIs))
	}
	if inBody && httpbody.IsForm(req.Header.Get("Content-Type")) {
		body = []byte(replace(string(body), url.QueryEscape))
	} else if inBody {
		body = []byte(replace(string(body), asIs))
	}
	if !hasReplaced {
		return req, body, err
	}
	return out, body, err
}

// realToken repeats the call that issued a stand-in, and returns the token that now stands
// in its place. It returns "" if there is none.
func (t *Transport) realToken(ctx context.Context, standIn string, before int) (string, error) {
	s := t.session
	call := s.issuers.of(standIn, t.Worker)
	if call == nil || call.number >= before {
		return "", nil
	}
	fresh, err := t.reissue(ctx, call)
	if err != nil {
		return "", err
	}
	return tokenInPlaceOf(s.Scrubber(), standIn, call.recorded, tokenText(fresh)), nil
}

// tokenInPlaceOf returns what a fresh reply has where the recorded one has a stand-in, or "".
// That is the token with the same text before it, such as `"access_token":"`.
func tokenInPlaceOf(scrubber *scrub.Scrubber, standIn, recorded, fresh string) string {
	at := strings.Index(recorded, standIn)
	label := labelAt(recorded, at)
	earlier, candidates := standInsAfter(label, recorded[:at]), standInsAfter(label, fresh)
	if len(earlier) < len(candidates) {
		token, _ := scrubber.Reveal(candidates[len(earlier)])
		return token
	}
	// A token of no known shape has not been scrubbed, as nothing has shown it to be one.
	_, rest, found := strings.Cut(fresh, label)
	if !found || !strings.ContainsFunc(label, unicode.IsLetter) {
		return ""
	}
	token := rest[:scrub.TokenLength([]byte(rest))]
	scrubber.LearnHeader(http.Header{"Authorization": {token}}) // a later reply may repeat it
	return token
}

// labelAt returns the text that leads up to a token: the end of its name, and nothing of the
// value before that, which may be another in each reply.
func labelAt(text string, at int) string {
	const length = 14
	label := text[max(0, at-length):at]
	return label[strings.LastIndexAny(label, ",&\n")+1:]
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
// ctx is that of the request that waits for it.
func (t *Transport) reissue(ctx context.Context, call *issuer) (exchange.Response, error) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.fresh == nil {
		fresh, err := t.sendAgain(ctx, call)
		if err != nil {
			return fresh, err
		}
		call.fresh = &fresh
	}
	return *call.fresh, nil
}

func (t *Transport) sendAgain(waiting context.Context, call *issuer) (exchange.Response, error) {
	s := t.session
	ctx, cancel := context.WithCancel(alias.WithLiveReply(call.req.Context()))
	defer cancel()
	defer context.AfterFunc(waiting, cancel)()
	req, body, err := t.withTokensBefore(call.number, call.req.Clone(ctx), call.body)
	if err != nil {
		return exchange.Response{}, err
	}
	res, err := t.forward(httpbody.With(req, body))
	if err != nil {
		return exchange.Response{}, err
	}
	defer res.Body.Close()
	delete(res.Header, exchange.SpellingHeader)
	fresh := exchange.Response{Status: res.StatusCode, Header: res.Header}
	if !call.isOpen { // otherwise it may never end
		fresh.Body, err = httpbody.Read(res.Body, res.ContentLength, s.policy.MaxBody())
		if err != nil {
			return exchange.Response{}, err
		}
	}
	e, err := s.policy.Clean(exchange.Exchange{Response: fresh})
	return e.Response, err
}
