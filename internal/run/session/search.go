package session

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// SeveralTests is the scope of the requests that named none while several tests were running.
const SeveralTests = "several-tests-at-once"

// A finder is [player.Player.Next] or [player.Player.Peek].
type finder func(exchange.Scope, *match.Request) (*player.Hit, error)

// search returns the recording for a call, from its own scope or from another that the
// transport allows.
func (t *Transport) search(c *call, own exchange.Scope, find finder) (*player.Hit, error) {
	if len(t.Running) > 0 {
		return t.searchRunning(c, find)
	}
	hit, miss := find(own, c.prepared)
	if miss == nil || t.Fallbacks == nil {
		return hit, miss
	}
	for _, name := range t.Fallbacks() {
		if hit, err := find(exchange.Scope{Name: name, Round: own.Round}, c.prepared); err == nil {
			c.borrowed = true
			return hit, nil
		}
	}
	return nil, miss
}

// searchRunning is search for a request that may belong to any of the running tests.
func (t *Transport) searchRunning(c *call, find finder) (*player.Hit, error) {
	s := t.session
	owner := t.Running[0]
	if len(t.Running) > 1 {
		var replies []*player.Hit
		for _, test := range t.Running {
			if hit, err := s.player.Peek(test, c.prepared); err == nil {
				owner, replies = test, append(replies, hit)
			}
		}
		if !areAlike(replies) {
			return nil, t.ambiguous(c, "the tests that are running recorded")
		}
	}
	hit, miss := find(owner, c.prepared)
	if miss == nil {
		c.scope = owner
		return hit, nil
	}

	// It may have been recorded when its test was not known. Then its place in the order
	// says nothing, so all its replies must be alike.
	for _, name := range []string{SeveralTests, ""} {
		switch replies := s.allReplies(name, c); {
		case !areAlike(replies):
			return nil, t.ambiguous(c, "it was recorded outside any one test, with")
		case len(replies) > 0:
			c.borrowed = name != c.scope.Name
			return replies[0], nil
		}
	}
	return nil, miss
}

// allReplies returns every reply that a scope has for a call.
func (s *Session) allReplies(scope string, c *call) (replies []*player.Hit) {
	if s.from.IsEmpty(scope) {
		return nil
	}
	fromStart := exchange.Scope{Name: scope, Round: "request " + strconv.Itoa(c.number)}
	for {
		hit, err := s.player.Next(fromStart, c.prepared)
		// Under --repeat the player never runs out, and gives the last reply again.
		if err != nil || len(replies) > 0 && idOf(hit.Entry) == idOf(replies[len(replies)-1].Entry) {
			return replies
		}
		replies = append(replies, hit)
	}
}

// areAlike reports whether a client would take all the replies for the same.
func areAlike(replies []*player.Hit) bool {
	for _, hit := range replies {
		if hit != replies[0] && match.ReplyKey(hit.Response) != match.ReplyKey(replies[0].Response) {
			return false
		}
	}
	return true
}

// ambiguous returns the miss for a call whose reply depends on a test that it does not name.
func (t *Transport) ambiguous(c *call, why string) error {
	names := make([]string, len(t.Running))
	for i, test := range t.Running {
		names[i] = strconv.Quote(test.Name)
	}
	cause := fmt.Errorf("it does not say which test it belongs to, and %s different replies to it (running: %s); record and run those tests one at a time, or send the %s header",
		why, strings.Join(names, ", "), exchange.ScopeHeader)
	return t.session.player.Refuse(exchange.Scope{}, c.request.Sent, cause)
}
