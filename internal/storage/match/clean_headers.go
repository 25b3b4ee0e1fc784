package match

import (
	"net/http"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// A cleanHeader is what is kept of a request's header.
type cleanHeader struct {
	header           http.Header
	caller           []string
	onlyPlaceholders bool
}

// A headerKey is equal for headers that are cleaned alike.
type headerKey struct {
	fields     memo.Digest
	generation int64 // of the scrubber
}

// cleanHeaderOf does its work once for each header, since a client's requests mostly have the same.
func (p *Policy) cleanHeaderOf(header http.Header) cleanHeader {
	key, size := headerKey{generation: p.scrubber.Generation()}, 0
	for name, values := range header {
		if name == "Content-Length" && p.isDropped(name, values) {
			continue // it differs in each request, and makes no difference to the result
		}
		text := strings.Join(values, "\n")
		key.fields, size = key.fields.With(memo.DigestOf(name, text)), size+len(name)+len(text)
	}
	return p.headers.Get(key, func() (cleanHeader, int) {
		return cleanHeader{onlyPlaceholders: p.onlyPlaceholders(header), caller: p.callerOf(header), header: p.cleanRequestHeader(header)}, size
	})
}

// isDropped reports whether a request's header is left out of its recording.
func (p *Policy) isDropped(name string, values []string) bool {
	return p.isIncidental(name, values) && !slices.Contains(p.settings.KeepHeaders, name) && !namesSession(name, values)
}

func (p *Policy) cleanRequestHeader(header http.Header) http.Header {
	kept := make(http.Header, 4)
	for name, values := range header {
		name = http.CanonicalHeaderKey(name)
		if p.isDropped(name, values) {
			continue
		}
		storedName := http.CanonicalHeaderKey(p.scrubber.HeaderName(name))
		for _, value := range values {
			clean := value
			if !isDigest(value) {
				clean = p.scrubber.Header(name, value)
			}
			isUnknown := name != "Cookie" && !meaningful.has(name) && !slices.Contains(p.counted, name) && !p.isCredential(name, value)
			if bare := scrub.Bare(clean); isUnknown && !isDigest(clean) && !p.scrubber.Keeps(value) &&
				(scrub.IsCredentialName(name) && !strings.Contains(clean, scrub.Marker) || random.Looks([]byte(scrub.WithoutStandIns(clean)))) {
				clean = scrub.DigestPrefix + scrub.Digest(bare)
			}
			kept[storedName] = append(kept[storedName], clean)
		}
	}
	return kept
}

// onlyPlaceholders reports whether a header has credentials, and none but placeholders.
func (p *Policy) onlyPlaceholders(header http.Header) (found bool) {
	for name, values := range header {
		if len(values) > 0 && p.isCredential(name, values[0]) {
			if !strings.Contains(values[0], scrub.Placeholder) {
				return false
			}
			found = true
		}
	}
	return found
}

func (p *Policy) cleanResponseHeader(header http.Header, spelling []string) (http.Header, []string) {
	kept := make(http.Header, len(header))
	spelling = slices.Clone(spelling)
	for spelt, values := range header {
		if i := slices.IndexFunc(spelling, func(other string) bool { return strings.EqualFold(other, spelt) }); i >= 0 && p.NameHoldsSecret(spelling[i]) {
			spelt = spelling[i] // a key's format shows only in its own case
		}
		spelt = p.scrubber.HeaderName(spelt)
		name := http.CanonicalHeaderKey(spelt)
		if noise.has(name) && !slices.Contains(p.settings.KeepHeaders, name) {
			continue
		}
		if name != spelt {
			spelling = append(spelling, spelt)
		}
		for _, value := range values {
			switch cookie, _, _ := strings.Cut(value, "="); {
			case name == "Set-Cookie" && cdnCookies.has(cookie):
			case accountHeaders.has(name):
				kept[name] = append(kept[name], scrub.Marker)
			default:
				kept[name] = append(kept[name], p.scrubber.Header(name, value))
			}
		}
	}
	slices.Sort(spelling)
	return kept, slices.DeleteFunc(slices.Compact(spelling), func(name string) bool { return kept[http.CanonicalHeaderKey(name)] == nil })
}

// HeadersHoldSecret reports whether the headers of a stored exchange have a secret.
func (p *Policy) HeadersHoldSecret(e exchange.Exchange) bool {
	for _, header := range []http.Header{e.Request.Header, e.Response.Header} {
		for name, values := range header {
			if p.NameHoldsSecret(name) || slices.ContainsFunc(values, func(value string) bool { return p.HeaderHoldsSecret(name, value) }) {
				return true
			}
		}
	}
	return false
}

// HeaderHoldsSecret reports whether the scrubber would change a header's value.
func (p *Policy) HeaderHoldsSecret(name, value string) bool {
	return !isDigest(value) && p.scrubber.Header(name, value) != value
}

// NameHoldsSecret reports whether the scrubber would change a header's name.
func (p *Policy) NameHoldsSecret(name string) bool { return p.scrubber.HeaderName(name) != name }
