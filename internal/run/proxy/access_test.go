package proxy_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/store"
)

// A request that gets past the proxy's guards is counted by the session.
func admitted(r *run, request func() reply) (reply, bool) {
	before := r.session.Tally().Requests
	got := request()
	return got, r.session.Tally().Requests > before
}

func TestTokenGuardsTheProxy(t *testing.T) {
	for name, opts := range map[string]proxy.Options{
		"given on loopback": {Token: "p@ss word"},
		"made off loopback": {Listen: "0.0.0.0:0"},
	} {
		t.Run(name, func(t *testing.T) {
			opts.Routes = must(proxy.Routes([]string{"API_URL=" + origin}, nil, nil, store.Manifest{}, false))
			r := replaying(t, t.TempDir(), opts)
			address := must(url.Parse(r.vars["HTTPS_PROXY"]))
			right := address.User
			for _, user := range []*url.Userinfo{right, nil, url.UserPassword("retake", "guess")} {
				address.User = user
				r.vars["HTTPS_PROXY"] = address.String()
				for _, target := range []string{origin, "http://api.test"} {
					got, in := admitted(r, func() reply { return get(r.client(false), target) })
					if want := user != nil && user == right; in != want {
						t.Errorf("%s as %q: admitted is %v, want %v: %+v", target, user, in, want, got)
					}
				}
			}
			// A route takes no token, so it must not share the guarded port.
			if got, in := admitted(r, func() reply { return get(http.DefaultClient, "http://"+address.Host) }); in {
				t.Errorf("a direct request to the guarded port was admitted: %+v", got)
			}
		})
	}
}

func TestRouteRefusesReboundNames(t *testing.T) {
	r := replaying(t, t.TempDir(), proxy.Options{Routes: must(proxy.Routes([]string{"API_URL=" + origin}, nil, nil, store.Manifest{}, false))})
	for host, want := range map[string]bool{
		"127.0.0.1:80": true, "LOCALHOST": true, "[::1]:80": true,
		"page.test": false, "localhost.page.test": false, "127.0.0.1.page.test:80": false,
	} {
		req := must(http.NewRequest(http.MethodGet, r.vars["API_URL"], nil))
		req.Host = host
		if got, in := admitted(r, func() reply { return do(http.DefaultClient, req) }); in != want {
			t.Errorf("Host %s: admitted is %v, want %v: %+v", host, in, want, got)
		}
	}
}

func TestBarePortMeansLoopback(t *testing.T) {
	r := replaying(t, t.TempDir(), proxy.Options{Listen: ":0"})
	if address := must(url.Parse(r.vars["HTTPS_PROXY"])); address.Hostname() != "127.0.0.1" || address.User != nil {
		t.Errorf("the proxy is at %s, want loopback with no token", address)
	}
}
