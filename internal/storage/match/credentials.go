package match

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
)

// A credentialPair is a recorded stand-in, and what the live request has in its place.
type credentialPair struct {
	recorded string
	live     []string // stand-ins, or values
}

// OtherCredentials counts the recorded credentials that are not those of the live
// request. Any credential matches, but of several recordings the one with the fewest wins.
func (r *Result) OtherCredentials() (n int) {
	for _, pair := range r.credentials {
		same := func(live string) bool {
			value, known := r.scrubber.Reveal(live)
			if !known {
				value = live
			}
			return live == pair.recorded || r.scrubber.StandsFor(pair.recorded, value)
		}
		if !slices.ContainsFunc(pair.live, same) {
			n++
		}
	}
	return n
}

// SameCredentials reports whether the recording had credentials, and the very same.
func (r *Result) SameCredentials() bool { return len(r.credentials) > 0 && r.OtherCredentials() == 0 }

// credential notes that a live credential stands where a recorded one did. If a reply
// repeats the recorded one, the client gets its own.
func (c *comparison) credential(recorded, live string) {
	c.credentials = append(c.credentials, credentialPair{recorded, []string{live}})
	if value, ok := c.scrubber.Reveal(live); ok && recorded != scrub.Marker {
		c.found = append(c.found, binding{recorded: recorded, live: value})
	}
}

// compareCredentials compares those in the headers. Any matches any other, so only their
// number makes a miss. The rest is noted, to choose among recordings.
func (c *comparison) compareCredentials(recorded, live *Request) {
	if !recorded.Strict || !live.Strict {
		return
	}
	// A placeholder may be sent only because retake has set it.
	if live.credentials < recorded.credentials || recorded.credentials == 0 && live.credentials > 0 && !live.Placeholder {
		c.Changes = append(c.Changes, jsondiff.Change{Path: "credentials", Old: recorded.credentialNames(), New: live.credentialNames()})
	}
	offered := live.headerStandIns()
	for _, standIn := range recorded.headerStandIns() {
		c.credentials = append(c.credentials, credentialPair{standIn, offered})
	}
	// A cookie that is no credential is an ordinary value, where both have it.
	was, now := recorded.cookies(), live.cookies()
	for _, name := range slices.Sorted(maps.Keys(was)) {
		isOrdinary := scrub.IsID(was[name]) || !strings.Contains(was[name], scrub.Marker)
		if value, sent := now[name]; sent && isOrdinary && !slices.Contains(c.rule.headers, "Cookie") {
			c.Changes = append(c.Changes, slices.DeleteFunc(jsondiff.Compare(jsondiff.Member("cookies", name), was[name], value), c.isBoundCookie)...)
		}
	}
	if len(was) != len(now) {
		c.credentials = append(c.credentials, credentialPair{}) // so that, of two recordings, the one with such cookies wins
	}
}

// isBoundCookie reports whether a cookie that may be an id has only changed as an id may.
func (c *comparison) isBoundCookie(change jsondiff.Change) bool {
	return scrub.IsID(jsonval.Text(change.Old)) && c.explains(change)
}

func (r *Request) credentialNames() string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if r.policy.isCredential(name, r.Header.Get(name)) {
			names = append(names, name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// headerStandIns returns the stand-ins for the credentials and cookies in the headers.
func (r *Request) headerStandIns() (standIns []string) {
	for _, values := range r.Header {
		text := strings.Join(values, " ")
		for _, s := range scrub.FindStandIns(text) {
			standIns = append(standIns, text[s.Start:s.End])
		}
	}
	return standIns
}

func (r *Request) cookies() map[string]string {
	cookies := map[string]string{}
	for _, cookie := range (&http.Request{Header: r.Header}).Cookies() {
		cookies[cookie.Name] = cookie.Value
	}
	return cookies
}
