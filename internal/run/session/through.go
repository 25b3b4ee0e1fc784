package session

import (
	"slices"
	"strings"
)

// MayLetThrough reports whether a request that reaches the proxy in a replay could go live,
// because its host is passed or listed in NO_PROXY.
func (s *Session) MayLetThrough() bool {
	listed := strings.FieldsFunc(s.opts.Env.Get("no_proxy")+","+s.opts.Env.Get("NO_PROXY"), func(c rune) bool { return c == ',' || c == ' ' })
	isRemote := func(host string) bool { return !slices.Contains([]string{"localhost", "127.0.0.1", "::1", "*"}, host) }
	return len(s.hosts.pass) > 0 || slices.ContainsFunc(listed, isRemote)
}

// Ports returns those on which the proxy and its routes listen.
func (l *Launcher) Ports() (ports []uint16) {
	for _, address := range l.proxy.Addresses() {
		ports = append(ports, address.Port())
	}
	return ports
}
