package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
	"time"
)

// newUpstream returns a transport for live calls, which leaves bodies as they
// are and honours the user's own proxy and SSL_CERT_FILE. Each of resolve is a
// HOST=IP:PORT that sends that host's connections to another address.
func newUpstream(resolve []string) (*http.Transport, error) {
	targets := map[string]string{}
	for _, flag := range resolve {
		host, target, _ := strings.Cut(flag, "=")
		if _, _, err := net.SplitHostPort(target); err != nil || host == "" {
			return nil, fmt.Errorf("--resolve %s: write HOST=IP:PORT, such as api.example.test=127.0.0.1:8443", flag)
		}
		targets[strings.ToLower(host)] = target
	}
	lookup := func(address string) string {
		address = strings.ToLower(address)
		if target, ok := targets[address]; ok {
			return target
		}
		return targets[(&url.URL{Host: address}).Hostname()]
	}
	dialer := &net.Dialer{Timeout: 30 * time.Second}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, cmp.Or(lookup(address), address))
	}
	transport := &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) {
			if lookup(req.URL.Host) != "" {
				return nil, nil
			}
			return http.ProxyFromEnvironment(req)
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &headConn{Conn: conn}, nil
		},
		TLSClientConfig:     &tls.Config{},
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: 30 * time.Second,
		ReadBufferSize:      16 << 10,
	}
	transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return handshake(ctx, raw, address, transport)
	}
	// Elsewhere Go reads the variable itself, and only when a call needs it.
	if file := os.Getenv("SSL_CERT_FILE"); file != "" && (runtime.GOOS == "darwin" || runtime.GOOS == "windows") {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("SSL_CERT_FILE: %w", err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		roots.AppendCertsFromPEM(pem)
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return transport, nil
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
