package session

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/retake/retake/internal/leaf/lists"
	"github.com/retake/retake/internal/run/guard"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// For returns a transport like t for one part of a program, such as a test or a step. All
// its requests are in scope. What it refuses is an error of the whole program's too.
func (t *Transport) For(scope exchange.Scope) *Transport {
	return &Transport{
		Source: t.Source, Scope: scope, Fixed: t.Fixed, Repeat: t.Repeat, Refused: t.Refused, IsShared: t.IsShared,
		session: t.session, whole: cmp.Or(t.whole, t), proxied: t.proxied,
	}
}

func (t *Transport) fail(err error) {
	t.err.CompareAndSwap(nil, &err)
	if t.whole != nil {
		t.whole.err.CompareAndSwap(nil, &err)
	}
	if t.Refused != nil {
		t.Refused(err)
	}
}

// MissCall counts a miss for a call of a step or a tool, as kind says, and returns it.
func (t *Transport) MissCall(kind, name string, cause error) error {
	miss := t.session.player.Refuse(t.Scope, exchange.Request{Method: "the " + kind, URL: name}, cause)
	t.reportMiss(miss)
	t.fail(miss)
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

// CountCall counts a call of a step or a tool.
func (s *Session) CountCall() { s.count(func(n *Tally) { n.Calls++ }) }

// CountLearnt counts a miss that some new rules would mend.
func (s *Session) CountLearnt(rules []match.Limited) {
	s.count(func(n *Tally) {
		n.Misses++
		n.Learnt = match.Merge(n.Learnt, rules...)
	})
}

// PlayerOptions returns how the run replays.
func (s *Session) PlayerOptions() player.Options { return s.opts.Player }

// Root returns the project's folder.
func (s *Session) Root() string { return s.run.Folders["project"] }

// IsWatched reports whether a guard judges the connections that skip the proxy, or the user
// has said that none should.
func (s *Session) IsWatched() bool { return s.opts.NoGuard || s.watched.Load() }

// AllowDirect judges a connection that skips the proxy, for a program that has no guard
// and asks instead. It reports false for one that must fail.
func (t *Transport) AllowDirect(process, host string, port int) bool {
	s, g := t.session, gate{t}
	origin := proxy.Origin{Host: net.JoinHostPort(host, strconv.Itoa(port)), Process: process}
	address, err := netip.ParseAddr(host)
	isLocal := guard.IsLocal(address.Unmap())
	if err != nil {
		isLocal = s.resolvesLocally(host)
	}
	if isLocal && !s.isRecorded(origin.Host) {
		s.noteLocal(origin.Host)
		return true
	}
	return g.Passes(origin) || g.Unreadable(origin, "no guard can take its connection over")
}

// RefuseOffline returns the error for a tool that an [Offline] transport must not run.
func (t *Transport) RefuseOffline(tool string) error {
	err := fmt.Errorf("the tool %s was not run: %w", tool, ErrOffline)
	t.fail(err)
	return err
}

// WithholdTool returns the error for a tool that a repeated run must not give a new input.
func (t *Transport) WithholdTool(name string) error {
	err := t.session.refuse("the call of the tool "+name, "its input is new, and it may have an effect; to run it, pass --live "+name)
	t.fail(err)
	return err
}
