package session

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// outbound returns a copy of req that is fit to send upstream.
func (s *Session) outbound(ctx context.Context, req *http.Request) *http.Request {
	out := req.Clone(ctx)
	if out.Header == nil {
		out.Header = http.Header{}
	}
	out.Header.Del(exchange.ScopeHeader)
	out.Header.Del(exchange.RoundHeader)
	// Some model servers close a connection that they promised to keep. An empty
	// entry here is never sent, but lets net/http try a fresh connection when a kept
	// one proves dead. Other calls may have effects, so they are never sent twice.
	if _, set := out.Header["Idempotency-Key"]; !set && s.isModelCall(req.URL) {
		out.Header["Idempotency-Key"] = nil
	}
	return out
}

// refusal returns an error reply in a shape that the providers' SDKs all print,
// and that none of them retries.
func refusal(req *http.Request, status int, message string) *http.Response {
	res := failure(req, status, message)
	res.Header.Set("X-Should-Retry", "false")
	return res
}

// failure is like [refusal], but leaves retrying to the client.
func failure(req *http.Request, status int, message string) *http.Response {
	if exchange.IsGRPC(req) {
		return duplex.CallFailure(req, status, message)
	}
	var body any = map[string]any{
		"type": "error", "message": message,
		"error": map[string]any{"type": "invalid_request_error", "message": message, "code": status, "status": "FAILED_PRECONDITION", "param": nil},
	}
	if path := req.URL.Path; path == "/api/chat" || path == "/api/generate" || strings.HasPrefix(path, "/api/embed") {
		body = map[string]any{"error": message} // Ollama's own API
	}
	return exchange.Reply(req, status, http.Header{"Content-Type": {"application/json"}}, jsonval.Compact(body))
}

// isModelCall reports whether a URL is that of a known provider's model. Any service may
// have a path that looks like one, such as /surveys/7/responses.
func (s *Session) isModelCall(u *url.URL) bool {
	if !provider.Generates(u.Path) || strings.HasSuffix(u.Path, "/invoke") {
		return false
	}
	_, isKnown := provider.AtHost(u.Hostname())
	return isKnown || slices.ContainsFunc(s.modelBases(), func(base string) bool { return strings.HasPrefix(withPort(u)+u.Path, base) })
}

func (s *Session) findModelBases() (bases []string) {
	env := s.opts.Env.With(environ.From(s.opts.Routes))
	for _, p := range provider.All() {
		addresses := []string{p.BaseURL}
		for _, name := range p.BaseVars {
			addresses = append(addresses, p.Base(env.Get(name)))
		}
		for _, address := range addresses {
			if u, err := url.Parse(address); err == nil && u.Host != "" {
				bases = append(bases, withPort(u)+"/"+strings.Trim(u.Path, "/"))
			}
		}
	}
	return bases
}
