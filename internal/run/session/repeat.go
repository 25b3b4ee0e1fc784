package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// ErrNotRepeated marks the error for a new request that may have an effect, in a run that
// repeats an earlier one.
var ErrNotRepeated = errors.New("an earlier take made no such request, and it may have an effect")

// A Repeat holds a [ReplayOrLive] transport to what is safe when an earlier take has done
// the same work. A request that the earlier take made is replayed, a new read or model call
// is sent, and any other new request is refused.
type Repeat struct {
	// Models sends every call for a model's reply, even one that is recorded.
	Models bool
	// Scopes holds others than the transport's own in which the earlier take's request may be.
	Scopes []string
	// Live holds the URLs that any new request may be sent to.
	Live []urlpattern.Pattern
}

// repeat answers a call from its hit, which may be nil, or else as [Repeat] says.
func (t *Transport) repeat(c *call, hit *player.Hit) (*http.Response, error) {
	s := t.session
	isModel := s.asksAModel(c)
	if isModel && t.Repeat.Models && provider.Generates(c.req.URL.Path) {
		return t.record(c)
	}
	for _, scope := range t.Repeat.Scopes {
		if hit == nil && c.prepared != nil && scope != c.scope.Name {
			hit, _ = s.player.Next(exchange.Scope{Name: scope, Round: c.scope.Name + c.scope.Round}, c.prepared) // a miss leaves it nil
		}
	}
	switch {
	case hit != nil && !isModel:
		s.noteIssuer(c, hit.Response)
		return t.serve(c, hit)
	case hit != nil:
		return t.serve(c, hit)
	case isModel || IsRead(c.req.Method) || urlpattern.Any(t.Repeat.Live, c.req.URL):
		return t.record(c)
	}
	t.log(c.req, "not repeated")
	return nil, fmt.Errorf("%s was not sent: %w; to send it, pass --live %s", s.describe(c.req), ErrNotRepeated, c.req.URL.Host)
}

// asksAModel reports whether a call is to a known provider's model, or has both the path and
// the body of a model call, as one to a company's gateway has.
func (s *Session) asksAModel(c *call) bool {
	u := c.req.URL
	if !provider.Serves(u.Path) {
		return false
	}
	if s.isModelCall(u) || strings.HasPrefix(u.Host, "bedrock-runtime.") || strings.Contains(u.Path, "/openai/deployments/") {
		return true
	}
	var body struct {
		Model                             string
		Messages, Input, Prompt, Contents json.RawMessage
	}
	return json.Unmarshal(c.request.Sent.Body, &body) == nil &&
		(body.Contents != nil || body.Model != "" && len(body.Messages)+len(body.Input)+len(body.Prompt) > 0)
}
