package match

import (
	"bytes"
	"cmp"
	"maps"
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

// Matches reports whether the recording answers the request.
func (r *Result) Matches() bool { return len(r.Changes) == 0 }

// A comparison is the work on one pair of requests.
type comparison struct {
	Result
	rule     rule
	was, now facts
	earlier  *Bindings // what the scope's requests have established
	lesson   *lesson   // set while learning
	// carried holds, by path, what [comparison.carryOver] made of the texts that still differ.
	carried map[string]string
}

// Compare says whether a recording answers a live request, given what the earlier
// requests of their scope have bound. That may be nil.
//
// telling names the headers that tell the scope's recordings apart. They count even if
// the recording is not [exchange.Request.Strict].
func (p *Policy) Compare(recorded, live *Request, earlier *Bindings, telling ...string) *Result {
	// Mostly a date in one message is all that differs, and the others need no parsing. But
	// rules may select by them, and they say in which order the results of tools belong.
	if recorded.IsJSON() && live.IsJSON() && !live.rule.selects() && !bytes.Equal(recorded.body(), live.body()) {
		if was, now, ok := withoutEqualParts(recorded.body(), live.body()); ok {
			c := p.newComparison(recorded, live, earlier)
			c.requests(recorded, live, telling, jsondiff.Compare("$", was, now))
			if c.Matches() {
				return &c.Result
			}
		}
	}
	c := p.newComparison(recorded, live, earlier)
	c.requests(recorded, live, telling, compareBodies(recorded, live))
	return &c.Result
}

func compareBodies(recorded, live *Request) []jsondiff.Change {
	switch {
	case recorded.kind != live.kind:
		return []jsondiff.Change{{Path: "$", Old: textOrDigest(recorded.Body), New: textOrDigest(live.Body)}}
	case bytes.Equal(recorded.body(), live.body()):
		return nil
	}
	return jsondiff.Compare("$", recorded.bodyValue(), live.bodyValue())
}

func (p *Policy) newComparison(recorded, live *Request, earlier *Bindings) *comparison {
	c := &comparison{Result: Result{scrubber: p.scrubber}, rule: live.rule, was: recorded.facts(), now: live.facts(), earlier: cmp.Or(earlier, &Bindings{})}
	if !recorded.Strict {
		c.was.guessedZone = live.At.Location()
	}
	return c
}

// requests compares two requests, whose bodies differ by inBody.
func (c *comparison) requests(recorded, live *Request, telling []string, inBody []jsondiff.Change) {
	wasHeaders, nowHeaders := without(recorded.headers, c.rule.headers), without(live.headers, c.rule.headers)
	if !recorded.Strict || !live.Strict {
		uncounted := func(name string, _ any) bool {
			wasAlwaysStored := name == "Range" || slices.Contains(live.policy.counted, name)
			return !wasAlwaysStored && !slices.Contains(telling, name) && (!selectsOperation(name) || recorded.headers[name] == nil)
		}
		maps.DeleteFunc(wasHeaders, uncounted)
		maps.DeleteFunc(nowHeaders, uncounted)
	}
	changes := slices.Concat(
		jsondiff.Compare("method", recorded.Method, live.Method),
		jsondiff.Compare("url", recorded.endpoint, live.endpoint),
		jsondiff.Compare("query", without(recorded.query, c.rule.queries), without(live.query, c.rule.queries)),
		jsondiff.Compare("headers", wasHeaders, nowHeaders),
		inBody,
	)
	c.judge(changes, func() (was, now []byte) {
		whole := func(r *Request) []byte {
			body := r.body()
			if !r.IsJSON() || c.rule.selects() {
				body = jsonval.Compact(r.bodyValue())
			}
			return append(jsonval.Compact([]any{r.endpoint, without(r.query, c.rule.queries)}), body...)
		}
		return whole(recorded), whole(live)
	})
	c.compareCredentials(recorded, live)
	c.compareSessions(recorded, live)
}

// judge keeps the changes that nothing explains. whole returns the text of both sides.
func (c *comparison) judge(changes []jsondiff.Change, whole func() (was, now []byte)) {
	c.carried = map[string]string{}
	// An id may be bound by a later part than one that repeats it, so there are two rounds.
	for range 2 {
		changes = slices.DeleteFunc(changes, c.explains)
		if len(c.found) == 0 {
			break
		}
	}
	for i, change := range changes {
		if carried, ok := c.carried[change.Path]; ok { // so that a report points at the edit, and not at the date before it
			changes[i].Old = carried
		}
	}
	c.Changes = changes
	if !c.Renames || !c.Matches() {
		return
	}
	// An id that is new must have changed everywhere: A,A does not match A,Y.
	was, now := whole()
	for _, b := range c.found {
		live := c.scrubber.Text(b.live) // as the request has it, if it is hidden
		if b.isID && len(b.recorded) >= 8 && bytes.Count(was, []byte(b.recorded)) != bytes.Count(now, []byte(live)) {
			c.Changes = append(c.Changes, jsondiff.Change{Path: "an id that is not repeated in the same places", Old: b.recorded, New: live})
		}
	}
}

// explains reports whether a change is only from one run's value to the next's.
func (c *comparison) explains(change jsondiff.Change) bool {
	if change.Kind != jsondiff.Changed {
		return false
	}
	was, now := jsonval.Kind(change.Old), jsonval.Kind(change.New)
	if now != "string" && now != "number" || change.Path == "method" {
		return false
	}
	field := fieldOf(change)
	// In a credential's place any value will do, such as "dummy".
	standIn, _ := change.Old.(string)
	if change.New != "" && scrub.TakesAnyValue(field, standIn) {
		c.credential(standIn, jsonval.Text(change.New))
		return true
	}
	if was != now {
		return false
	}
	if name, isHeader := headerOf(change); isHeader && isDigest(change.Old) && isDigest(change.New) {
		return c.areBoundDigests(jsonval.Text(change.Old), jsonval.Text(change.New)) || c.lesson != nil && c.lesson.ignoreHeader(name)
	}
	bound, credentials := len(c.found), len(c.credentials)
	live := c.rule.lineEnds(jsonval.Text(change.New))
	carried := c.carryOver(field, c.rule.lineEnds(jsonval.Text(change.Old)), live)
	if carried == live {
		return true
	}
	if was == "string" {
		c.carried[change.Path] = carried
	}
	c.found, c.credentials = c.found[:bound], c.credentials[:credentials]
	return false
}

var lastName = pattern(`(?:^|\.|\[")([^."\[\]]*)(?:"])?(?:\[\d+])*$`)

// fieldOf returns the name of the member, parameter or header that holds a changed value,
// or the list that it is in.
func fieldOf(change jsondiff.Change) string {
	if found := lastName().FindStringSubmatch(change.Path); found != nil {
		return found[1]
	}
	return ""
}

// headerOf returns the name of the header that has changed, if it is one.
func headerOf(change jsondiff.Change) (name string, ok bool) {
	return fieldOf(change), strings.HasPrefix(change.Path, "headers")
}

// Telling returns the headers that tell apart recordings which are not strict, and are
// otherwise equal. One whose value is stored only as a digest never does.
func Telling(recordings []*Request) (names []string) {
	for _, r := range recordings {
		for name, values := range r.headers {
			if r.Strict || slices.Contains(names, name) || isDigest(values[0]) {
				continue
			}
			if slices.ContainsFunc(recordings, func(other *Request) bool { return !slices.Equal(other.headers[name], values) }) {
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
	// IsZoneLost says that At is in UTC, whatever the run's zone was.
	IsZoneLost bool
}

// CompareValues is like [Policy.Compare] for two clean JSON values. The masks of all
// rules apply, whatever their URL.
func (p *Policy) CompareValues(recorded, live Value, earlier *Bindings) *Result {
	c := &comparison{Result: Result{scrubber: p.scrubber}, rule: p.ruleFor(""), earlier: cmp.Or(earlier, &Bindings{})}
	c.was, c.now = facts{Run: recorded.Run, at: recorded.At}, facts{Run: live.Run, at: live.At}
	if recorded.IsZoneLost {
		c.was.guessedZone = live.At.Location()
	}
	prepare := func(v any) any {
		v, _ = jsonval.From(v) // copies it, and cannot fail for a value
		return p.rules[0].apply(v)
	}
	was, now := prepare(recorded.Value), prepare(live.Value)
	c.judge(jsondiff.Compare("$", was, now), func() (_, _ []byte) { return jsonval.Compact(was), jsonval.Compact(now) })
	return &c.Result
}

// Misfit ranks the recordings that match one request. The lowest fits best: the very
// credentials weigh most, then an id that is not bound twice, then the very ids.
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
