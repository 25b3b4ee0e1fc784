package session

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/exchange"
)

// A network makes a run's live calls. It leaves bodies as they are, and honours the user's
// own proxy and CAs.
type network struct {
	env environ.Env
	// targets holds the IP:PORT that --resolve gives for a host.
	targets  map[string]string
	proxyFor func() func(*url.URL) (*url.URL, error)

	// transports makes them when they are first needed, as loading CAs is slow.
	transports func() transports
	made       atomic.Bool
}

// transports has one for each version of HTTP that a request may demand. A WebSocket needs
// HTTP/1.1, and gRPC needs HTTP/2, even with no TLS.
type transports struct{ either, http1, http2 *http.Transport }

// newNetwork checks each HOST=IP:PORT of resolve.
func newNetwork(env environ.Env, resolve []string) (*network, error) {
	n := &network{env: env, targets: map[string]string{}}
	for _, flag := range resolve {
		host, target, _ := strings.Cut(flag, "=")
		if _, _, err := net.SplitHostPort(target); err != nil || host == "" {
			return nil, fmt.Errorf("--resolve %s: write HOST=IP:PORT, such as api.example.test=127.0.0.1:8443", flag)
		}
		n.targets[strings.ToLower(host)] = target
	}
	n.proxyFor = sync.OnceValue(httpproxy.FromEnvironment().ProxyFunc)
	n.transports = sync.OnceValue(n.newTransports)
	return n, nil
}

const connectTimeout = 30 * time.Second

func (n *network) newTransports() transports {
	n.made.Store(true)
	roots := proxy.Roots(n.env)
	all := transports{n.newTransport(roots), n.newTransport(roots), n.newTransport(roots)}
	all.http1.ForceAttemptHTTP2 = false
	all.http2.Protocols = new(http.Protocols)
	all.http2.Protocols.SetHTTP2(true)
	all.http2.Protocols.SetUnencryptedHTTP2(true)
	// The user's own proxy would not pass on HTTP/2 that has no TLS.
	all.http2.Proxy = func(req *http.Request) (*url.URL, error) {
		if req.URL.Scheme == "http" {
			return nil, nil
		}
		return n.proxy(req.Context(), req.URL)
	}
	return all
}

func (n *network) newTransport(roots *x509.CertPool) *http.Transport {
	transport := &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) { return n.proxy(req.Context(), req.URL) },
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := n.dial(ctx, address, proxy.OriginOf(ctx))
			if err != nil {
				return nil, err
			}
			return &headConn{Conn: conn}, nil
		},
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: connectTimeout,
		ReadBufferSize:      16 << 10,
	}
	transport.DialTLSContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		raw, err := n.dial(ctx, address, proxy.OriginOf(ctx))
		if err != nil {
			return nil, err
		}
		return handshake(ctx, raw, address, transport)
	}
	return transport
}

// RoundTrip implements [http.RoundTripper].
func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	switch all := n.transports(); {
	case exchange.IsWebSocket(req):
		return all.http1.RoundTrip(req)
	case exchange.IsGRPC(req):
		return all.http2.RoundTrip(req)
	default:
		return all.either.RoundTrip(req)
	}
}

func (n *network) close() {
	if n.made.Load() {
		n.transports().either.CloseIdleConnections()
		n.transports().http1.CloseIdleConnections()
		n.transports().http2.CloseIdleConnections()
	}
}

// target returns what --resolve gives for a host, with or without its port, or "".
func (n *network) target(host string) string {
	host = strings.ToLower(host)
	return cmp.Or(n.targets[host], n.targets[(&url.URL{Host: host}).Hostname()])
}

// proxy returns the user's own proxy for a URL, or nil. A client that went direct had no need of it.
func (n *network) proxy(ctx context.Context, u *url.URL) (*url.URL, error) {
	if n.target(u.Host) != "" || proxy.OriginOf(ctx).Address.IsValid() {
		return nil, nil
	}
	return n.proxyFor()(u)
}

