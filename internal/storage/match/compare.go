package match

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// A Result is the outcome of comparing a recording with a live request.
type Result struct {
	// Changes lists what keeps the two from matching. Paths into the body start with
	// "$", as in an ignore rule.
	Changes []jsondiff.Change
	// Renames says that they match only by taking a recorded id for a new live one.
	Renames bool
	// Doubtful says that such a live id stands for another recorded one already, so that
	// another recording may fit better.
	Doubtful bool

	found []binding
	// credentials pairs each recorded stand-in with the live ones in its place.
	credentials []credentialPair
	scrubber    *scrub.Scrubber
}

type credentialPair struct {
	recorded string
	live     []string // stand-ins, or values
}

// Matches reports whether the recording answers the request.
func (r *Result) Matches() bool { return len(r.Changes) == 0 }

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

// A comparison is the work on one pair of requests.
type comparison struct {
	Result
	rule     rule
	was, now facts
	earlier  *Bindings // what the scope's requests have established; may be nil
	lesson   *lesson   // set while learning
}

// Compare says whether a recording answers a live request, given what the earlier
// requests of their scope have bound. That may be nil.
//
// telling names the headers that tell the scope's recordings apart. They count even if
// the recording is not [exchange.Request.Strict].
func (p *Policy) Compare(recorded, live *Request, earlier *Bindings, telling ...string) *Result {
	c := p.newComparison(live.rule, recorded.facts(), live.facts(), earlier)
	c.requests(recorded, live, telling)
	return &c.Result
}

func (p *Policy) newComparison(r rule, was, now facts, earlier *Bindings) *comparison {
	return &comparison{Result: Result{scrubber: p.scrubber}, rule: r, was: was, now: now, earlier: earlier}
}

func (c *comparison) requests(recorded, live *Request, telling []string) {
	wasHeaders, nowHeaders := without(recorded.headers, c.rule.headers), without(live.headers, c.rule.headers)
	if !recorded.Strict || !live.Strict {
		uncounted := func(name string, _ any) bool {
			return name != "Range" && !slices.Contains(live.policy.counted, name) && !slices.Contains(telling, name) &&
				(!selectsOperation(name) || recorded.headers[name] == nil)
		}
		maps.DeleteFunc(wasHeaders, uncounted)
		maps.DeleteFunc(nowHeaders, uncounted)
	}
	changes := slices.Concat(
		jsondiff.Compare("method", recorded.Method, live.Method),
		jsondiff.Compare("url", recorded.address, live.address),
		jsondiff.Compare("query", without(recorded.query, c.rule.queries), without(live.query, c.rule.queries)),
		jsondiff.Compare("headers", wasHeaders, nowHeaders),
	)
	if recorded.kind != live.kind {
		changes = append(changes, jsondiff.Change{Path: "$", Old: textOrDigest(recorded.Body), New: textOrDigest(live.Body)})
	} else if !bytes.Equal(recorded.body, live.body) {
		changes = append(changes, jsondiff.Compare("$", recorded.bodyValue(), live.bodyValue())...)
	}
	c.judge(changes, func() (was, now []byte) {
		whole := func(r *Request) []byte {
			return jsonval.Compact([]any{r.address, without(r.query, c.rule.queries), r.bodyValue()})
		}
		return whole(recorded), whole(live)
	})
	c.compareCredentials(recorded, live)
}

// judge keeps the changes that nothing explains. whole returns the text of both sides.
func (c *comparison) judge(changes []jsondiff.Change, whole func() (was, now []byte)) {
	// An id may be bound by a later part than one that repeats it, so there are two rounds.
	for range 2 {
		changes = slices.DeleteFunc(changes, c.explains)
		if len(c.found) == 0 {
			break
		}
	}
	c.Changes = changes
	if !c.Renames || !c.Matches() {
		return
	}
	// An id that is new must have changed everywhere: A,A does not match A,Y.
	was, now := whole()
	for _, b := range c.found {
		if b.isID && len(b.recorded) >= 8 && bytes.Count(was, []byte(b.recorded)) != bytes.Count(now, []byte(b.live)) {
			c.Changes = append(c.Changes, jsondiff.Change{Path: "an id that is not repeated in the same places", Old: b.recorded, New: b.live})
		}
	}
}

