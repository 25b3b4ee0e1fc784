// Package match decides what form of an exchange is stored, and which requests are the
// same.
//
// [Policy.Compare] alone decides a match. The digests in an [Address] only say where to
// look for one.
package match

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/storage/scrub"
)

// DefaultMaxBody is the size limit of a body, unless [Settings] change it.
const DefaultMaxBody = 64 << 20

// ErrTooLarge marks the error for a body past the limit.
var ErrTooLarge = errors.New("larger than the limit")

// Settings adjust matching and storing. The zero value is strict and safe.
type Settings struct {
	Rules Rules
	Scrub scrub.Options
	// KeepHeaders names headers to store that would otherwise be dropped.
	KeepHeaders []string
	// MaxBody is the size limit of a body in bytes, before and after decoding.
	MaxBody int64
}

// A Policy applies [Settings], and remembers the credentials that it has seen.
// It is safe for concurrent use.
type Policy struct {
	settings Settings
	rules    []rule   // the first applies to every URL
	counted  []string // headers that the settings make count, in canonical form
	scrubber *scrub.Scrubber
	parts    partMemo
	headers  memo.Cache[headerKey, cleanHeader]
}

// NewPolicy checks settings and returns their policy. It treats the values of
// the credential-named variables in environ as secrets.
func NewPolicy(settings Settings, environ []string) (*Policy, error) {
	rules, err := settings.Rules.compile()
	if err != nil {
		return nil, err
	}
	settings.MaxBody = cmp.Or(settings.MaxBody, DefaultMaxBody)
	settings.KeepHeaders = canonicalNames(settings.KeepHeaders)
	return &Policy{settings: settings, rules: rules, counted: canonicalNames(settings.Rules.Headers), scrubber: scrub.New(settings.Scrub, environ)}, nil
}

// Scrubber returns the policy's scrubber, so that a run's other files and its
// logs lose the same secrets as its cassettes.
func (p *Policy) Scrubber() *scrub.Scrubber { return p.scrubber }

// MaxBody returns the size limit of a body.
func (p *Policy) MaxBody() int64 { return p.settings.MaxBody }

// TooLarge returns the error for a body past the limit, which what names.
func (p *Policy) TooLarge(what string) error {
	return fmt.Errorf("%s is %w of %s; raise max_body in retake.yaml, or leave its host out with --pass",
		what, ErrTooLarge, humanize.IBytes(uint64(p.settings.MaxBody)))
}

func (p *Policy) explain(what string, err error) error {
	switch {
	case errors.Is(err, httpbody.ErrTooLarge):
		return p.TooLarge(what)
	case err != nil:
		return fmt.Errorf("read %s: %w", what, err)
	}
	return nil
}
