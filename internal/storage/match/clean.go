package match

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

// A Captured is a live request, read whole.
type Captured struct {
	// Sent is the request as its client sent it, secrets and all.
	Sent exchange.Request

	clean      *exchange.Request
	generation int64 // of the scrubber, when clean was made
}

// Capture reads and closes the body of req, and learns its credentials.
func (p *Policy) Capture(req *http.Request) (c *Captured, err error) {
	p.scrubber.LearnHeader(req.Header)
	c = &Captured{Sent: exchange.Request{Method: cmp.Or(req.Method, http.MethodGet), URL: exchange.FiledURL(req), Header: req.Header.Clone(), Strict: true}}
	c.Sent.Lane = exchange.LaneIn(req.Header.Get(exchange.LaneHeader))
	if req.Body != nil && req.Body != http.NoBody {
		defer req.Body.Close()
		c.Sent.Body, err = httpbody.Read(req.Body, req.ContentLength, p.settings.MaxBody)
	}
	return c, p.explain("the request body", err)
}

// Clean returns [Policy.CleanRequest] of the request. It does the work only once,
// unless p learns another secret.
func (c *Captured) Clean(p *Policy) (exchange.Request, error) {
	if generation := p.scrubber.Generation(); c.clean == nil || c.generation != generation {
		clean, err := p.CleanRequest(c.Sent)
		if err != nil {
			return clean, err
		}
		c.clean, c.generation = &clean, generation
	}
	return *c.clean, nil
}

// Prepare is [Policy.Prepare] for the clean request, made at some time in a run.
//
// Searching a conversation for secrets is slow, and a recording has none. So if isRecorded knows
// the address that the request has as it stands, the search is left to [Request.Searched].
func (c *Captured) Prepare(p *Policy, at time.Time, run exchange.Run, isRecorded func(Address) bool) (*Request, error) {
	if isRecorded == nil || !IsConversation(c.Sent.URL, c.Sent.Body) {
		clean, err := c.Clean(p)
		if err != nil {
			return nil, err
		}
		return p.Prepare(exchange.Exchange{Request: clean, At: at, Run: run}), nil
	}
	unsearched, err := p.cleanRequest(c.Sent, func(_ string, body []byte) []byte { return body })
	if err != nil {
		return nil, err
	}
	r := p.Prepare(exchange.Exchange{Request: unsearched, At: at, Run: run})
	r.unsearched = c
	if isRecorded(r.Address()) {
		return r, nil
	}
	return r.Searched(), nil
}

// Searched returns the request without the secrets that [Captured.Prepare] did not search for. If
// it has none, that is r itself. Call it before giving up on a request, since a recording may
// hold what only this run knows for a secret. Unlike r's other methods, it is for one goroutine.
func (r *Request) Searched() *Request {
	if r.unsearched == nil {
		return r
	}
	clean, _ := r.unsearched.Clean(r.policy) // only decoding can fail, and r has been through it
	if clean.Equal(r.Request) {
		return r
	}
	return r.policy.Prepare(exchange.Exchange{Request: clean, At: r.At, Run: r.Run})
}

// CleanRequest returns r as it is stored and matched: decoded, scrubbed, and without the
// headers that describe the client or the moment.
func (p *Policy) CleanRequest(r exchange.Request) (exchange.Request, error) {
	return p.cleanRequest(r, p.scrubber.Conversation)
}

// cleanRequest gives the body to cleanConversation if the request is to a model.
func (p *Policy) cleanRequest(r exchange.Request, cleanConversation func(contentType string, body []byte) []byte) (exchange.Request, error) {
	header, body, err := httpbody.Decode(r.Header, r.Body, p.settings.MaxBody)
	if err != nil {
		return r, p.explain("the decoded request body", err)
	}
	scrubber, cleanBody := p.scrubber, cleanConversation
	if IsConversation(r.URL, body) {
		header = withoutFreshThread(header)
	} else {
		scrubber = scrubber.ForService()
		cleanBody = scrubber.Body
	}
	r.URL = scrubber.URL(r.URL)
	r.Body = cleanBody(header.Get("Content-Type"), body)
	clean := p.cleanHeaderOf(header)
	r.Header, r.Placeholder = clean.header.Clone(), r.Placeholder || clean.onlyPlaceholders
	if len(r.Caller) == 0 && r.Strict {
		r.Caller = slices.Clone(clean.caller)
	}
	return r, nil
}

