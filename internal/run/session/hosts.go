package session

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/storage/exchange"
)

// hosts holds the URL patterns of a run's flags and settings; see [Options].
type hosts struct {
	pass, block, capture []urlpattern.Pattern
	stubs                []config.Stub
}

func newHosts(opts Options) (h hosts, err error) {
	if h.pass, err = urlpattern.ParseAll(opts.Pass...); err != nil {
		return h, fmt.Errorf("--pass %w", err)
	}
	if h.block, err = urlpattern.ParseAll(opts.Block...); err != nil {
		return h, fmt.Errorf("--block %w", err)
	}
	for _, host := range slices.Concat(opts.Capture, opts.Settings.Capture) {
		p, err := urlpattern.Parse(host)
		if _, port, _ := net.SplitHostPort(host); err != nil || port == "" || strings.Contains(host, "/") {
			return h, fmt.Errorf("--capture %s: write HOST:PORT, such as localhost:8000", host)
		}
		h.capture = append(h.capture, p)
	}
	stubs, err := urlpattern.ParseAll(opts.Stub...)
	if err != nil {
		return h, fmt.Errorf("--stub %w", err)
	}
	for _, p := range stubs {
		h.stubs = append(h.stubs, config.Stub{URL: config.Pattern{Pattern: p}})
	}
	for _, p := range opts.Settings.Pass {
		h.pass = append(h.pass, p.Pattern)
	}
	for _, p := range opts.Settings.Block {
		h.block = append(h.block, p.Pattern)
	}
	h.stubs = append(h.stubs, opts.Settings.Stub...)
	return h, nil
}

// fits reports whether one of patterns fits where a request goes, or where it is filed.
func fits(req *http.Request, patterns ...urlpattern.Pattern) bool {
	if len(patterns) == 0 {
		return false
	}
	filed, err := url.Parse(exchange.FiledURL(req))
	return urlpattern.Any(patterns, req.URL) || err == nil && urlpattern.Any(patterns, filed)
}

func (h hosts) stubFor(req *http.Request) (config.Stub, bool) {
	if i := slices.IndexFunc(h.stubs, func(s config.Stub) bool { return fits(req, s.URL.Pattern) }); i >= 0 {
		return h.stubs[i], true
	}
	return config.Stub{}, false
}

// stubbed returns a stub's reply, in the protocol of the request.
func stubbed(req *http.Request, stub config.Stub) *http.Response {
	if exchange.IsGRPC(req) {
		return duplex.CallSuccess(req)
	}
	status, header := cmp.Or(stub.Status, http.StatusOK), http.Header{"Content-Type": {"application/json"}}
	body := []byte(jsonval.Text(stub.Body))
	switch {
	case status == http.StatusNoContent || stub.Body == nil && strings.Contains(req.Header.Get("Content-Type"), "proto"): // an empty message is valid
		header, body = http.Header{"Content-Type": req.Header["Content-Type"]}, nil
	case stub.Body == nil:
		body = []byte("{}")
	case !jsonval.Valid(body):
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	return exchange.Reply(req, status, header, body)
}

// touchesHost reports whether one of patterns fits some URL of a host.
func touchesHost(patterns []urlpattern.Pattern, host string) bool {
	return slices.ContainsFunc(patterns, func(p urlpattern.Pattern) bool {
		some, _ := p.MatchHost(host)
		return some
	})
}

// coversHost reports whether one of patterns fits every URL of a host, which may go by several names.
func coversHost(patterns []urlpattern.Pattern, names ...string) bool {
	for _, p := range patterns {
		for _, name := range names {
			if _, all := p.MatchHost(name); all {
				return true
			}
		}
	}
	return false
}

// refused returns the patterns of the requests that are blocked or stubbed.
func (h hosts) refused() []urlpattern.Pattern {
	patterns := slices.Clone(h.block)
	for _, stub := range h.stubs {
		patterns = append(patterns, stub.URL.Pattern)
	}
	return patterns
}

// withPort returns a URL's HOST:PORT, also if the port is its scheme's default.
func withPort(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), urlpattern.Port(u))
}
