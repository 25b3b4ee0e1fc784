package exchange

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
)

// A request chooses its [Scope] with these headers, which are never forwarded.
const (
	ScopeHeader = "Retake-Scope"
	RoundHeader = "Retake-Round"
)

// A Scope is a sub-folder with recordings and an order of its own, typically
// those of one test.
type Scope struct {
	// Name is any text. It is empty for the folder itself.
	Name string
	// Round tells one run of a test from the next. Each round is served the
	// scope's replies from the first, and replaces what an earlier round recorded.
	Round string
}

// routing is what a request's context says about where it is filed.
type routing struct {
	scope  Scope
	origin *url.URL
}

type routingKey struct{}

func routingOf(ctx context.Context) routing {
	r, _ := ctx.Value(routingKey{}).(routing)
	return r
}

// WithScope returns a context whose requests belong to scope, whatever their
// headers say.
func WithScope(ctx context.Context, scope Scope) context.Context {
	r := routingOf(ctx)
	r.scope = scope
	return context.WithValue(ctx, routingKey{}, r)
}

// WithOrigin returns a context whose requests are stored and matched as if they
// went to origin's scheme and host. It keeps recordings valid for a test server
// that gets a new port on each run, and never changes where a request is sent.
func WithOrigin(ctx context.Context, origin *url.URL) context.Context {
	r := routingOf(ctx)
	r.origin = origin
	return context.WithValue(ctx, routingKey{}, r)
}

// ScopeOf returns the scope that req names in its context or else its headers.
// With neither, the scope's name is fallback.
func ScopeOf(req *http.Request, fallback string) Scope {
	if scope := routingOf(req.Context()).scope; scope.Name != "" {
		return scope
	}
	return Scope{cmp.Or(req.Header.Get(ScopeHeader), fallback), req.Header.Get(RoundHeader)}
}

// FiledURL returns the URL under which req is stored and matched.
func FiledURL(req *http.Request) string {
	u := *req.URL
	u.Fragment = ""
	if origin := routingOf(req.Context()).origin; origin != nil {
		u.Scheme, u.Host = origin.Scheme, origin.Host
	}
	return u.String()
}