// IsConversation reports whether a request is to a model, as opposed to another service.
func IsConversation(address string, body []byte) bool {
	path, _, _ := strings.Cut(address, "?")
	return provider.Generates(path) || strings.Contains(path, "okens") && bytes.Contains(body, []byte(`"role"`)) // count_tokens, countTokens
}

// Clean returns e as it is stored. Cleaning it again changes nothing, unless the
// policy has learnt a credential since.
func (p *Policy) Clean(e exchange.Exchange) (exchange.Exchange, error) {
	return p.CleanCaptured(&Captured{Sent: e.Request}, e)
}

// CleanCaptured is like [Policy.Clean], with c for the request of e.
func (p *Policy) CleanCaptured(c *Captured, e exchange.Exchange) (_ exchange.Exchange, err error) {
	p.scrubber.LearnHeader(c.Sent.Header)
	p.scrubber.LearnHeader(e.Response.Header)
	_, err = p.scrubber.UntilSettled(func() (err error) { // each side may name a secret of the other
		if e.Request, err = c.Clean(p); err != nil {
			return err
		}
		e.Response, err = p.cleanResponse(e.Response)
		return err
	})
	return e, err
}

// CheckReplayable returns an error if cleaning has left a reply that no client could use.
func CheckReplayable(clean exchange.Response) error {
	if !scrub.IsWithheld(clean.Body) {
		return nil
	}
	return errors.New("its reply has compressed data that holds a secret and cannot be written again without it, or is too large to search; " +
		"record with a made-up secret and list that under scrub.keep, or leave the host out with --pass")
}

func (p *Policy) cleanResponse(r exchange.Response) (exchange.Response, error) {
	r.Header, r.Spelling = p.cleanResponseHeader(r.Header, r.Spelling)
	r.Error = p.scrubber.Text(r.Error)
	if len(r.Body) == 0 {
		return r, nil // the headers of a reply to HEAD describe a body that is elsewhere
	}
	header, body, err := httpbody.Decode(r.Header, r.Body, p.settings.MaxBody)
	if errors.Is(err, httpbody.ErrTooLarge) {
		return r, p.TooLarge("the decoded reply")
	}
	clean := p.scrubber.Body(r.ContentType(), body)
	switch {
	case r.Encoded && bytes.Equal(clean, body):
		return r, nil
	case r.Encoded && r.Header.Get("Content-Encoding") == "gzip":
		r.SetBody(httpbody.Gzip(clean))
		return r, nil
	case err != nil && r.End == exchange.Complete && provider.ProgressOf(r.ContentType(), body) != provider.Finished:
		// A client that leaves at a stream's last event cuts off only the coding's trailer.
		r.End, r.Error = exchange.Broken, "decode the body: "+err.Error()
	}
	r.Header, r.Encoded = header, false
	r.SetBody(clean)
	return r, nil
}

// ReplyKey is equal for two clean replies that a client would take for the same: they
// differ at most in dates, request ids, rate limits, timing and credentials.
func ReplyKey(r exchange.Response) Key {
	parts := []string{strconv.Itoa(r.Status), string(r.End)}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if !momentHeaders.has(name) {
			parts = append(parts, name, scrub.Bare(strings.Join(r.Header[name], "\n")))
		}
	}
	for _, cookie := range r.Header["Set-Cookie"] {
		// Later requests are matched by such a cookie, so their files must not change without this one.
		pair, _, _ := strings.Cut(cookie, ";")
		if _, value, _ := strings.Cut(pair, "="); scrub.IsID(value) {
			parts = append(parts, pair)
		}
	}
	if transcript.Is(r.ContentType()) {
		r.Body = transcript.Untimed(r.Body)
	}
	return keyOf(scrub.BareBytes(r.Body), parts...)
}
