package session

import (
	"bytes"
	"errors"
	"net"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/guard"
	"github.com/retake/retake/internal/run/proxy"
)

// A Launcher starts programs that use a transport's proxy.
type Launcher struct {
	// Variables are what such a program needs on top of its environment. In replay they
	// include placeholders for its keys.
	Variables environ.Env

	transport *Transport
	proxy     *proxy.Proxy
	routes    []proxy.Route
	guard     *guard.Guard
}

// Start starts a command, under the guard unless that is off or the system has none. It
// is called at most once.
func (l *Launcher) Start(cmd *exec.Cmd) error {
	s := l.transport.session
	if s.opts.NoGuard {
		return cmd.Start()
	}
	l.guard = guard.New(guard.Options{
		Exempt: l.proxy.Addresses(), Wants: l.wants, Serve: l.serve, Offline: l.transport.Source != Live,
		Knows: func(host string) bool { return s.network.target(host) != "" || s.isRecordedHost(host) },
		Unseen: func(process string) {
			s.Warn("the system does not show retake the connections of %s, so those that skip the proxy are not guarded", process)
		},
	})
	s.watched.Store(true) // before the program can ask
	switch err := l.guard.Start(cmd); {
	case errors.Is(err, guard.ErrNested) && s.opts.Env.Get("RETAKE_PROXY") != "":
		s.opts.Log.Debug().Msg("connections that skip the proxy are left to the outer guard")
	case errors.Is(err, guard.ErrUnsupported), errors.Is(err, guard.ErrNested):
		s.watched.Store(false)
		s.warnUnguarded.Do(func() {
			s.Warn("%v, so a client that skips the proxy reaches the network; --no-guard hides this line", err)
		})
	default:
		s.count(func(n *Tally) { n.Guarded = true })
		return err
	}
	return cmd.Start()
}

// Close stops the guard and the proxy.
func (l *Launcher) Close() {
	l.transport.session.twoWays.end(l.transport, 2*time.Second)
	if l.guard != nil {
		l.guard.Close()
	}
	l.proxy.Close()
}

const ollamaPort = 11434

// hostsOf returns each HOST:PORT by which a target is known, the likeliest first.
func hostsOf(target guard.Target) (hosts []string) {
	names, ip := slices.Clone(target.Names), target.Address.Addr()
	if !target.MadeUp {
		names = append(names, ip.String())
	}
	if ip.IsLoopback() || ip.IsUnspecified() {
		names = append(names, "localhost", "127.0.0.1", "::1")
	}
	for _, name := range names {
		hosts = append(hosts, net.JoinHostPort(name, strconv.Itoa(int(target.Address.Port()))))
	}
	return hosts
}

// routeTo returns the route that stands for a target, or nil.
func (l *Launcher) routeTo(target guard.Target) *proxy.Route {
	s, hosts := l.transport.session, hostsOf(target)
	for i, route := range l.routes {
		address := route.Live()
		if address.Host == "" { // only the folder names the route, but the user's variable may say where it leads
			address, _ = url.Parse(s.opts.Env.Get(route.Var))
		}
		if address != nil && slices.Contains(hosts, withPort(address)) || slices.Contains(hosts, s.manifest.Direct[route.Var]) {
			return &l.routes[i]
		}
	}
	return nil
}

// isAskedFor reports whether a target is to be recorded although it may be local.
func (l *Launcher) isAskedFor(target guard.Target) bool {
	return target.Address.Port() == ollamaPort || l.routeTo(target) != nil || coversHost(l.transport.session.hosts.capture, hostsOf(target)...)
}

// wants reports whether the guard is to take a connection over. It takes all but those to
// local servers, such as a database.
func (l *Launcher) wants(target guard.Target) bool {
	s, hosts := l.transport.session, hostsOf(target)
	isLocal := !target.MadeUp && guard.IsLocal(target.Address.Addr())
	switch {
	case isLocal && coversHost(s.hosts.pass, hosts...):
		return false
	case l.isAskedFor(target):
		return true
	case target.Own:
		return false
	case !isLocal || slices.ContainsFunc(hosts, s.isRecordedHost):
		return true
	}
	s.noteLocal(target.Address.String())
	return false
}

// innerProxy returns the proxy of a retake inside this one, if a [guard.Conn]'s context names it.
// The kernel allows one guard, so the outer retake catches connections on the inner one's behalf.
func (l *Launcher) innerProxy(context []byte) *url.URL {
	const entry = "\x00RETAKE_PROXY="
	start := bytes.LastIndex(context, []byte(entry)) // the environment follows the arguments
	if start < 0 {
		return nil
	}
	value, _, _ := strings.Cut(string(context[start+len(entry):]), "\x00")
	address, err := url.Parse(value)
	if err != nil || value == l.Variables.Get("RETAKE_PROXY") || !proxy.IsLoopback(address.Host) {
		return nil
	}
	return address
}

// serve hands a connection that was taken over to the proxy.
func (l *Launcher) serve(conn *guard.Conn) {
	t, s := l.transport, l.transport.session
	d := proxy.Direct{Conn: conn.Conn, Route: l.routeTo(conn.Target), IsShared: len(conn.Names) > 1}
	d.Origin = proxy.Origin{Host: hostsOf(conn.Target)[0], Process: conn.Process, Routed: l.isAskedFor(conn.Target)}
	d.Origin.Unrecorded = bytes.Contains(conn.Context, []byte("\x00"+proxy.UnrecordedVariable+"="))
	d.Inner = l.innerProxy(conn.Context)
	if !conn.MadeUp {
		d.Origin.Address = conn.Address
	}
	// Only a live run has another way to serve a client that will not trust the CA.
	if t.Source.IsLive() {
		d.Context = conn.Context
	}
	if d.Route != nil && s.take != nil && conn.Address.Addr().IsLoopback() {
		proxy.Remember(s.take, []proxy.Route{*d.Route}) // which is news if only a .env file names it
		s.take.RememberDirect(d.Route.Var, conn.Address.String())
	}
	// A host with recordings may also have a database, on another port.
	if conn.MadeUp && !d.Origin.Routed && !s.isRecordedHost(d.Origin.Host) && s.isRecordedHost(conn.Names[0]) && s.resolvesLocally(conn.Names[0]) {
		s.noteLocal(d.Origin.Host)
		d.IsLocal = true
	}
	l.proxy.Adopt(d)
}

// Ports returns the ports on which the proxy and its routes listen.
func (l *Launcher) Ports() (ports []uint16) {
	for _, address := range l.proxy.Addresses() {
		ports = append(ports, address.Port())
	}
	return ports
}
