package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// A request is an http step with its fields resolved.
type request struct {
	method, url string
	headers     map[string]string
	body        any
}

// httpWork is the work of http. Its fixtures name the variables in its URL and
// headers, and hold some of their values apart, so replay needs none of them.
func (s *step) httpWork() (*work, error) {
	r := s.run
	named, err := s.resolveRequest(expr.AllAsSymbols, expr.UnsetAsSymbols)
	if err != nil {
		return nil, err
	}
	headers := map[string]any{}
	for name, value := range named.headers {
		headers[name] = value
		if isCredentialHeader(r.session.Scrubber(), name, value) && !expr.HasSymbol(value) {
			r.session.Scrubber().LearnHeader(http.Header{name: {value}})
			headers[name] = scrub.Marker
		}
	}
	input := map[string]any{
		"method": named.method, "url": r.session.Scrubber().URL(named.url), "headers": headers,
		"body": scrubBody(r.session.Scrubber(), named), "schema": s.task.HTTP.Schema.Value(),
	}
	if values := s.addressVariables(named); len(values) > 0 {
		input["env"] = values
	}
	return &work{
		Work: attempt.Work{Reach: attempt.ToPlatform, Fake: s.fakeFromSchema, Input: input},
		do: func(ctx context.Context, a *stepAttempt) (any, error) {
			resolved, err := s.resolveRequest(expr.NoSymbols, expr.NoSymbols)
			if err != nil {
				return nil, expressionFailure(err)
			}
			if err := a.checkSecrets([]any{resolved.url, resolved.headers, resolved.body}); err != nil {
				return nil, err
			}
			return a.send(ctx, resolved)
		},
	}, nil
}

func isCredentialHeader(scrubber *scrub.Scrubber, name, value string) bool {
	return scrubber.IsCredentialHeader(name, value) || strings.EqualFold(name, "Cookie")
}

// scrubBody scrubs a body that is written as text by its type, such as a form.
func scrubBody(scrubber *scrub.Scrubber, r request) any {
	if text, ok := r.body.(string); ok {
		return string(scrubber.ForService().Body(r.header().Get("Content-Type"), []byte(text)))
	}
	return r.body
}

// resolveRequest resolves the step's fields, with one kind of symbols in its URL and
// headers and another in its body.
func (s *step) resolveRequest(inAddress, inBody expr.Symbols) (r request, err error) {
	verb := s.task.HTTP
	scope, scopeErr := s.scope(inAddress)
	bodyScope, bodyScopeErr := s.scope(inBody)
	if err := cmp.Or(scopeErr, bodyScopeErr); err != nil {
		return r, err
	}
	var errs [4]error
	r.method, errs[0] = verb.Method.Text(scope)
	r.url, errs[1] = verb.URL.URL(scope)
	r.headers, errs[2] = expr.Each(verb.Headers, func(t *expr.Template) (string, error) { return t.Text(scope) })
	r.body, errs[3] = verb.Body.Eval(bodyScope)
	usual := http.MethodGet
	if verb.Body != nil {
		usual = http.MethodPost
	}
	r.method = cmp.Or(strings.ToUpper(r.method), usual)
	return r, cmp.Or(errs[:]...)
}

func (r request) header() http.Header {
	header := http.Header{}
	for name, value := range r.headers {
		header.Set(name, value)
	}
	return header
}

// encode returns the request's body: text as it is, an object as a form if the
// header says so, and anything else as JSON.
func (r request) encode(header http.Header) []byte {
	contentType, body := "application/json", jsonval.Compact(r.body)
	switch v := r.body.(type) {
	case nil:
		return nil
	case string:
		contentType, body = "text/plain; charset=utf-8", []byte(v)
	case map[string]any:
		if httpbody.IsForm(header.Get("Content-Type")) {
			form := url.Values{}
			for name, value := range v {
				form.Set(name, jsonval.Text(value))
			}
			body = []byte(form.Encode())
		}
	}
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), contentType))
	return body
}

// send makes the request, and returns the body of its reply.
func (a *stepAttempt) send(ctx context.Context, r request) (any, error) {
	scrubber, header := a.run.session.Scrubber(), r.header()
	what := r.method + " " + scrubber.URL(r.url)
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.encode(header)))
	if err != nil || req.URL.Host == "" {
		return nil, ledger.Errorf(ledger.ExpressionError, "%s is no valid request; the URL must start with https:// or http://", what)
	}
	for name, value := range r.headers {
		if strings.ContainsAny(value, "\r\n\x00") {
			return nil, ledger.Errorf(ledger.ExpressionError, "the header %s would hold a line break; put that value in the body", name)
		}
	}
	req.Header = header
	client := &http.Client{Transport: a.transport, CheckRedirect: checkRedirect}
	if !session.IsRead(r.method) {
		a.reportInFlight("")
	}
	res, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok { // which would print the URL unscrubbed
		return nil, ledger.Errorf(ledger.NetworkError, "%s: %v", what, failed.Err)
	}
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	body, err := httpbody.Read(res.Body, -1, MaxOutput)
	if err == nil {
		_, body, err = httpbody.Decode(res.Header, body, MaxOutput)
	}
	if err != nil {
		return nil, err
	}
	output := decodeReply(res.Header.Get("Content-Type"), body, a.task.HTTP.Schema != nil)
	if res.StatusCode >= http.StatusMultipleChoices {
		failure := ledger.Errorf(ledger.HTTPError, "%s answered %d: %s", what, res.StatusCode, plain.Line(string(scrubber.Body(res.Header.Get("Content-Type"), body)), 300))
		failure.Status = res.StatusCode
		return output, failure
	}
	return output, nil
}

// checkRedirect keeps a step's headers, which may hold keys, from any host but its own.
func checkRedirect(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer")
	if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		next.Header = http.Header{"Content-Type": next.Header["Content-Type"]}
	}
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	return nil
}

// decodeReply returns a body as JSON if it is meant as that, and otherwise as text.
func decodeReply(contentType string, body []byte, wantJSON bool) any {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	if wantJSON || strings.Contains(contentType, "json") {
		if v, err := jsonval.Parse(bytes.TrimPrefix(body, []byte("\ufeff"))); err == nil {
			return v
		}
	}
	return strings.ToValidUTF8(string(body), "\ufffd")
}
