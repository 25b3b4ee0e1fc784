package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/retake/retake/internal/run/guard"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/exchange"
)

// A gate is the [proxy.Gate] of a transport.
type gate struct{ *Transport }

// Passes leaves a connection as it is if all of its host is passed, so that pinned
// certificates and other protocols than HTTP work.
func (g gate) Passes(o proxy.Origin) bool {
	s := g.session
	if touchesHost(s.hosts.refused(), o.Host) {
		return false // its requests must be read, to find those that are refused
	}
	if !coversHost(s.hosts.pass, o.Host) && !g.skipsProxy(o) {
		return false
	}
	s.count(func(n *Tally) { n.Passed++ })
	s.opts.Log.Debug().Str("source", "tunnel").Msg(s.Scrubber().Text(o.Host))
	return true
}

// hostAnswers remembers the answer to one slow question about each host. The zero value is ready.
type hostAnswers struct{ byHost sync.Map }

// get calls ask the first time for a host. Concurrent callers wait for that answer.
func (a *hostAnswers) get(host string, ask func() bool) bool {
	answer, _ := a.byHost.LoadOrStore(host, sync.OnceValue(ask))
	return answer.(func() bool)()
}

// resolvesLocally reports whether a host is on this machine or a private network.
func (s *Session) resolvesLocally(name string) bool {
	if s.network.target(name) != "" {
		return false // --resolve makes it stand for a service
	}
	return s.localHosts.get(name, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // a host with none is not local
		return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !guard.IsLocal(a.Unmap()) })
	})
}

// isRecordedHost reports whether the run's folder holds a request to a host. If the host has
// no port, a request to any port counts.
func (s *Session) isRecordedHost(host string) bool {
	folder := s.folder()
	return folder != nil && s.recordedHosts.get(host, func() bool { return folder.HasHost(host) })
}

// ErrUnrecorded marks the error for a connection that a run could not record.
var ErrUnrecorded = errors.New("was not recorded")

// Unreadable lets a connection through while the run is live, and fails the run if it records.
// Otherwise the connection is a miss.
func (g gate) Unreadable(o proxy.Origin, why string) (passes bool) {
	s, isLive := g.session, g.Source.IsLive()
	switch {
	case coversHost(s.hosts.refused(), o.Host):
		s.count(func(n *Tally) { n.Blocked++ })
		return false
	case s.isTelemetryHost(o.Host):
		s.count(func(n *Tally) { n.Telemetry++ })
		return isLive
	case isLive && s.take == nil:
		return true
	}
	mend := "let it through with --pass " + (&url.URL{Host: o.Host}).Hostname()
	if why == proxy.Distrusts {
		mend = "give it SSL_CERT_FILE and NODE_EXTRA_CA_CERTS from retake's environment, or " + mend
	}
	problem := fmt.Sprintf("%s skipped the proxy and %s; %s", o.Process, why, mend)
	switch {
	case g.Repeat != nil: // what it sends cannot be judged, so it may be an effect
		g.fail(s.refuse("a connection to "+o.Host, problem))
	case isLive:
		_ = g.Unrecordable("the connection to "+o.Host, problem) // the run reports it
		return true
	case g.Source == Offline:
		s.count(func(n *Tally) { n.Requests++ })
		g.fail(fmt.Errorf("the connection of %s to %s was refused: %w", o.Process, o.Host, ErrOffline))
	default:
		s.count(func(n *Tally) { n.Requests++ })
		g.reportMiss(s.player.Refuse(g.Scope, exchange.Request{Method: "a connection to", URL: o.Host}, errors.New(problem)))
	}
	return false
}

// Dial implements [proxy.Gate].
func (g gate) Dial(ctx context.Context, o proxy.Origin) (net.Conn, error) {
	return g.session.network.tunnel(ctx, o)
}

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
	if err != nil { // the host is a name
		isLocal = s.resolvesLocally(host)
	}
	if isLocal && !s.isRecordedHost(origin.Host) {
		s.noteLocal(origin.Host)
		return true
	}
	return g.Passes(origin) || g.Unreadable(origin, "no guard can take its connection over")
}
