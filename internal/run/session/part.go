package session

import (
	"cmp"
	"fmt"

	"github.com/retake/retake/internal/leaf/lists"
	"github.com/retake/retake/internal/storage/exchange"
)

// For returns a transport like t for one part of a program, such as a test or a step. All
// its requests are in scope. What it refuses is an error of the whole program's too.
func (t *Transport) For(scope exchange.Scope) *Transport {
	return &Transport{
		Source: t.Source, Scope: scope, Fixed: t.Fixed, Repeat: t.Repeat, Refused: t.Refused,
		IsShared: t.IsShared, SharedReplies: t.SharedReplies, Worker: t.Worker,
		session: t.session, whole: cmp.Or(t.whole, t), proxied: t.proxied,
	}
}

// fail makes err the error of the transport and of its whole program, unless they have one.
func (t *Transport) fail(err error) {
	t.err.CompareAndSwap(nil, &err)
	if t.whole != nil {
		t.whole.err.CompareAndSwap(nil, &err)
	}
	if t.Refused != nil {
		t.Refused(err)
	}
}

// MissCall reports a miss for a call of a step or a tool, and returns it. kind is "step" or "tool".
func (t *Transport) MissCall(kind, name string, cause error) error {
	miss := t.session.player.Refuse(t.Scope, exchange.Request{Method: "the " + kind, URL: name}, cause)
	t.reportMiss(miss)
	return miss
}

// Unrecordable fails the run for something that it cannot record, and returns the error.
func (t *Transport) Unrecordable(what, why string) error {
	s := t.session
	err := fmt.Errorf("%s %w: %s", what, ErrUnrecorded, why)
	t.fail(err)
	s.count(func(n *Tally) { n.Unrecorded = lists.Union(n.Unrecorded, s.Scrubber().Text(err.Error())) })
	return err
}

// RefuseOffline returns the error for a tool that an [Offline] transport must not run.
func (t *Transport) RefuseOffline(tool string) error {
	err := fmt.Errorf("the tool %s was not run: %w", tool, ErrOffline)
	t.fail(err)
	return err
}
