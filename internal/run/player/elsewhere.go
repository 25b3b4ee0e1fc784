package player

import (
	"slices"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// Borrow returns a reply that another test recorded for a request, and that fits accepts, or nil.
// The reply counts as used, but is left for its own test, whose scope does not count as asked for.
func (p *Player) Borrow(scope exchange.Scope, live *match.Request, fits func(*Hit) bool) *Hit {
	for _, other := range p.otherScopes(scope.Name) {
		if !p.folder.HasEndpoint(other, live.URL) {
			continue
		}
		s := &search{Player: p, scope: other, round: p.round(scope), live: live, address: live.Address()}
		s.round.mu.Lock()
		hit := s.next()
		s.round.mu.Unlock()
		if hit != nil && !hit.IsSession() && fits(hit) {
			p.use(hit.Entry)
			return s.ready(hit, false)
		}
	}
	return nil
}

// FindElsewhere notes on a miss which other test has recorded its very request, if any.
// Call it before [Miss.Explain].
func (p *Player) FindElsewhere(m *Miss) {
	if m.live == nil || m.Recorded > 0 || p.folder.IsEmpty(m.Scope) { // with none, it is likelier to be new or renamed
		return
	}
	for _, other := range p.otherScopes(m.Scope) {
		if p.folder.HasContent(other, m.live.Address()) {
			m.elsewhere = p.folder.ScopeDir(other)
			return
		}
	}
}

// otherScopes returns the scopes of all tests but the one that a scope belongs to, and those of
// their steps. What has no scope belongs to no test, and has no others.
func (p *Player) otherScopes(scope string) []string {
	own := p.folder.ScopeDir(exchange.TopScope(scope))
	if own == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.scopes()), func(name string) bool { return exchange.TopScope(name) == own })
}
