package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
)

// A Route is a local address that stands for a base URL, for clients and
// loopback servers that skip proxies. The program finds it in a variable.
type Route struct {
	Var string
	// live is where requests are sent. It has no host if only the folder names the
	// route, since what a folder remembers must never choose an upstream.
	live *url.URL
	// filed is the URL under which requests are stored and matched.
	filed *url.URL
	// style is "ws" or "grpc" if the user gave such a scheme, which stands for "http".
	style string
}

// styleOf returns the style of a route's address.
func styleOf(address string) string {
	for _, style := range []string{"ws", "grpc"} {
		if strings.HasPrefix(address, style+"://") || strings.HasPrefix(address, style+"s://") {
			return style
		}
	}
	return ""
}

// local returns the value of the route's variable, if it is served at a HOST:PORT.
func (r Route) local(address string) string {
	if r.style == "grpc" {
		return address // its clients take no URL
	}
	return (&url.URL{Scheme: cmp.Or(r.style, "http"), Host: address, Path: r.live.Path, RawPath: r.live.RawPath, RawQuery: r.live.RawQuery}).String()
}

// Live returns the URL that the route leads to. It has no host if only the folder names the route.
func (r Route) Live() *url.URL { return r.live }

// Filed returns the URL under which the route's requests are stored.
func (r Route) Filed() *url.URL { return r.filed }

// Routes returns the routes of a run: the VAR=URL of each flag, then the known
// base-URL variables that env sets, then the manifest's other routes. In a run that
// replays, remembered is true and those need no variable. Otherwise each leads
// where env says, and is left out if env does not set it.
func Routes(flags []string, env environ.Env, folder *store.Folder, manifest store.Manifest, remembered bool) ([]Route, error) {
	var routes []Route
	routed := func(name string) bool {
		return slices.ContainsFunc(routes, func(r Route) bool { return r.Var == name })
	}
	add := func(name string, live *url.URL, style string) {
		routes = append(routes, Route{name, live, filedURL(name, live, folder, manifest), style})
	}
	for _, flag := range flags {
		name, address, _ := strings.Cut(flag, "=")
		live, ok := parseBase(address)
		if !ok || !IsIdentifier(name) || !strings.Contains(address, "://") || routed(name) {
			return nil, fmt.Errorf("--route %s: write VAR=URL, once for each variable, such as CRM_URL=https://crm.example.com/v2", name)
		}
		add(name, live, styleOf(address))
	}
	for _, p := range provider.All() {
		for _, name := range p.BaseVars {
			if live, ok := parseBase(p.Base(env.Get(name))); ok && !routed(name) {
				add(name, live, styleOf(env.Get(name)))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(manifest.Routes)) {
		old, ok := parseBase(manifest.Routes[name])
		if !ok || !IsURLName(name) || routed(name) {
			continue
		}
		if remembered {
			routes = append(routes, Route{name, &url.URL{Scheme: "http", Path: old.Path, RawPath: old.RawPath, RawQuery: old.RawQuery}, old, styleOf(manifest.Routes[name])})
		} else if live, ok := parseBase(env.Get(name)); ok {
			add(name, live, styleOf(env.Get(name)))
		}
	}
	return routes, nil
}

// filedURL returns the URL under which a route's requests are stored. A local server may
// get a new port on each run, even one that another had. So it is filed by its variable,
// as http://crm-url.route, unless the folder has filed it by an address before.
func filedURL(name string, live *url.URL, folder *store.Folder, manifest store.Manifest) *url.URL {
	if !IsLoopback(live.Host) {
		return live
	}
	filed := &url.URL{Scheme: "http", Host: strings.ToLower(strings.ReplaceAll(name, "_", "-")) + ".route", Path: live.Path, RawQuery: live.RawQuery}
	old, isRemembered := parseBase(manifest.Routes[name])
	isAnothers := slices.ContainsFunc(slices.Collect(maps.Values(manifest.Routes)), func(address string) bool {
		other, ok := parseBase(address)
		return ok && other.Host == live.Host
	})
	switch {
	case isRemembered && IsLoopback(old.Host): // by an older retake
		filed.Scheme, filed.Host = old.Scheme, old.Host
	case !isRemembered && !isAnothers && folder != nil && folder.HasHost(live.Host): // by an import, or the Go library
		return live
	}
	return filed
}

func parseBase(address string) (*url.URL, bool) {
	if style := styleOf(address); style != "" {
		address = "http" + strings.TrimPrefix(address, style)
	}
	u, err := url.Parse(address)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// Remember has take's folder remember the routes, and the keys that the SDKs
// behind them demand.
func Remember(take *store.Take, routes []Route) {
	for _, r := range routes {
		filed := *r.filed
		filed.User, filed.Scheme = nil, strings.Replace(filed.Scheme, "http", cmp.Or(r.style, "http"), 1)
		take.Folder().Policy().Scrubber().LearnPath(filed.Path)
		p, _ := provider.WithBaseVar(r.Var)
		take.Remember(map[string]string{r.Var: filed.String()}, p.Keys...)
	}
}

// IsURLName reports whether a variable's name says that it holds a service's
// address. A folder can set no other variable to one.
func IsURLName(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	return IsIdentifier(name) && !strings.Contains(strings.ToUpper(name), "PROXY") &&
		(slices.Contains([]string{"URL", "URI", "ENDPOINT", "HOST", "BASEURL"}, words[len(words)-1]) ||
			strings.HasSuffix(name, "_API_BASE") || strings.HasPrefix(name, "AWS_ENDPOINT_URL_"))
}

// IsIdentifier reports whether name can be that of a variable.
func IsIdentifier(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}
