package session

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"github.com/agnivade/levenshtein"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

// renames is the state of the search for the old scopes of renamed tests.
type renames struct {
	mu sync.Mutex
	// donors holds, for each scope with no recordings, the scopes that it may have been
	// renamed from. Each has had a reply to all its requests so far, and the same as the others.
	donors map[exchange.Scope][]string
	lender *player.Player // plays the donors, without using up what their own tests may yet ask for
}

// topUp answers a call from its hit or, if it has a miss instead, from the network.
func (t *Transport) topUp(c *call, hit *player.Hit, miss error) (*http.Response, error) {
	s := t.session
	if hit == nil && c.prepared != nil && s.inPlace && !t.Fixed {
		hit = s.borrow(c)
	}
	if hit == nil && c.isForMCPRecording() {
		return t.departFromMCP(c, miss)
	}
	if hit == nil {
		return t.record(c)
	}
	// A failure that says nothing about the request is worth another try, if that can do no harm.
	isModel := s.asksAModel(c)
	isHarmless := isModel || c.isRead() && !isRefusal(hit.Response) && !c.isForMCPRecording()
	if hit.OnlyFailures && isHarmless && canGoLive(c.req) {
		return t.record(c)
	}
	if !isModel && c.opening == nil {
		s.noteIssuer(c, hit.Response)
	}
	return t.serve(c, hit)
}

// canGoLive reports whether a request has what the network needs: real credentials, and a host,
// which a route that only the folder remembers lacks.
func canGoLive(req *http.Request) bool { return !scrub.OffersStandIn(req) && req.URL.Host != "" }

// borrow answers a renamed test from its old scope, or returns nil.
func (s *Session) borrow(c *call) *player.Hit {
	if c.scope.Name == "" || !s.from.IsEmpty(c.scope.Name) {
		return nil
	}
	r := &s.renames
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.donors == nil {
		r.donors, r.lender = map[exchange.Scope][]string{}, player.New(s.from, s.opts.Player)
	}
	donors, known := r.donors[c.scope]
	if !known {
		donors = s.idleScopes(c.scope.Name)
	}
	var hit *player.Hit
	r.donors[c.scope] = slices.DeleteFunc(donors, func(donor string) bool {
		own, err := r.lender.Next(exchange.Scope{Name: donor, Round: c.scope.Name + c.scope.Round}, c.prepared)
		if err != nil {
			return true
		}
		hit = cmp.Or(hit, own)
		return match.ReplyKey(own.Response) != match.ReplyKey(hit.Response)
	})
	if hit == nil || c.beginsOpenEnded(hit.Response) {
		return nil
	}
	c.borrowed = true
	return hit
}

// idleScopes returns the scopes that the run has not asked for, those named most like
// scope first.
func (s *Session) idleScopes(scope string) []string {
	asked := map[string]bool{"": true}
	for _, name := range s.player.Scopes() {
		asked[s.from.ScopeDir(name)] = true
	}
	all, _ := s.from.Scopes() // with no list there is nothing to borrow
	idle, dir := slices.DeleteFunc(all, func(name string) bool { return asked[name] }), s.from.ScopeDir(scope)
	distance := map[string]int{}
	for _, name := range idle {
		distance[name] = levenshtein.ComputeDistance(name, dir)
	}
	slices.SortStableFunc(idle, func(a, b string) int { return distance[a] - distance[b] })
	return idle
}
