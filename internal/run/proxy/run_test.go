package proxy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/run/session"
)

// origin is the made-up service that the tests call.
const origin = "https://api.test"

// A run is a proxy in front of a session, as record and replay set one up.
type run struct {
	t       *testing.T
	proxy   *proxy.Proxy
	session *session.Session
	vars    environ.Env
	log     *strings.Builder // safe to read once the run has finished
}

// recording starts a run that records into dir from a server that speaks HTTP/2
// or not.
func recording(t *testing.T, dir string, h2 bool, handler http.HandlerFunc) *run {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = h2
	server.StartTLS()
	t.Cleanup(server.Close)
	upstream := &http.Transport{ForceAttemptHTTP2: true, DisableCompression: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}
	upstream.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: server.Certificate().DNSNames[0]}
	upstream.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	return start(t, session.Live, session.Options{Record: dir, Upstream: upstream}, proxy.Options{})
}

func replaying(t *testing.T, dir string, opts proxy.Options) *run {
	t.Helper()
	return start(t, session.Replay, session.Options{Replay: dir}, opts)
}

func start(t *testing.T, source session.Source, sessionOpts session.Options, opts proxy.Options) *run {
	t.Helper()
	log := &strings.Builder{}
	sessionOpts.Log = zerolog.New(zerolog.SyncWriter(log)).Level(zerolog.WarnLevel)
	d := must(session.Open(sessionOpts))
	opts.Warn, opts.Gate = d.Warn, closedGate{}
	opts.Transport, opts.Authority = d.Transport(source, ""), must(proxy.NewAuthority(nil))
	r := &run{t: t, session: d, log: log, proxy: must(proxy.Start(opts))}
	r.vars = r.proxy.Variables(nil)
	t.Cleanup(func() {
		r.finish()
		if err := opts.Authority.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// finish ends the run as the exit of its program does.
func (r *run) finish() {
	r.t.Helper()
	r.proxy.Close()
	if _, err := r.session.Close(true); err != nil {
		r.t.Error(err)
	}
}

// client returns a client that knows only what a program is told.
func (r *run) client(h2 bool) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(r.vars["SSL_CERT_FILE"])))
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(must(url.Parse(r.vars["HTTPS_PROXY"]))),
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: h2,
	}}
}

// A reply is as much of a response as came.
type reply struct {
	status, proto int
	body          string
	err           error
}

func get(client *http.Client, address string) reply {
	return do(client, must(http.NewRequest(http.MethodGet, address, nil)))
}

func do(client *http.Client, req *http.Request) reply {
	res, err := client.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return reply{res.StatusCode, res.ProtoMajor, string(body), err}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// closedGate passes nothing.
type closedGate struct{ proxy.Gate }

func (closedGate) Passes(proxy.Origin) bool { return false }
