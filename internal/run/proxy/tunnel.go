package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A tunnel is a connection after CONNECT. The proxy serves it as if it were the
// origin.
type tunnel struct {
	net.Conn
	buffered *bufio.Reader
	origin   *url.URL
}

func (t *tunnel) Read(p []byte) (int, error) { return t.buffered.Read(p) }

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
	t := &tunnel{Conn: raw, buffered: bufio.NewReader(io.MultiReader(strings.NewReader(string(early)), raw))}
	unwatch := context.AfterFunc(r.Context(), func() { _ = raw.Close() })
	conn, err := p.open(t, r.URL)
	if !unwatch() || err != nil || !p.tunnels.offer(conn) {
		_ = raw.Close() // nobody is left to tell
	}
}

// open accepts a tunnel to target, and ends the client's TLS if it speaks any.
func (p *Proxy) open(t *tunnel, target *url.URL) (net.Conn, error) {
	if _, err := io.WriteString(t, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil, err
	}
	const tlsHandshake = 0x16
	if first, err := t.buffered.Peek(1); err != nil {
		return nil, err
	} else if first[0] != tlsHandshake {
		t.origin = &url.URL{Scheme: "http", Host: strings.TrimSuffix(target.Host, ":80")}
		return t, nil
	}
	t.origin = &url.URL{Scheme: "https", Host: strings.TrimSuffix(target.Host, ":443")}
	conn := tls.Server(t, &tls.Config{
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return p.opts.Authority.certificate(target.Hostname())
		},
	})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := conn.HandshakeContext(ctx)
	if alert, ok := errors.AsType[*net.OpError](err); ok && (alert.Op == "remote error" || alert.Op == "local error") {
		p.opts.Warn("a client did not trust this run's certificate for %s; have it read SSL_CERT_FILE, or use --route", target.Hostname())
	}
	return conn, err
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
