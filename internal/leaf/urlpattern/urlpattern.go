// Package urlpattern matches URLs against patterns such as "*.example.com",
// "localhost:9200" and "https://api.example.com/v1/traces/*/spans".
package urlpattern

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/match"
)

// A Pattern is a host, with an optional scheme, port and path. A * in the host stands
// for any text, and one in the path for any text within a segment. A path also matches
// all that lies below it.
type Pattern struct {
	text, scheme, host, port string
	segments                 []string
}

// Parse reads a pattern. One that no URL could match is an error.
func Parse(text string) (Pattern, error) {
	p := Pattern{text: text}
	rest := text
	if scheme, after, ok := strings.Cut(text, "://"); ok {
		p.scheme, rest = strings.ToLower(scheme), after
	}
	if p.scheme == "ws" || p.scheme == "wss" { // a WebSocket starts as an HTTP request
		p.scheme = strings.Replace(p.scheme, "ws", "http", 1)
	}
	authority, path, _ := strings.Cut(rest, "/")
	p.host = strings.Trim(strings.ToLower(authority), "[]")
	if host, port, err := net.SplitHostPort(authority); err == nil {
		p.host, p.port = strings.ToLower(host), port
	}
	plainPath, badEscape := url.PathUnescape(path)
	p.segments = strings.FieldsFunc(plainPath, func(c rune) bool { return c == '/' })

	_, notAddress := netip.ParseAddr(p.host)
	port, badPort := strconv.ParseUint(cmp.Or(strings.Trim(p.port, "*"), "1"), 10, 16)
	switch {
	case p.scheme != "" && p.scheme != "http" && p.scheme != "https":
		return p, p.wrong("its scheme is not http or https")
	case p.host == "" || strings.HasPrefix(p.host, "."):
		return p, p.wrong("it has no host; * stands for any")
	case notAddress != nil && strings.Trim(p.host, "abcdefghijklmnopqrstuvwxyz0123456789.-_*") != "", strings.Contains(p.host, ".."):
		return p, p.wrong("no host has such a name")
	case badPort != nil || port == 0 && !strings.Contains(p.port, "*"):
		return p, p.wrong("its port is no number from 1 to 65535")
	case badEscape != nil:
		return p, p.wrong("a % in its path starts no escape")
	case strings.ContainsAny(path, "?# "):
		return p, p.wrong("a query or a fragment cannot be matched")
	}
	return p, nil
}

func (p Pattern) wrong(why string) error {
	return fmt.Errorf("%q can match nothing: %s; write a host or a URL, such as *.example.com or example.com/v1/traces", p.text, why)
}

// ParseAll reads several patterns.
func ParseAll(texts ...string) (patterns []Pattern, err error) {
	patterns = make([]Pattern, len(texts))
	for i, text := range texts {
		if patterns[i], err = Parse(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// Match reports whether u fits the pattern.
func (p Pattern) Match(u *url.URL) bool {
	return Any([]Pattern{p}, u)
}

// Any reports whether u fits one of patterns.
func Any(patterns []Pattern, u *url.URL) bool {
	if u.Host == "" || len(patterns) == 0 {
		return false
	}
	host, port := strings.ToLower(u.Hostname()), Port(u)
	segments := strings.Split(strings.TrimPrefix(u.Path, "/"), "/")
	return slices.ContainsFunc(patterns, func(p Pattern) bool {
		return len(segments) >= len(p.segments) && slices.EqualFunc(segments[:len(p.segments)], p.segments, match.Match) &&
			match.Match(host, p.host) && (p.scheme == "" || p.scheme == u.Scheme) && (p.port == "" || match.Match(port, p.port))
	})
}

// Port returns a URL's port, or else the usual one of its scheme.
func Port(u *url.URL) string {
	switch u.Scheme {
	case "http":
		return cmp.Or(u.Port(), "80")
	case "https":
		return cmp.Or(u.Port(), "443")
	}
	return u.Port()
}

// MatchHost reports whether the pattern fits some URL of a host with its port, and whether
// it fits all of them. Port 80 is taken to speak HTTP, and any other HTTPS.
func (p Pattern) MatchHost(host string) (some, all bool) {
	whole := p
	whole.segments, whole.scheme = nil, ""
	some = whole.Match(&url.URL{Host: host})
	isPlain := strings.HasSuffix(host, ":80")
	return some, some && len(p.segments) == 0 && (p.scheme == "" || (p.scheme == "http") == isPlain)
}