// dial connects to a HOST:PORT, unless --resolve or the origin's client has chosen an address for it.
func (n *network) dial(ctx context.Context, address string, o proxy.Origin) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", cmp.Or(n.target(address), chosen(o.Address, address), address))
}

// chosen returns what to dial for a client that connected to address in order to reach host.
// It returns "" if the host's name is the better guide: an IPv6 address, or one of localhost's,
// may be only the first of several that the client would have tried.
func chosen(address netip.AddrPort, host string) string {
	switch ip := address.Addr(); {
	case ip.IsLoopback() && proxy.IsLoopback(host):
		return ""
	case ip == netip.IPv6Loopback() || ip == netip.AddrFrom4([4]byte{127, 0, 0, 1}):
		return net.JoinHostPort("localhost", strconv.Itoa(int(address.Port())))
	case ip.Is4():
		return address.String()
	}
	return ""
}

// tunnel connects to an origin, through the user's own proxy if that applies.
func (n *network) tunnel(ctx context.Context, o proxy.Origin) (net.Conn, error) {
	if o.Inner != nil {
		return n.tunnelVia(ctx, o.Inner, o.Host)
	}
	via, err := n.proxy(ctx, &url.URL{Scheme: "https", Host: o.Host})
	if err != nil {
		return nil, err
	}
	if via == nil || o.Address.IsValid() {
		return n.dial(ctx, o.Host, o)
	}
	return n.tunnelVia(ctx, via, o.Host)
}

// tunnelVia connects to a host through a proxy.
func (n *network) tunnelVia(ctx context.Context, via *url.URL, host string) (net.Conn, error) {
	if via.Scheme != "http" {
		return nil, fmt.Errorf("a tunnel cannot go through a %s proxy; add the host to NO_PROXY", via.Scheme)
	}
	conn, err := n.dial(ctx, net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")), proxy.Origin{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() }) // which ends the wait for the proxy
	err = askForTunnel(conn, via.User, host)
	switch {
	case !unwatch():
		return nil, fmt.Errorf("the proxy %s did not answer: %w", via.Host, context.Cause(ctx))
	case err != nil:
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// askForTunnel sends CONNECT to a proxy, and reads its answer. user may be nil.
func askForTunnel(conn net.Conn, user *url.Userinfo, host string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: host}, Host: host, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	res, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), req) //nolint:bodyclose // what follows is the tunnel's
	if err == nil && res.StatusCode != http.StatusOK {
		return errors.New("the proxy answered " + res.Status)
	}
	return err
}

// handshake secures a connection as transport itself would.
func handshake(ctx context.Context, raw net.Conn, address string, transport *http.Transport) (net.Conn, error) {
	config := transport.TLSClientConfig.Clone() // the transport has added HTTP/2 to it by now
	config.ServerName = (&url.URL{Host: address}).Hostname()
	ctx, cancel := context.WithTimeout(ctx, transport.TLSHandshakeTimeout)
	defer cancel()
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close() // the handshake's error says more
		return nil, err
	}
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil
	}
	return &headConn{Conn: conn}, nil
}

// A byteReader reads a byte at a time, so that a buffer over it takes no more than is used.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }

// outbound returns a copy of req that is fit to send upstream.
func (s *Session) outbound(ctx context.Context, req *http.Request) *http.Request {
	out := req.Clone(ctx)
	if out.Header == nil {
		out.Header = http.Header{}
	}
	out.Header.Del(exchange.ScopeHeader)
	out.Header.Del(exchange.RoundHeader)
	out.Header.Del(exchange.LaneHeader)
	// Some model servers close a connection that they promised to keep. An empty
	// entry here is never sent, but lets net/http try a fresh connection when a kept
	// one proves dead. Other calls may have effects, so they are never sent twice.
	if _, set := out.Header["Idempotency-Key"]; !set && s.isKnownModelURL(req.URL) {
		out.Header["Idempotency-Key"] = nil
	}
	return out
}
