package proxy

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/protocol"
)

const tokenUser = "retake"

// Variables returns what to set, on top of env, for a program to use the proxy.
func (p *Proxy) Variables(env environ.Env) environ.Env {
	address := &url.URL{Scheme: "http", Host: p.address}
	host, port := address.Hostname(), address.Port()
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
		address.Host = net.JoinHostPort(host, port)
	}
	if p.opts.Token != "" {
		address.User = url.UserPassword(tokenUser, p.opts.Token)
	}
	ca := p.opts.Authority
	extend := func(name, options string) string { return strings.TrimSpace(env.Get(name) + " " + options) }
	// NODE_USE_ENV_PROXY still holds when an npm script replaces NODE_OPTIONS.
	vars := environ.Env{
		"RETAKE_PROXY":        address.String(),
		"NODE_USE_ENV_PROXY":  "1",
		"NODE_EXTRA_CA_CERTS": ca.extraFile,
		"NODE_OPTIONS":        extend("NODE_OPTIONS", "--require "+strconv.Quote(filepath.ToSlash(ca.preloadFile))),
		"JAVA_TOOL_OPTIONS": extend("JAVA_TOOL_OPTIONS", fmt.Sprintf(
			`-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s -Djavax.net.ssl.trustStore="%[3]s" -Djavax.net.ssl.trustStoreType=PKCS12`,
			host, port, ca.javaFile)),
	}
	// The user's own NO_PROXY is replaced, so that the session can decide about its hosts.
	for name, value := range map[string]string{"HTTPS_PROXY": address.String(), "HTTP_PROXY": address.String(), "NO_PROXY": "127.0.0.1,localhost,::1"} {
		vars[name], vars[strings.ToLower(name)] = value, value
	}
	if p.opts.Control != nil {
		vars[protocol.Variable] = "http://" + address.Host + p.controlPath
	} else if env.Get(protocol.Variable) != "" { // that of an outer retake
		vars[protocol.Variable] = ""
	}
	for _, name := range bundleVariables {
		vars[name] = ca.bundleFile
	}
	for i, route := range p.opts.Routes {
		vars[route.Var] = route.local(p.routes[i])
		if route.Var == "AZURE_OPENAI_ENDPOINT" && route.filed.Scheme == "https" { // its SDKs refuse any other scheme
			vars[route.Var] = route.filed.String()
		}
	}
	return vars
}
