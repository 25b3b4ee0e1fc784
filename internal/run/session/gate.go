package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/urlpattern"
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
	if some, _ := matchHost(o.Host, s.hosts.refused()); some {
		return false // only its requests can tell
	}
	_, passes := matchHost(o.Host, s.hosts.pass)
	if !passes && !g.skipsProxy(o) {
		return false
	}
	s.count(func(n *Tally) { n.Passed++ })
	s.opts.Log.Debug().Str("source", "tunnel").Msg(s.Scrubber().Text(o.Host))
	return true
}

// matchHost reports whether patterns fit some URL of a host, and whether all.
func matchHost(host string, patterns []urlpattern.Pattern) (some, all bool) {
	for _, p := range patterns {
		part, whole := p.MatchHost(host)
		some, all = some || part, all || whole
	}
	return some, all
}

// refused returns the patterns of the requests that are blocked or stubbed.
func (h hosts) refused() []urlpattern.Pattern {
	patterns := slices.Clone(h.block)
	for _, stub := range h.stubs {
		patterns = append(patterns, stub.URL.Pattern)
	}
	return patterns
}

// skipsProxy reports whether the user's NO_PROXY keeps an origin out of the recordings. In a
// live run it does. In any other, only for a private host that has no recordings. A live run
// also keeps out what a recorded MCP server asks for.
func (t *Transport) skipsProxy(o proxy.Origin) bool {
	s := t.session
	name := (&url.URL{Host: o.Host}).Hostname()
	if o.Unrecorded && name != "" && t.Source.IsLive() {
		return true
	}
	if o.Routed || name == "" || !s.isNoProxy(o.Host) {
		return false
	}
	if t.Source == Live {
		return true
	}
	return !s.isRecorded(o.Host) && (t.Source == ReplayOrLive || s.resolvesLocally(name))
}

// noProxyTest returns the test of whether the NO_PROXY of env lists a host. One that lists
// every host is passed over, as nothing would be recorded.
func noProxyTest(env environ.Env) func(host string) bool {
	list := cmp.Or(env.Get("no_proxy"), env.Get("NO_PROXY"))
	if list == "" || slices.Contains(strings.Split(strings.ReplaceAll(list, " ", ""), ","), "*") {
		return func(string) bool { return false }
	}
	proxyFor := sync.OnceValue((&httpproxy.Config{HTTPSProxy: "proxy", NoProxy: list}).ProxyFunc)
	return func(host string) bool {
		via, _ := proxyFor()(&url.URL{Scheme: "https", Host: host}) // the proxy's address is valid
		return via == nil && !proxy.IsLoopback(host)
	}
}

// resolvesLocally reports whether a host is on this machine or a private network.
func (s *Session) resolvesLocally(name string) bool {
	if s.network.target(name) != "" {
		return false // --resolve makes it stand for a service
	}
	answer, _ := s.localHosts.LoadOrStore(name, sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // a host with none is not local
		return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !guard.IsLocal(a.Unmap()) })
	}))
	return answer.(func() bool)()
}

// isRecorded reports whether the run's folder holds a request to a host. With no port, any counts.
func (s *Session) isRecorded(host string) bool {
	folder := s.folder()
	if folder == nil {
		return false
	}
	answer, _ := s.recordedHosts.LoadOrStore(host, sync.OnceValue(func() bool { return folder.HasHost(host) }))
	return answer.(func() bool)()
}

// ErrUnrecorded marks the error for a connection that a run could not record.
var ErrUnrecorded = errors.New("was not recorded")

// Unreadable lets a connection through while the run is live, and fails the run if it records.
// Otherwise the connection is a miss.
func (g gate) Unreadable(o proxy.Origin, why string) (passes bool) {
	s, isLive := g.session, g.Source.IsLive()
	_, isBlocked := matchHost(o.Host, s.hosts.refused())
	switch {
	case isBlocked:
		s.count(func(n *Tally) { n.Blocked++ })
		return false
	case s.isTelemetryHost(o.Host):
		s.count(func(n *Tally) { n.Telemetry++ })
		return isLive
	case isLive && s.take == nil:
		return true
	}
	problem := fmt.Sprintf("%s skipped the proxy and %s", o.Process, why)
	mend := "let it through with --pass " + (&url.URL{Host: o.Host}).Hostname()
	if strings.Contains(why, "trust") {
		mend = "give it SSL_CERT_FILE and NODE_EXTRA_CA_CERTS from retake's environment, or " + mend
	}
	if g.Repeat != nil { // what it sends cannot be judged, so it may be an effect
		err := s.refuse("a connection to "+o.Host, problem+"; "+mend)
		g.fail(err)
		return false
	}
	if isLive {
		_ = g.Unrecordable("the connection to "+o.Host, problem+"; "+mend) // the run reports it
		return true
	}
	s.count(func(n *Tally) { n.Requests++ })
	if g.Source == Offline {
		err := fmt.Errorf("the connection of %s to %s was refused: %w", o.Process, o.Host, ErrOffline)
		g.fail(err)
		return false
	}
	miss := s.player.Refuse(g.Scope, exchange.Request{Method: "a connection to", URL: o.Host}, errors.New(problem+"; "+mend))
	g.reportMiss(miss)
	g.fail(miss)
	return false
}

// isTelemetryHost reports whether all that a host is sent is telemetry.
func (s *Session) isTelemetryHost(host string) bool {
	_, all := matchHost(host, telemetryByMethod()[http.MethodPost])
	return all && !s.opts.Settings.RecordsTelemetry()
}

// Dial implements [proxy.Gate].
func (g gate) Dial(ctx context.Context, o proxy.Origin) (net.Conn, error) {
	return g.session.network.tunnel(ctx, o)
}
