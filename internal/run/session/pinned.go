package session

import (
	"net/http"
	"sync"

	"github.com/retake/retake/internal/run/alias"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// A scope is pinned if it is set-up that tests share, and the run records only some of them.
// The others were recorded with its old replies, so the program is given those again. The
// tests that are recorded then fit the same set-up as the rest.

// pins is the state of a run's pinned scopes.
type pins struct {
	player *player.Player
	ids    alias.Transport

	mu      sync.Mutex
	notices map[string]func() // by scope; each tells the user, once, that its scope is pinned
}

// notice returns the notice of a scope, or of the scope that a step is in. It is nil if that is not pinned.
func (p *pins) notice(scope string) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.notices[exchange.TopScope(scope)]
}

// preparePins is part of opening a run that records.
func (s *Session) preparePins() {
	// At the recorded pace, set-up that polls gives the service as long as it needed then.
	s.pins.player = player.New(s.take.Before(), player.Options{TopUp: true, Speed: 1})
	s.pins.notices = map[string]func(){}
	s.pins.ids.Next, s.opts.Upstream = s.opts.Upstream, &s.pins.ids
}

// Pin makes the transport's scope keep the replies that it has, if the run would record it anew.
func (t *Transport) Pin() {
	s, name := t.session, t.Scope.Name
	if t.Source != Live || t.Repeat != nil || s.take == nil || s.pins.notice(name) != nil {
		return
	}
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	s.pins.notices[name] = sync.OnceFunc(func() {
		if name == "" {
			s.Warn("the requests outside any test keep their replies, since tests are left out; to renew them, record with no filter")
			return
		}
		folder := s.take.Folder()
		s.Warn("the set-up %q keeps its replies, since tests that share it are left out; to renew them, record all of those, or delete %s",
			name, folder.Path(folder.ScopeDir(name)))
	})
}

// isPinned reports whether a call is to get its recorded reply, in a run that records. Other
// sessions than stdio's must be live, since tests will go on with them where the set-up stops.
func (s *Session) isPinned(c *call) bool {
	return s.pins.notice(c.scope.Name) != nil && c.mcp == nil && (c.opening == nil || c.opening.Protocol() == transcript.Stdio)
}

// fromWorker marks a request as that of the transport's worker. Each of a runner's workers
// makes the set-up again, and so has live ids of its own.
func (t *Transport) fromWorker(req *http.Request) *http.Request {
	if t.Worker == 0 || t.Source != Live {
		return req
	}
	return req.WithContext(alias.WithWorker(req.Context(), t.Worker))
}

// answerPinned serves a call's recording, or records one if it has none that tests can depend on.
func (t *Transport) answerPinned(c *call) (*http.Response, error) {
	s := t.session
	if err := t.prepare(c); err != nil {
		return t.record(c) // which reports what keeps it from being saved
	}
	hit, err := s.pins.player.Next(c.scope, c.prepared)
	if err != nil || s.isMishap(c, hit) {
		if !c.isRead() { // a write must not reach what now has the recorded id
			c.req = s.pins.ids.AtLivePath(c.req)
		}
		return t.record(c)
	}
	c.pinned = true
	s.pins.notice(c.scope.Name)()
	if c.opening == nil && !s.asksAModel(c) {
		if err := t.repeatEffect(c, hit); err != nil {
			hit.PutBack() // for the client's next try
			return nil, err
		}
	}
	return t.serve(c, hit)
}

// isMishap reports whether a request has only failures that say nothing about it. A service's
// refusal is none, since the set-up may ask for that.
func (s *Session) isMishap(c *call, hit *player.Hit) bool {
	return hit.OnlyFailures && c.opening == nil && (s.asksAModel(c) || !isRefusal(hit.Response))
}

func isRefusal(r exchange.Response) bool {
	return r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden
}

// repeatEffect sends a pinned write to the service, since live tests need what it makes or resets.
func (t *Transport) repeatEffect(c *call, hit *player.Hit) error {
	s, recorded := t.session, hit.Response
	call := newIssuer(c, recorded)
	call.req, call.pinnedIn, call.worker = s.pins.ids.AtLivePath(call.req), c.scope, t.Worker
	// The set-up tried again after such a failure, and the service must not get both tries.
	wasRetried := !hit.OnlyFailures && recorded.Transient() && (recorded.Status == 0 || recorded.Status >= http.StatusBadRequest)
	if c.isRead() || wasRetried {
		s.issuers.add(call)
		return nil
	}
	live, err := t.reissue(c.req.Context(), call)
	if err != nil {
		return err
	}
	s.issuers.add(call)
	switch {
	case live.Succeeded() && recorded.Succeeded():
		s.pins.ids.Learn(c.req, hit.Reply(), live)
	case recorded.Succeeded():
		s.Warn("the set-up's %s now has the status %d, though the program is given its recorded reply", s.describe(c.req), live.Status)
	}
	return nil
}
