package session

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// usersProxy returns the URL of a proxy that answers CONNECT with a handler.
func usersProxy(t *testing.T, handler http.HandlerFunc) *url.URL {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

func TestATunnelGivesUpOnASilentProxyWithItsClient(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	via := usersProxy(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack() // HTTP/1 allows it
		defer conn.Close()
		hangUp()
		_, _ = io.Copy(io.Discard, conn) // until the tunnel gives up
	})
	if _, err := new(network).tunnelVia(ctx, via, "shop.test:443"); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestATunnelSendsAProxysUserThatHasNoPassword(t *testing.T) {
	via := usersProxy(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic YW5uOg==" { // "ann:"
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
	})
	via.User = url.User("ann")
	conn, err := new(network).tunnelVia(t.Context(), via, "shop.test:443")
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}
