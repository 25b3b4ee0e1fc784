package session

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
)

// borrowSignIn answers a request for a token that its own test has not recorded, or returns nil.
//
// A client that tests share asks for a token when it first needs one, so only the test that ran
// first has that exchange. Any test may be the first in replay. It gets another test's reply only
// if its own recordings send the very token in that reply, which proves that it depended on it.
func (t *Transport) borrowSignIn(c *call, miss *player.Miss) *player.Hit {
	s := t.session
	hasOwn := miss.Recorded > 0 || miss.Cause != nil
	if hasOwn || t.Fixed || t.Repeat != nil || c.opening != nil || s.asksAModel(c) {
		return nil
	}
	return s.player.Borrow(c.scope, c.prepared, func(hit *player.Hit) bool {
		// A cookie proves nothing, as it may come with a reply about anything.
		inBody := exchange.Response{Body: hit.Response.Body}
		tokens := newIssuer(c, inBody).issued()
		return hit.Response.Succeeded() && len(tokens) > 0 && s.testSendsAny(c.scope, tokens)
	})
}

// testSendsAny reports whether the test that a scope belongs to has recorded a request with one of some stand-ins.
func (s *Session) testSendsAny(scope exchange.Scope, standIns []string) bool {
	test := exchange.TopScope(scope.Name)
	for _, name := range append(s.from.Steps(test), test) {
		entries, _ := s.from.Entries(name) // a damaged file is reported when its request comes
		for _, e := range entries {
			head := fmt.Sprint(e.Request.URL, e.Request.Header)
			isSent := func(standIn string) bool {
				return strings.Contains(head, standIn) || bytes.Contains(e.Request.Body, []byte(standIn))
			}
			if slices.ContainsFunc(standIns, isSent) {
				return true
			}
		}
	}
	return false
}
