// Package match decides which requests are the same, and what form of an exchange
// is stored.
package match

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
)

// DefaultMaxBody is the size limit of a body, unless [Settings] change it.
const DefaultMaxBody = 64 << 20

// ErrTooLarge marks the error for a body past the limit.
var ErrTooLarge = errors.New("larger than the limit")

// Settings adjust matching and storing. The zero value is strict and safe.
type Settings struct {
	Rules Rules
	// ScrubFields names more fields whose values are secrets.
	ScrubFields []string
	// KeepHeaders names more headers to store. A credential header is stored with
	// a marker for its value.
	KeepHeaders []string
	// MaxBody is the size limit of a body in bytes, before and after decoding.
	MaxBody int64
}

// A Policy applies [Settings], and remembers the credentials that it has seen.
// It is safe for concurrent use.
type Policy struct {
	settings Settings
	rules    rules
	scrubber *scrub.Scrubber
	kept     map[string]bool
}

// keptHeaders are the headers that clients act on.
var keptHeaders = []string{
	"Content-Type", "Content-Encoding", "Content-Disposition", "Content-Language", "Content-Range", "Content-Location",
	"Accept-Ranges", "Range", "Etag", "Allow", "Www-Authenticate", "Location", "Operation-Location",
	"Link", "X-Next-Page", "X-Next-Cursor", "X-Page", "X-Per-Page", "X-Total", "X-Total-Count", "X-Total-Pages",
	"Retry-After", "Retry-After-Ms", "X-Should-Retry", "Openai-Poll-After-Ms",
	"X-Goog-Upload-Url", "X-Goog-Upload-Status", "X-Goog-Upload-Control-Url", "X-Goog-Upload-Chunk-Granularity",
	"X-Goog-Upload-Size-Received", "Upload-Offset", "Upload-Length", "Tus-Resumable",
	"Mcp-Session-Id", "Mcp-Protocol-Version",
	"X-Amzn-Errortype", "X-Amzn-Bedrock-Content-Type", "X-Amzn-Bedrock-Input-Token-Count", "X-Amzn-Bedrock-Output-Token-Count",
	"Access-Control-Allow-Origin", "Access-Control-Allow-Headers", "Access-Control-Allow-Methods", "Access-Control-Allow-Credentials",
}

// NewPolicy checks settings and returns their policy. It treats the values of
// the credential-named variables in environ as secrets.
func NewPolicy(settings Settings, environ []string) (*Policy, error) {
	rules, err := compile(settings.Rules)
	if err != nil {
		return nil, err
	}
	settings.MaxBody = cmp.Or(settings.MaxBody, DefaultMaxBody)
	p := &Policy{settings: settings, rules: rules, scrubber: scrub.New(settings.ScrubFields, environ), kept: map[string]bool{}}
	for _, name := range slices.Concat(keptHeaders, settings.KeepHeaders, settings.Rules.Headers) {
		p.kept[http.CanonicalHeaderKey(name)] = true
	}
	return p, nil
}

// Scrubber returns the policy's scrubber, so that a run's other files and its
// logs lose the same secrets as its cassettes.
func (p *Policy) Scrubber() *scrub.Scrubber { return p.scrubber }

// MaxBody returns the size limit of a body.
func (p *Policy) MaxBody() int64 { return p.settings.MaxBody }

// TooLarge returns the error for a body past the limit, which what names.
func (p *Policy) TooLarge(what string) error {
	return fmt.Errorf("%s is %w of %s; raise max_body in retake.yaml, or leave its host out with --pass",
		what, ErrTooLarge, humanize.IBytes(uint64(p.settings.MaxBody)))
}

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
	c = &Captured{Sent: exchange.Request{Method: cmp.Or(req.Method, http.MethodGet), URL: exchange.FiledURL(req), Header: req.Header.Clone()}}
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

// WithMasks returns a policy with more masks, which knows the same secrets.
func (p Policy) WithMasks(masks ...string) (_ *Policy, err error) {
	p.settings.Rules.Mask = slices.Concat(p.settings.Rules.Mask, masks)
	p.rules, err = compile(p.settings.Rules)
	return &p, err
}

func (p *Policy) explain(what string, err error) error {
	switch {
	case errors.Is(err, httpbody.ErrTooLarge):
		return p.TooLarge(what)
	case err != nil:
		return fmt.Errorf("read %s: %w", what, err)
	}
	return nil
}

// CleanRequest returns r as it is stored and matched: decoded, scrubbed, and
// with only the kept headers.
func (p *Policy) CleanRequest(r exchange.Request) (exchange.Request, error) {
	header, body, err := httpbody.Decode(r.Header, r.Body, p.settings.MaxBody)
	if err != nil {
		return r, p.explain("the decoded request body", err)
	}
	r.URL = p.scrubber.URL(r.URL)
	r.Body = p.scrubber.Body(header.Get("Content-Type"), body)
	r.Header, r.Omitted = p.cleanHeader(header, r.Omitted)
	return r, nil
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
	if e.Request, err = c.Clean(p); err != nil {
		return e, err
	}
	r := &e.Response
	sent, length := len(r.Body), r.Header.Get("Content-Length")
	header, body, err := httpbody.Decode(r.Header, r.Body, p.settings.MaxBody)
	switch {
	case errors.Is(err, httpbody.ErrTooLarge):
		return e, p.TooLarge("the decoded reply")
	case err != nil && r.End == exchange.Complete && provider.ProgressOf(header.Get("Content-Type"), body) != provider.Finished:
		// A client that leaves at a stream's last event cuts off only the coding's trailer.
		r.End, r.Error = exchange.Broken, "decode the body: "+err.Error()
	}
	r.Body = p.scrubber.Body(header.Get("Content-Type"), body)
	r.Header, r.Omitted = p.cleanHeader(header, r.Omitted)
	if e.Request.Method == http.MethodHead && length != "" {
		r.Header.Set("Content-Length", length) // here it is the answer, not a property of the body
	}
	r.Error = p.scrubber.Text(r.Error)
	if len(r.Body) != sent && sent > 0 {
		r.Chunks = slices.Clone(r.Chunks)
		for i, c := range r.Chunks {
			r.Chunks[i].End = int(int64(c.End) * int64(len(r.Body)) / int64(sent))
		}
	}
	return e, nil
}

func (p *Policy) cleanHeader(header http.Header, omitted []string) (http.Header, []string) {
	kept := make(http.Header, 2)
	omitted = slices.Clone(omitted)
	for name, values := range header {
		switch name = http.CanonicalHeaderKey(name); {
		case p.kept[name]:
			for _, value := range values {
				kept[name] = append(kept[name], p.cleanValue(name, value))
			}
		case name != "Content-Length" && name != exchange.ScopeHeader && name != exchange.RoundHeader:
			omitted = append(omitted, name)
		}
	}
	slices.Sort(omitted)
	return kept, slices.Compact(omitted)
}

func (p *Policy) cleanValue(name, value string) string {
	switch {
	case strings.HasSuffix(name, "Cookie") || !slices.Contains(keptHeaders, name) && scrub.IsCredentialName(name):
		return scrub.Marker
	case strings.HasSuffix(name, "Location") || strings.HasSuffix(name, "-Url"):
		return p.scrubber.URL(value)
	case name == "Link":
		links := strings.Split(value, ">")
		for i, link := range links {
			before, address, isLink := strings.Cut(link, "<")
			if isLink {
				links[i] = before + "<" + p.scrubber.URL(address)
			}
		}
		value = strings.Join(links, ">")
	}
	return p.scrubber.Text(value)
}
