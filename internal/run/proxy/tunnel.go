package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
)

// An Origin is the server that a client means to reach, and what is known of how it came.
type Origin struct {
	// Host is a name or an address, with its port.
	Host string
	// Process names the client if its connection skipped the proxy, and is else empty.
	Process string
	// Address is the one that such a client connected to, if that is a real one.
	Address netip.AddrPort
	// Routed says that the user asked for the origin to be recorded, as with a route.
	Routed bool
	// Unrecorded says that the client has the marks of [Unrecorded].
	Unrecorded bool
	// Inner is the proxy of a retake inside this one, if that is what the client has skipped.
	Inner *url.URL
}

// OriginOf returns what the proxy knows about how a request came to it.
func OriginOf(ctx context.Context) Origin {
	t, ok := ctx.Value(connKey{}).(*tunnel)
	if !ok {
		return Origin{Routed: ctx.Value(routeKey{}) != nil, Unrecorded: ctx.Value(unrecordedKey{}) != nil}
	}
	origin := t.origin
	if t.route != nil && origin.Address.Addr().IsLoopback() { // the route knows where its server is now
		origin.Address = netip.AddrPort{}
	}
	return origin
}

// A Gate decides about the connections that the proxy does not read.
type Gate interface {
	// Passes reports whether connections to an origin are to be left as they are.
	Passes(Origin) bool
	// Unreadable is told why a connection that skipped the proxy can be neither recorded
	// nor replayed. It reports whether that may go through even so.
	Unreadable(o Origin, why string) (passes bool)
	// Dial connects to an origin.
	Dial(context.Context, Origin) (net.Conn, error)
}

// A tunnel is a connection after CONNECT, or one that the guard took over. The proxy serves
// it as if it were the origin.
type tunnel struct {
	clientConn
	origin Origin
	scheme string
	route  *Route // that stands for the origin, if any
	// isGuess says that the client has not named the origin, whose name comes from its address.
	isGuess bool
}

// largestRecord is the size of a TLS record with its header, and so of a client's hello.
const largestRecord = 5 + 16<<10

// names returns those that the client may expect in the origin's certificate.
func (t *tunnel) names() []string {
	names := []string{(&url.URL{Host: t.origin.Host}).Hostname()}
	if t.isGuess && t.origin.Address.IsValid() {
		names = append(names, t.origin.Address.Addr().String())
	}
	return names
}

// hostOf returns the host and port that a request in the tunnel is for.
func (t *tunnel) hostOf(r *http.Request) string {
	if !t.isGuess || r.Host == "" {
		return t.origin.Host
	}
	return net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), (&url.URL{Host: t.origin.Host}).Port())
}

// withConn adds a connection to its context, without the TLS that a tunnel may be in.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	raw, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "retake: CONNECT needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
		return
	}
	early, _ := rw.Peek(rw.Reader.Buffered()) // what is buffered can always be peeked
	t := &tunnel{origin: Origin{Host: r.URL.Host, Unrecorded: isUnrecorded(r)}}
	t.Conn, t.buffered = raw, bufio.NewReader(io.MultiReader(strings.NewReader(string(early)), raw))
	const established = "HTTP/1.1 200 Connection established\r\n\r\n"
	p.attend(t, func() (net.Conn, error) {
		if p.opts.Gate.Passes(t.origin) {
			return nil, p.relay(t, established, "HTTP/1.1 502 Bad Gateway\r\n\r\n")
		}
		if _, err := io.WriteString(t, established); err != nil {
			return nil, err
		}
		conn, err := p.open(t)
		if isDistrust(err) {
			p.opts.Warn("a client did not trust this run's certificate for %s; have it read SSL_CERT_FILE, or use --route or --pass", t.origin.Host)
		}
		return conn, err
	})
}

// attend hands the connection that open returns to the HTTP server. With none, or if the
// proxy is closed meanwhile, it closes the tunnel.
func (p *Proxy) attend(t *tunnel, open func() (net.Conn, error)) {
	unwatch := context.AfterFunc(p.running, func() { _ = t.Close() })
	conn, err := open()
	if !unwatch() || err != nil || conn == nil || !p.tunnels.offer(conn) {
		_ = t.Close() // nobody is left to tell
	}
}

const tlsHandshake = 0x16 // the first byte of one

// open ends the client's TLS, if it speaks any.
func (p *Proxy) open(t *tunnel) (net.Conn, error) {
	first, err := t.buffered.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] != tlsHandshake {
		t.scheme = "http"
		return t, nil
	}
	t.scheme = "https"
	conn := p.secure(t, t.names())
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return conn, conn.HandshakeContext(ctx)
}

// secure answers a client's TLS with a certificate for some names.
func (p *Proxy) secure(conn net.Conn, names []string) *tls.Conn {
	return tls.Server(conn, &tls.Config{
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return p.opts.Authority.certificate(names...)
		},
	})
}

// isDistrust reports whether a handshake failed on an alert, as it does when the client
// rejects the certificate.
func isDistrust(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && (alert.Op == "remote error" || alert.Op == "local error")
}

// relay joins a tunnel to its origin until both sides have ended. First it tells the client
// whether the origin was reached, in the words given.
func (p *Proxy) relay(t *tunnel, reached, unreached string) error {
	upstream, err := p.opts.Gate.Dial(p.running, t.origin)
	if err != nil {
		if p.running.Err() == nil {
			p.opts.Warn("cannot reach %s: %v", t.origin.Host, err)
		}
		_, _ = io.WriteString(t, unreached) // the connection is closed either way
		return err
	}
	defer upstream.Close()
	defer context.AfterFunc(p.running, func() { _ = upstream.Close() })()
	if _, err := io.WriteString(t, reached); err != nil {
		return err
	}
	var sending sync.WaitGroup
	sending.Go(func() { copyThenEnd(upstream, t) })
	copyThenEnd(t.Conn, upstream)
	sending.Wait()
	return nil
}

// copyThenEnd copies one direction, and passes on its end. The other may still be in use.
func copyThenEnd(to net.Conn, from io.Reader) {
	if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
		_ = to.Close()
	}
}

// closeWrite ends what is sent on a connection, and leaves it to be read.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// A tunnelListener hands opened tunnels to the HTTP server.
type tunnelListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newTunnelListener(addr net.Addr) *tunnelListener {
	closed := make(chan struct{})
	return &tunnelListener{addr, make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

func (l *tunnelListener) offer(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.closed:
		return false
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.close()
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return l.addr }