// explains reports whether a change is only from one run's value to the next's.
func (c *comparison) explains(change jsondiff.Change) bool {
	if change.Kind != jsondiff.Changed {
		return false
	}
	was, now := jsonval.Kind(change.Old), jsonval.Kind(change.New)
	field := strings.Trim(change.Path[strings.LastIndexAny(strings.TrimRight(change.Path, "[]0123456789"), ".[")+1:], `"[]0123456789`)
	if text, _ := change.Old.(string); scrub.IsStandIn(text) && change.New != nil && change.New != "" &&
		(text == scrub.Marker || scrub.IsCredentialParameter(field)) && (now == "string" || now == "number") {
		c.credential(text, jsonval.Text(change.New))
		return true
	}
	if was != now || was != "string" && was != "number" || change.Path == "method" {
		return false
	}
	bound, credentials := len(c.found), len(c.credentials)
	if c.text(field, c.rule.lineEnds(jsonval.Text(change.Old)), c.rule.lineEnds(jsonval.Text(change.New))) {
		return true
	}
	c.found, c.credentials = c.found[:bound], c.credentials[:credentials]
	return c.lesson != nil && c.lesson.header(change)
}

// credential notes that a live credential stands where a recorded one did. If a reply
// repeats the recorded one, the client gets its own.
func (c *comparison) credential(recorded, live string) {
	c.credentials = append(c.credentials, credentialPair{recorded, []string{live}})
	if value, ok := c.scrubber.Reveal(live); ok && recorded != scrub.Marker {
		c.found = append(c.found, binding{recorded: recorded, live: value})
	}
}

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
		if value, sent := now[name]; sent && !strings.Contains(was[name], scrub.Marker) && !slices.Contains(c.rule.headers, "Cookie") {
			c.Changes = append(c.Changes, jsondiff.Compare(jsondiff.Member("cookies", name), was[name], value)...)
		}
	}
	if len(was) != len(now) {
		c.credentials = append(c.credentials, credentialPair{}) // so that, of two recordings, the one with such cookies wins
	}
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

// Telling returns the headers in which recordings that are not strict differ from each other.
func Telling(recordings []*Request) (names []string) {
	for _, r := range recordings {
		for name, values := range r.headers {
			differs := func(other *Request) bool {
				return other.headers[name] != nil && !slices.Equal(other.headers[name], values)
			}
			lacks := func(other *Request) bool { return !other.Strict && other.headers[name] == nil }
			if !r.Strict && !slices.Contains(names, name) && !strings.HasPrefix(values[0], digestPrefix) && (slices.ContainsFunc(recordings, differs) || slices.ContainsFunc(recordings, lacks)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// A Value is a JSON value, such as a step's input, with the facts about its run.
type Value struct {
	Value any
	At    time.Time
	Run   exchange.Run
}

// CompareValues is like [Policy.Compare] for two clean JSON values. The masks of all
// rules apply, whatever their URL.
func (p *Policy) CompareValues(recorded, live Value, earlier *Bindings) *Result {
	c := p.newComparison(p.ruleFor(""), facts{recorded.At, recorded.Run}, facts{live.At, live.Run}, earlier)
	prepare := func(v any) any {
		v, _ = jsonval.From(v) // copies it, and cannot fail for a value
		return p.rules[0].apply(v)
	}
	was, now := prepare(recorded.Value), prepare(live.Value)
	c.judge(jsondiff.Compare("$", was, now), func() (_, _ []byte) { return jsonval.Compact(was), jsonval.Compact(now) })
	return &c.Result
}

// SameCredentials reports whether the recording had credentials, and the very same.
func (r *Result) SameCredentials() bool { return len(r.credentials) > 0 && r.OtherCredentials() == 0 }

// Misfit ranks the recordings that match one request. The lowest fits best.
func (r *Result) Misfit() int {
	misfit := 4 * r.OtherCredentials()
	if r.Doubtful {
		misfit += 2
	}
	if r.Renames {
		misfit++
	}
	return misfit
}
