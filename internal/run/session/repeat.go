package session

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
)

// ErrNotRepeated marks the error for a request that a repeated run must not send.
var ErrNotRepeated = errors.New("not sent")

// A Repeat holds a [ReplayOrLive] transport to what is safe when an earlier take has done
// the same work. A request that the earlier take made is replayed, a new read or model call
// is sent, and any other new request is refused.
type Repeat struct {
	// Models sends every call for a model's reply, even one that is recorded. In a run with
	// a [Fork], that decides instead.
	Models bool
	// Scopes names the scopes of a step's other attempts, in which the earlier take may have
	// made a request that this one makes in the transport's own.
	Scopes []string
	// Live holds the URLs that any new request may be sent to.
	Live []urlpattern.Pattern
	// LiveTools names the tools that may be run with a new input.
	LiveTools []string
}

// NewRepeat returns a Repeat that allows what the values of --live name: tools, hosts and
// URL patterns.
func NewRepeat(models bool, live []string) *Repeat {
	repeat := &Repeat{Models: models, LiveTools: live}
	for _, text := range live {
		if pattern, err := urlpattern.Parse(text); err == nil { // else it can only name a tool
			repeat.Live = append(repeat.Live, pattern)
		}
	}
	return repeat
}

// repeat answers a call as [Repeat] says. The call has a hit or else a miss.
func (t *Transport) repeat(c *call, hit *player.Hit, miss error) (*http.Response, error) {
	s := t.session
	switch generates := s.asksForReply(c); {
	case s.fork != nil && (generates || s.fork.numberOf(hit) > 0):
		return t.forkCall(c, hit, miss)
	case generates && t.Repeat.Models:
		return t.record(c)
	}
	if hit == nil && c.prepared != nil {
		hit = t.lookElsewhere(c)
	}
	isModel := s.asksAModel(c)
	mayBeSent := isModel || IsRead(c.req.Method) || urlpattern.Any(t.Repeat.Live, c.req.URL)
	switch {
	case hit != nil:
		// If it is safe to send again, it may have to be: a live request may need a token from its reply.
		if !isModel && (mayBeSent || isTokenExchange(c)) {
			s.noteIssuer(c, hit.Response)
		}
		return t.serve(c, hit)
	case c.isForMCPRecording():
		return t.departFromMCP(c, miss)
	case mayBeSent:
		return t.record(c)
	}
	return nil, t.withhold(c, "an earlier take made no such request, and it may have an effect; to send it, pass --live "+c.req.URL.Host)
}

// OtherAttempts returns the transport's scope as it is named in each of the step's other
// attempts, such as "pay.1 » lookup.1" for "pay.2 » lookup.1".
func (t *Transport) OtherAttempts() (scopes []string) {
	if t.Repeat == nil {
		return nil
	}
	own := exchange.TopScope(t.Scope.Name)
	for _, other := range t.Repeat.Scopes {
		if other != own {
			scopes = append(scopes, other+strings.TrimPrefix(t.Scope.Name, own))
		}
	}
	return scopes
}

// lookElsewhere looks for a call's recording in the step's other attempts, and then in the
// first take. It returns nil if there is none.
func (t *Transport) lookElsewhere(c *call) *player.Hit {
	s := t.session
	for _, scope := range t.OtherAttempts() {
		if hit, err := s.player.Next(exchange.Scope{Name: scope, Round: c.scope.Name + c.scope.Round}, c.prepared); err == nil {
			return hit
		}
	}
	if s.fork == nil || s.fork.first == nil {
		return nil
	}
	hit, _ := s.fork.first.Next(c.scope, c.prepared) // a miss leaves it nil
	return hit
}

var loginPath = regexp.MustCompile(`(?i)[/_](access_?)?(tokens?|log_?in|sign_?in|auth|authenticate)/?$`)

// isTokenExchange reports whether a call only trades one credential for another.
func isTokenExchange(c *call) bool {
	return bytes.Contains(c.request.Sent.Body, []byte("grant_type")) || loginPath.MatchString(c.req.URL.Path)
}

// withhold returns the error for a call that is not sent.
func (t *Transport) withhold(c *call, why string) error {
	t.log(c.req, "not repeated")
	return t.session.refuse(t.session.describe(c.req), why)
}

// refuse returns the error for something that is not sent, which makes the take inconclusive.
func (s *Session) refuse(what, why string) error {
	err := fmt.Errorf("%s was %w: %s", what, ErrNotRepeated, why)
	s.count(func(n *Tally) { n.Refused = append(n.Refused, s.Scrubber().Text(err.Error())) })
	return err
}

// saveAsNew has the take hold a reply that did not come from the network, as if it had just
// come. That keeps a repeated take in the order of its own run, with that run's ids.
func (s *Session) saveAsNew(c *call, reply exchange.Response) {
	_ = s.take.AddCaptured(c.scope, c.request, exchange.Exchange{Response: reply, At: s.arrival(), Run: s.run}) // the take reports its errors when it ends
}

// InOrder returns a recorded exchange that is to be copied to the take. In a repeated run it is
// dated now, since a fork numbers the take's model calls by their times.
func (t *Transport) InOrder(e exchange.Exchange) exchange.Exchange {
	if t.Repeat != nil {
		e.At = t.session.arrival()
	}
	return e
}

// WithholdTool returns the error for a tool that a repeated run must not give a new input.
func (t *Transport) WithholdTool(name string) error {
	err := t.session.refuse("the call of the tool "+name, "its input is new, and it may have an effect; to run it, pass --live "+name)
	t.fail(err)
	return err
}
