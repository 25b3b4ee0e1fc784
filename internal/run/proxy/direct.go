package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// A Direct is a connection that skipped the proxy, and was taken over.
type Direct struct {
	net.Conn
	Origin Origin
	// IsLocal says that it is to be left as it is, like one to any local server.
	IsLocal bool
	// IsShared says that several hosts have its address, so that Origin may name the wrong one.
	IsShared bool
	// Route is the one that stands for its address, or nil.
	Route *Route
	// Inner becomes that of its origin, unless it is passed or cannot be read.
	Inner *url.URL
	// Context holds the client's arguments and environment, which show whether it was told
	// to trust the proxy's CA. If nil, it is taken to.
	Context []byte
}

// Why a connection cannot be read.
const (
	notHTTP   = "does not speak HTTP"
	Distrusts = "does not trust this run's certificate"
)

// webPorts are those on which the client is taken to speak first.
var webPorts = []string{"80", "443", "8000", "8080", "8443"}

// otherPorts are those on which TLS carries something other than HTTP, such as mail or Redis.
var otherPorts = []string{"465", "636", "993", "995", "5432", "5671", "6379", "6380", "8883", "9093", "27017"}

// Adopt serves a connection as if it had come through the proxy.
func (p *Proxy) Adopt(d Direct) {
	p.handling.RLock()
	defer p.handling.RUnlock()
	t := &tunnel{origin: d.Origin, route: d.Route, isGuess: true}
	t.Conn, t.buffered = d.Conn, bufio.NewReaderSize(d.Conn, largestRecord)
	p.attend(t, func() (net.Conn, error) {
		if d.IsLocal || !d.IsShared && p.opts.Gate.Passes(t.origin) {
			return nil, p.relay(t, "", "")
		}
		obstacle, err := p.inspect(t, d.Context)
		isNamedByRequests := t.isGuess && obstacle == ""
		switch {
		case err != nil:
			return nil, err // the client has left without a word, as a spare connection does
		case !isNamedByRequests && p.opts.Gate.Passes(t.origin), obstacle != "" && p.opts.Gate.Unreadable(t.origin, obstacle):
			return nil, p.relay(t, "", "")
		case obstacle != "":
			return nil, nil
		case d.Inner != nil:
			t.origin.Inner = d.Inner
			return nil, p.relay(t, "", "")
		}
		conn, err := p.open(t)
		if t.scheme == "https" && p.running.Err() == nil {
			p.noteHandshake(t, err)
		}
		return conn, err
	})
}

// client identifies the program that made a direct connection, and the host that it wants.
func (t *tunnel) client() string { return t.origin.Process + " " + t.origin.Host }

// noteHandshake learns from a handshake whether a direct client trusts the run's certificate.
// Many clients just hang up on one. But so does a client that gives up a spare connection or a
// cancelled request, and that is the likelier cause once it has accepted the certificate.
func (p *Proxy) noteHandshake(t *tunnel, err error) {
	if err == nil {
		p.trusts.Store(t.client(), true)
		return
	}
	if trusts, _ := p.trusts.Load(t.client()); trusts != true || isDistrust(err) {
		p.trusts.Store(t.client(), false)
		p.opts.Gate.Unreadable(t.origin, Distrusts)
	}
}

// inspect looks at a client's first bytes, and returns why its connection cannot be read, or
// "". It sets the origin's name from a TLS hello.
func (p *Proxy) inspect(t *tunnel, context []byte) (obstacle string, err error) {
	_, port, _ := net.SplitHostPort(t.origin.Host)
	// In some protocols the server speaks first. On the web's ports a silent client is only idle.
	if !slices.Contains(webPorts, port) && !t.origin.Routed {
		_ = t.SetReadDeadline(time.Now().Add(2 * time.Second)) // if it fails, so does reading
	}
	first, err := t.buffered.Peek(5)
	_ = t.SetReadDeadline(time.Time{})
	switch {
	case len(first) == 0 && !errors.Is(err, os.ErrDeadlineExceeded):
		return "", err
	case len(first) == 5 && first[0] == tlsHandshake:
		hello, _ := t.buffered.Peek(min(5+int(binary.BigEndian.Uint16(first[3:])), largestRecord)) // a part names nothing
		if name := serverName(hello); name != "" {
			t.origin.Host = net.JoinHostPort(name, port)
			t.isGuess = false
		}
		trusts, _ := p.trusts.Load(t.client())
		if slices.Contains(otherPorts, port) {
			return notHTTP, nil
		} else if context != nil && (trusts == false || !p.opts.Authority.isNamedIn(context)) {
			return Distrusts, nil
		}
		return "", nil
	}
	method, _, _ := strings.Cut(string(first), " ")
	if !slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELET", "OPTIO", "QUERY", "PROPF", "PRI"}, method) {
		return notHTTP, nil
	}
	return "", nil
}

// serverName returns the host that a TLS hello asks for, or "".
func serverName(hello []byte) (name string) {
	_ = tls.Server(recorded{Reader: bytes.NewReader(hello)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			name = strings.ToLower(info.ServerName)
			return nil, io.EOF // that is all that is wanted of the handshake
		},
	}).Handshake()
	return name
}

// recorded is a connection that says what a client has said, and listens to nothing.
type recorded struct {
	net.Conn
	*bytes.Reader
}

func (r recorded) Read(p []byte) (int, error) { return r.Reader.Read(p) }
func (recorded) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// Addresses returns those that the proxy itself listens on.
func (p *Proxy) Addresses() (addresses []netip.AddrPort) {
	for _, text := range append([]string{p.address}, p.routes...) {
		if address, err := netip.ParseAddrPort(text); err == nil {
			addresses = append(addresses, address, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port()))
		}
	}
	return addresses
}
