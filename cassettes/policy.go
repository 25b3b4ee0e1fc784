package cassettes

import (
	"crypto/sha256"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

// Settings adjust matching and storing, as retake.yaml does for the command. The
// zero value is strict and safe.
type Settings struct {
	Match Match
	// ScrubFields names more fields whose values are secrets.
	ScrubFields []string
	// ScrubKeep lists values that are no secret.
	ScrubKeep []string
	// KeepHeaders names more headers to store.
	KeepHeaders []string
	// MaxBody is the size limit of a body in bytes. Zero means 64 MiB.
	MaxBody int64
}

// Match holds the rules by which requests that differ count as the same. Each field
// is the list of that name under match in retake.yaml.
type Match struct {
	Ignore        []string
	Mask          []string
	Headers       []string
	IgnoreHeaders []string
	Unordered     []string
}

// A Policy applies [Settings], and remembers the credentials that it has seen.
// It is safe for concurrent use.
type Policy match.Policy

// NewPolicy checks settings and returns their policy. It treats the values of
// the credential-named variables in environ as secrets.
func NewPolicy(settings Settings, environ []string) (*Policy, error) {
	m := settings.Match
	policy, err := match.NewPolicy(match.Settings{
		Rules: match.Rules{Rule: match.Rule{Ignore: m.Ignore, Unordered: m.Unordered, Mask: m.Mask, IgnoreHeaders: m.IgnoreHeaders}, Headers: m.Headers},
		Scrub: scrub.Options{Fields: settings.ScrubFields, Keep: settings.ScrubKeep}, KeepHeaders: settings.KeepHeaders, MaxBody: settings.MaxBody,
	}, environ)
	return (*Policy)(policy), err
}

// A Key is equal for requests that are the same under the settings. Replay also matches
// those that differ in their runs' dates and folders, which a key knows nothing of.
type Key [sha256.Size]byte

// Key returns the key of a request.
func (p *Policy) Key(r Request) Key {
	request := exchange.Request{Method: r.Method, URL: r.URL, Header: r.Header, Body: r.Body}
	return Key((*match.Policy)(p).Prepare(exchange.Exchange{Request: request}).Key())
}
