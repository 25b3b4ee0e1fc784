package proxy

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/storage/exchange"
)

// A request's context says how it came: on which connection, which may be a tunnel,
// to which route's port, and whether with the mark of [Unrecorded].
type (
	connKey       struct{}
	routeKey      struct{}
	unrecordedKey struct{}
)

func (p *Proxy) handler() http.Handler {
	forward := &httputil.ReverseProxy{
		Rewrite:        rewrite,
		Transport:      p.opts.Transport,
		ModifyResponse: markWhole,
		BufferPool:     buffers{},
		ErrorHandler:   p.abort,
		ErrorLog:       log.New(io.Discard, "", 0), // a broken body is passed on as broken
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.handling.RLock()
		defer p.handling.RUnlock()
		conn := r.Context().Value(connKey{}).(net.Conn)
		_, tunnelled := conn.(*tunnel)
		routed := r.Context().Value(routeKey{}) != nil
		proxied := r.Method == http.MethodConnect || r.URL.IsAbs()
		switch {
		case tunnelled && r.Method == http.MethodConnect:
			http.Error(w, "retake: cannot open a tunnel inside a tunnel", http.StatusNotImplemented)
		case !tunnelled && p.opts.Control != nil && strings.HasPrefix(r.URL.Path, controlPrefix):
			p.control(w, r)
		case !tunnelled && proxied && !p.authorised(r):
			w.Header().Set("Proxy-Authenticate", `Basic realm="retake"`)
			http.Error(w, "retake: this proxy needs its token; use the HTTPS_PROXY value that it printed", http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect:
			p.connect(w, r)
		case !tunnelled && !proxied && !IsLoopback(r.Host):
			// A web page can point a name of its own at this port, but not forge Host.
			http.Error(w, "retake: a route answers only to 127.0.0.1 or localhost", http.StatusForbidden)
		case !tunnelled && !proxied && !routed:
			http.Error(w, "retake: this port is a proxy; set HTTPS_PROXY to it, or add --route VAR=URL to call it directly", http.StatusBadRequest)
		default:
			if exchange.IsUpgrade(r) { // once upgraded, its connection is no longer the server's to close
				defer context.AfterFunc(r.Context(), func() { _ = conn.Close() })()
			}
			if isUnrecorded(r) {
				r = r.WithContext(context.WithValue(r.Context(), unrecordedKey{}, true))
			}
			w.Header()["Content-Type"] = nil // a reply with none must not get a guessed one
			// A gRPC client would take these for the server's metadata.
			if exchange.IsGRPC(r) {
				w.Header()["Date"], w.Header()["Content-Length"] = nil, nil
			}
			reply := &replyWriter{ResponseWriter: w, isLast: mayReuseDeadConnection(r), release: func() {}}
			if r.Proto == "HTTP/1.1" && r.Method != http.MethodHead {
				reply.conn, _ = conn.(gatherer)
			}
			forward.ServeHTTP(reply, r)
			reply.release()
		}
	})
}

// control passes on a call of the protocol, if its path has the run's token.
func (p *Proxy) control(w http.ResponseWriter, r *http.Request) {
	start := r.URL.Path[:min(len(r.URL.Path), len(p.controlPath))]
	if subtle.ConstantTimeCompare([]byte(start), []byte(p.controlPath)) != 1 {
		http.Error(w, `{"error": "that is not this run's `+protocol.Variable+`"}`, http.StatusForbidden)
		return
	}
	http.StripPrefix(p.controlPath, p.opts.Control).ServeHTTP(w, r)
}

func (p *Proxy) authorised(r *http.Request) bool {
	if p.opts.Token == "" {
		return true
	}
	user, password := proxyAuth(r)
	return subtle.ConstantTimeCompare([]byte(password), []byte(p.opts.Token)) == 1 && (user == tokenUser || user == unrecordedUser)
}

// rewrite addresses a request to the host that its client meant, and changes
// nothing else that is sent, so that a signed request stays valid.
func rewrite(r *httputil.ProxyRequest) {
	ctx, to := r.In.Context(), r.Out.URL
	to.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
	if !exchange.IsUpgrade(r.In) { // an offer of h2c, if taken up, would hide what follows
		r.Out.Header.Del("Upgrade")
		r.Out.Header.Del("Connection")
	}
	// Clients disagree on how to send anything but ASCII, so a scope may be escaped.
	if scope, err := url.PathUnescape(r.In.Header.Get(exchange.ScopeHeader)); err == nil && scope != "" {
		r.Out.Header.Set(exchange.ScopeHeader, scope)
	}
	route, _ := ctx.Value(routeKey{}).(*Route)
	t, tunnelled := ctx.Value(connKey{}).(*tunnel)
	if tunnelled {
		to.Scheme, to.Host, route = t.scheme, t.hostOf(r.In), t.route
		to.Host = strings.TrimSuffix(to.Host, map[string]string{"http": ":80", "https": ":443"}[t.scheme])
	}
	if route != nil && (tunnelled || !to.IsAbs() || isOwn(ctx, to)) {
		to.Scheme, to.Host, r.Out.Host = route.live.Scheme, route.live.Host, ""
		if password, ok := route.live.User.Password(); ok && r.Out.Header.Get("Authorization") == "" {
			r.Out.SetBasicAuth(route.live.User.Username(), password)
		}
		r.Out = r.Out.WithContext(exchange.WithOrigin(ctx, route.filed))
	}
}

// isOwn reports whether u names the listener that the request came to, as it does
// from a client that ignores NO_PROXY.
func isOwn(ctx context.Context, u *url.URL) bool {
	local, ok := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	return ok && strings.EqualFold(u.Host, local.String())
}

// abort drops the client's connection as the upstream dropped ours, so that the
// client sees the same kind of failure live and in replay.
func (p *Proxy) abort(_ http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil && !errors.Is(err, context.Canceled) {
		p.opts.Warn("%s %s failed: %v", r.Method, r.URL.Host+r.URL.Path, err)
	}
	panic(http.ErrAbortHandler)
}
