package session

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"runtime"
	"slices"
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
	transport := &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) {
			if lookup(req.URL.Host) != "" {
				return nil, nil
			}
			return http.ProxyFromEnvironment(req)
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if target := lookup(address); target != "" {
				address = target
			}
			return dialer.DialContext(ctx, network, address)
		},
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: 30 * time.Second,
		ReadBufferSize:      16 << 10,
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

// listed reports whether a URL's host matches one of patterns, such as
// "example.com", "*.example.com" or "localhost:9000".
func listed(patterns []string, u *url.URL) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		matched, _ := path.Match(pattern, strings.ToLower(u.Hostname())) // a bad pattern matches nothing
		return u.Host != "" && (matched || pattern == strings.ToLower(u.Host))
	})
}
