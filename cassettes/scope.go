package cassettes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/wire"
)

// A request chooses its [Scope] with these headers, which are never forwarded.
const (
	ScopeHeader = wire.ScopeHeader // "Retake-Scope"
	RoundHeader = wire.RoundHeader // "Retake-Round"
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

// PortableName returns name if every file system takes it as one path element,
// and otherwise a slug of it with a hash. Applying it twice changes nothing.
func PortableName(name string) string {
	const longest = 100
	if name == "" || len(name) <= longest && isPortable(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return slug(name, 72) + "-" + hex.EncodeToString(sum[:5])
}

func isPortable(name string) bool {
	stem, _, _ := strings.Cut(strings.ToUpper(name), ".")
	device := slices.Contains([]string{"CON", "PRN", "AUX", "NUL"}, stem) ||
		len(stem) == 4 && (strings.HasPrefix(stem, "COM") || strings.HasPrefix(stem, "LPT")) && stem[3] <= '9'
	odd := func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune("_-.[]#", r) }
	return !device && !strings.ContainsFunc(name, odd) && name[0] != '.' && name[0] != '-' &&
		!strings.HasSuffix(name, ".") && !isCassette(name) && name != memoFile
}

// slug returns the letters and digits of text, with dashes between the words, in
// at most n bytes. A long text keeps its end, which says the most.
func slug(text string, n int) string {
	s := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isAlnum(r) && r != '_' }), "-")
	if len(s) > n {
		s = s[:n/3] + "-" + s[len(s)-(n-n/3-1):]
	}
	return cmp.Or(s, "x")
}

func isAlnum(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
