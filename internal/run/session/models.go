package session

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/storage/transcript"
)

// asksAModel reports whether a call is to a model, for a reply or for embeddings.
func (s *Session) asksAModel(c *call) bool {
	if c.opening != nil {
		return formatOf(c).WithModel
	}
	return s.isModelRequest(c.req.URL, func() []byte {
		clean, _ := c.request.Clean(s.policy) // if it cannot be decoded, its URL decides
		return clean.Body
	})
}

// AskedAModel reports whether a recorded exchange was with a model, as the session judges a live call.
func (s *Session) AskedAModel(e exchange.Exchange) bool {
	if format, isTwoWay := transcript.FormatOf(e.Response.ContentType()); isTwoWay {
		return format.WithModel
	}
	u, err := url.Parse(e.Request.URL)
	return err == nil && s.isModelRequest(u, func() []byte { return e.Request.Body })
}

// isModelRequest calls body only if the URL does not decide.
func (s *Session) isModelRequest(u *url.URL, body func() []byte) bool {
	return provider.Serves(u.Path) && (s.isKnownModelURL(u) || looksLikeModelCall(u, body()))
}

// asksForReply reports whether a call is for a model's reply.
func (s *Session) asksForReply(c *call) bool {
	return provider.Generates(c.req.URL.Path) && s.asksAModel(c)
}

// looksLikeModelCall judges a request whose path is that of a model API. It reports whether the
// host is a provider's or a cloud's, or else whether the body is a model call's, as it is for a
// company's own gateway.
func looksLikeModelCall(u *url.URL, body []byte) bool {
	has := func(name string) bool { return gjson.GetBytes(body, name).Exists() }
	_, isKnown := provider.AtHost(u.Hostname())
	switch {
	case strings.HasPrefix(u.Host, "bedrock-runtime."), strings.Contains(u.Path, "/openai/deployments/"):
		return true
	case isKnown && !strings.HasSuffix(u.Path, "/invoke"): // Bedrock's other services run tools there
		return true
	case has("model"):
		return has("messages") || has("input") || has("prompt")
	}
	return has("contents") || has("messages") && strings.HasSuffix(u.Path, "/chat/completions")
}

// A ModelCall is a recorded request for a model's reply.
type ModelCall struct {
	store.Entry
	// Folder is the name by which [store.Folder.Scopes] knows its scope.
	Folder string
}

// ModelCalls returns a take's model calls, of every scope, in the order they were made. A
// call's number is its place in that list, from 1.
func ModelCalls(take *store.Folder) (calls []ModelCall, _ error) {
	scopes, err := take.Scopes()
	if err != nil {
		return nil, err
	}
	for _, scope := range scopes {
		entries, err := take.Entries(scope)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			u, err := url.Parse(e.Request.URL)
			if err == nil && strings.EqualFold(e.Request.Method, http.MethodPost) && provider.Generates(u.Path) && looksLikeModelCall(u, e.Request.Body) {
				calls = append(calls, ModelCall{e, scope})
			}
		}
	}
	slices.SortStableFunc(calls, func(a, b ModelCall) int { return a.At.Compare(b.At) })
	return calls, nil
}

// isKnownModelURL reports whether a URL asks a known provider's model for a reply. The path is
// not enough, since any service may have one such as /surveys/7/responses.
func (s *Session) isKnownModelURL(u *url.URL) bool {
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
