// Package proxy puts a transport in front of an unchanged program: as an HTTPS
// proxy with a CA that lives for one run, as local routes that stand for base
// URLs, and as the environment that points the program at both.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// MaxConnections is how many connections the proxy serves at once.
const MaxConnections = 4096

const (
	anyLocalPort  = "127.0.0.1:0"
	controlPrefix = "/.retake/"
)

// Options configure a [Proxy].
type Options struct {
	// Transport answers every request.
	Transport http.RoundTripper
	// Control, if set, answers the calls of package protocol.
	Control   http.Handler
	Gate      Gate
	Authority *Authority
	// Listen is the proxy's address. Empty means a free port on 127.0.0.1.
	Listen string
	// Token is the password that clients must give. On an address other than
	// loopback, an empty one is replaced by a random one.
	Token  string
	Routes []Route
	// Warn is told of connections and requests that fail.
	Warn func(format string, args ...any)
}

// A Proxy is a running set of listeners.
type Proxy struct {
	opts        Options
	address     string   // of the proxy itself
	routes      []string // the local address of each route
	controlPath string   // of the protocol's calls; only the program is told it

	server    *http.Server
	tunnels   *tunnelListener
	running   context.Context // ends when the proxy is closed
	stop      context.CancelFunc
	serving   sync.WaitGroup
	handling  sync.RWMutex // held for reading by each request
	connected atomic.Int64
	// trusts holds, by [tunnel.client], whether a direct client accepts the run's certificate.
	trusts sync.Map
}

// Start listens and serves until [Proxy.Close].
func Start(opts Options) (*Proxy, error) {
	address := cmp.Or(opts.Listen, anyLocalPort)
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	main, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with --listen", address, cause(err))
	}
	if !IsLoopback(main.Addr().String()) && opts.Token == "" {
		opts.Token = rand.Text()
	}
	p := &Proxy{opts: opts, address: main.Addr().String(), tunnels: newTunnelListener(main.Addr())}
	p.controlPath = controlPrefix + rand.Text()
	listeners := []net.Listener{&routeListener{Listener: main}, p.tunnels}
	for i := range opts.Routes {
		// The first route shares the proxy's port, so that --listen gives it a fixed one.
		l := listeners[0].(*routeListener)
		if i > 0 || opts.Token != "" {
			l = &routeListener{}
			if l.Listener, err = net.Listen("tcp", anyLocalPort); err != nil {
				for _, open := range listeners {
					err = errors.Join(err, open.Close())
				}
				return nil, err
			}
			listeners = append(listeners, l)
		}
		l.route, p.routes = &opts.Routes[i], append(p.routes, l.Addr().String())
	}
	p.serve(listeners)
	return p, nil
}

func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (p *Proxy) serve(listeners []net.Listener) {
	base, stop := context.WithCancel(context.Background())
	p.running, p.stop = base, stop
	p.server = &http.Server{
		Handler:           p.handler(),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // clients that hang up are no news
		ConnState:         p.limit,
		ConnContext:       withConn,
		BaseContext: func(l net.Listener) context.Context {
			if l, ok := l.(*routeListener); ok && l.route != nil {
				return context.WithValue(base, routeKey{}, l.route)
			}
			return base
		},
	}
	p.server.Protocols = new(http.Protocols)
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetHTTP2(true)
	p.server.Protocols.SetUnencryptedHTTP2(true) // as gRPC speaks to a local server
	for _, l := range listeners {
		if l, ok := l.(*routeListener); ok && l.route != nil {
			p.admitTLS(l)
		}
		p.serving.Go(func() { _ = p.server.Serve(l) }) // it ends, and closes l, only through Close
	}
}

// limit turns away connections past [MaxConnections].
func (p *Proxy) limit(conn net.Conn, state http.ConnState) {
	switch {
	case state == http.StateClosed || state == http.StateHijacked:
		p.connected.Add(-1)
	case state == http.StateNew && p.connected.Add(1) > MaxConnections:
		_ = conn.SetDeadline(time.Now().Add(time.Second)) // the connection is being dropped either way
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\nretake: more than %d connections are open at once\n", MaxConnections)
		_ = conn.Close()
	}
}

// Close drops every connection, and returns when the requests in flight have
// been dealt with.
func (p *Proxy) Close() {
	p.stop()
	_ = p.server.Close() // its error is that of closing a listener, which changes nothing now
	p.serving.Wait()
	p.handling.Lock()
	defer p.handling.Unlock()
}

// IsLoopback reports whether a host, with or without its port, names this machine
// without asking DNS.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
