package session

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpproxy"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/proxy"
)

// skipsProxy reports whether an origin's traffic goes through unrecorded, although no pattern
// passes it. A live run lets through what a recorded MCP server asks for. A host that the user's
// NO_PROXY lists goes through:
//
//   - under [Live], always;
//   - under [ReplayOrLive], unless it has recordings;
//   - otherwise, only if it is on a private network and has no recordings.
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
	return !s.isRecordedHost(o.Host) && (t.Source == ReplayOrLive || s.resolvesLocally(name))
}

// isKeptFromProxy is [Transport.skipsProxy] for a request. A Go client has no proxy to skip.
func (t *Transport) isKeptFromProxy(req *http.Request) bool {
	o := proxy.OriginOf(req.Context())
	o.Host = withPort(req.URL)
	return t.proxied && t.skipsProxy(o)
}

// noProxyTest returns the test of whether the NO_PROXY of env lists a host. A NO_PROXY of
// "*" is ignored, as nothing would be recorded.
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

// MayLetThrough reports whether a request that reaches the proxy in a replay could go live,
// because its host is passed or listed in NO_PROXY.
func (s *Session) MayLetThrough() bool {
	listed := strings.FieldsFunc(s.opts.Env.Get("no_proxy")+","+s.opts.Env.Get("NO_PROXY"), func(c rune) bool { return c == ',' || c == ' ' })
	isRemote := func(host string) bool { return !slices.Contains([]string{"localhost", "127.0.0.1", "::1", "*"}, host) }
	return len(s.hosts.pass) > 0 || slices.ContainsFunc(listed, isRemote)
}
