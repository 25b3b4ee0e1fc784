package exchange

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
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

// stepMark stands between a scope's name and that of a call inside it.
const stepMark = "» "

// Step returns the scope for the traffic of one call of a step, such as "draft.1". Its folder
// lies inside that of s, and the two are published together.
func (s Scope) Step(call string) Scope {
	if s.Name != "" {
		s.Name += " "
	}
	s.Name += stepMark + call
	return s
}

// CutStep undoes [Scope.Step]: it splits "test_a » draft.1" into "test_a" and "draft.1".
func CutStep(name string) (outer, call string, isStep bool) {
	i := strings.LastIndex(name, stepMark)
	if i < 0 || !IsCall(name[i+len(stepMark):]) {
		return name, "", false
	}
	return strings.TrimSuffix(name[:i], " "), name[i+len(stepMark):], true
}

// IsCall reports whether a name is one word that ends in a dot and a number, as "draft.1" does.
func IsCall(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return stem != name && len(stem) > 1 && strings.HasSuffix(stem, ".") && !strings.ContainsAny(stem, " /")
}

// TopScope returns the name of the scope that a step's scope is inside, or else name itself.
func TopScope(name string) string {
	for isStep := true; isStep; {
		name, _, isStep = CutStep(name)
	}
	return name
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
