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

// answerPinned serves a call's recording, or records one if it has none.
func (t *Transport) answerPinned(c *call) (*http.Response, error) {
	s := t.session
	if err := t.prepare(c); err != nil {
		return t.record(c) // which reports what keeps it from being saved
	}
	hit, err := s.pins.player.Next(c.scope, c.prepared)
	if err != nil {
		return t.record(c)
	}
	c.pinned = true
	s.pins.notice(c.scope.Name)()
	if c.opening == nil && !s.asksAModel(c) {
		if err := t.repeatEffect(c, hit.Response); err != nil {
			return nil, err
		}
	}
	return t.serve(c, hit)
}

// repeatEffect sends a pinned write to the service, since live tests need what it makes or resets.
func (t *Transport) repeatEffect(c *call, recorded exchange.Response) error {
	s := t.session
	call := s.noteIssuer(c, recorded)
	if c.isRead() {
		return nil
	}
	if path := s.pins.ids.LivePath(c.req.URL.Path); path != c.req.URL.Path {
		call.req.URL.Path, call.req.URL.RawPath = path, ""
	}
	live, err := t.reissue(call)
	switch {
	case err != nil:
		return err
	case live.Succeeded():
		s.pins.ids.Learn(c.req.URL.Path, recorded.Body, live.Body)
	case recorded.Succeeded():
		s.Warn("the set-up's %s now has the status %d, though the program is given its recorded reply", s.describe(c.req), live.Status)
	}
	return nil
}
