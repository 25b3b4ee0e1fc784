package match

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/storage/scrub"
)

// A lesson collects the rules that would explain a pair of requests.
type lesson struct{ rules []Limited }

func (l *lesson) mask(field, pattern string) {
	l.rules = Merge(l.rules, Limited{Field: field, Rule: Rule{Mask: []string{pattern}}})
}

// header ignores a header whose values are both machine-made.
func (l *lesson) header(change jsondiff.Change) bool {
	name, isHeader := strings.CutPrefix(change.Path, "headers")
	name = strings.Trim(name, `.["]`)
	if !isHeader || scrub.IsCredentialName(name) || !strings.HasPrefix(jsonval.Text(change.Old), digestPrefix) || !strings.HasPrefix(jsonval.Text(change.New), digestPrefix) {
		return false
	}
	l.rules = Merge(l.rules, Limited{Rule: Rule{IgnoreHeaders: []string{name}}})
	return true
}

// Learn returns the narrowest rules under which a recording would answer a live request,
// and the result under them. It learns only values that look machine-made. If the two
// differ in anything else, there are no rules, and the result says in what.
func (p *Policy) Learn(recorded, live *Request, earlier *Bindings) ([]Limited, *Result) {
	c := p.newComparison(live.rule, recorded.facts(), live.facts(), earlier)
	c.lesson = &lesson{}
	c.requests(recorded, live, nil)
	if !c.Matches() {
		return nil, &c.Result
	}
	if len(c.lesson.rules) > 0 {
		c.lesson.timings(recorded.bodyValue(), false)
	}
	for i := range c.lesson.rules {
		c.lesson.rules[i].URL = urlPattern(recorded.address, live.address)
	}
	return c.lesson.rules, &c.Result
}

// urlPattern returns a pattern for two URLs that differ only in their ids.
func urlPattern(recorded, live string) string {
	_, recorded, _ = strings.Cut(recorded, "://")
	_, live, _ = strings.Cut(live, "://")
	was, segments := strings.Split(recorded, "/"), strings.Split(live, "/")
	for i, segment := range segments {
		if i >= len(was) || was[i] != segment || i > 0 && (random.Looks([]byte(segment)) || strings.ContainsAny(segment, "?# ") || strings.Contains(segment, scrub.Marker)) {
			segments[i] = "*"
		}
	}
	return strings.Join(segments, "/")
}

var timing = pattern(`(?i)(?:wall time|elapsed(?:[ _]\w+)?|execution[ _]time|duration_(?:ms|seconds)|original token count)[\\"']*[:=] ?(` + number + `)`)

// timings masks what a tool reports about its own run. That is often equal in two runs,
// and other in the third.
func (l *lesson) timings(v any, inResult bool) {
	inResult = inResult || callOf(v) != ""
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			l.timings(item, inResult)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			l.timings(v[name], inResult)
		}
	case string:
		if inResult {
			for _, found := range timing().FindAllStringSubmatchIndex(v, -1) {
				l.mask("", regexp.QuoteMeta(anchor(v[found[0]:found[2]]))+`(?P<value>`+number+`)`)
			}
		}
	}
}

var (
	uuidPattern, pidPattern, portPattern = pattern(namedMasks["uuid"].pattern), pattern(namedMasks["pid"].pattern), pattern(namedMasks["port"].pattern)

	numberPattern   = pattern(number)
	durationPattern = pattern(number + ` ?` + timeUnit)
	unixPattern     = pattern(UnixTime)
	datePattern     = pattern(isoDate)
	zonePattern     = pattern(zoneName)
	wordRun         = pattern(`[0-9A-Za-z]+`)
	tokenRun        = pattern(`[\w-]+`)
	timingWords     = pattern(`(?i)(?:took|elapsed|wall time|latency|(?:execution|response|run|query)[ _]?time|(?:done|finished|completed|passed|failed|ran|built) in|duration_?(?:ms|s|sec\w*)|_ms|token count)\W{0,6}$`)
	idWords         = pattern(`(?i)(?:id|nonce|ref|ticket|job|run|order)\W{0,6}$`)
	lastWords       = pattern(`(?:[A-Za-z_]+[^\pL\d\n]{1,4})?[A-Za-z_]+[^\pL\d\n]{0,6}$`)
	firstWord       = pattern(`^[^\pL\d\n]{1,4}[A-Za-z_]+\b`)
)

const zoneName = `\b(?:UTC|(?:Etc|Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w+/-]+)`

// learn explains a difference by a new rule, if the values look machine-made.
func (c *comparison) learn(d *difference) (swap, bool) {
	if c.lesson == nil || d.field == "model" {
		return swap{}, false
	}
	named := func(name string, s swap) (swap, bool) {
		c.lesson.mask("", name)
		return s, true
	}
	if s, ok := d.near(uuidPattern(), renamed); ok && differing(s.recorded, s.live) >= 4 {
		return named("uuid", s)
	}
	if s, ok := d.near(pidPattern(), renamed); ok {
		return named("pid", s)
	}
	if s, ok := d.near(portPattern(), renamed); ok && len(s.recorded) == 5 && len(s.live) == 5 { // one that the system chose
		return named("port", s)
	}
	s, group, ok := c.machineMade(d)
	if !ok {
		return swap{}, false
	}
	// The text before the value anchors it, or else the text after, or else its field.
	before, after := anchor(d.was[max(d.floor, s.start-64):s.start]), d.was[s.start+len(s.recorded):]
	switch next := firstWord().FindString(after[:commonPrefix(after, d.now[s.start+d.shift+len(s.live):])]); {
	case before != "":
		c.lesson.mask("", regexp.QuoteMeta(before)+group)
	case next != "":
		c.lesson.mask("", group+regexp.QuoteMeta(next))
	case s.start == 0 && after == "":
		c.lesson.mask(d.field, "^"+group+"$")
	default:
		c.lesson.mask(d.field, group)
	}
	return s, true
}

// anchor returns the last word or two of text, with the punctuation after them.
func anchor(text string) string {
	found := lastWords().FindString(text)
	if rest := strings.TrimSuffix(text, found); rest != "" && isAlnum(rest[len(rest)-1]) { // it starts within an id
		return lastWords().FindString(strings.TrimLeft(found, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	}
	return found
}

// machineMade returns the values at a difference, and a pattern for them, if no person
// would have made that edit.
func (c *comparison) machineMade(d *difference) (_ swap, group string, ok bool) {
	value := func(pattern string) string { return `(?P<value>` + pattern + `)` }
	context := func(s swap) string { return d.field + " " + d.was[max(0, s.start-32):s.start] }
	if s, ok := d.near(timeKinds[0].pattern(), measured); ok {
		return s, value(isoTime), c.areClockReadings(timeKinds[0], s) || c.areEquallyFar(s.recorded[:10], s.live[:10]) && s.recorded[10:] == s.live[10:]
	}
	if s, ok := d.near(unixPattern(), measured); ok {
		return s, value(UnixTime), c.areClockReadings(timeKinds[2], s)
	}
	if s, ok := d.near(datePattern(), measured); ok {
		return s, value(isoDate), c.areEquallyFar(s.recorded, s.live)
	}
	if s, ok := d.near(zonePattern(), measured); ok {
		return s, value(zoneName), strings.HasSuffix(context(s), "<timezone>")
	}
	if s, ok := d.near(durationPattern(), measured); ok {
		isFine := func(text string) bool {
			return strings.Contains(text, ".") && len(numberPattern().FindString(text)) >= 4
		}
		if timingWords().MatchString(context(s)) || isFine(s.recorded) && isFine(s.live) {
			if _, sameUnit := d.near(numberPattern(), measured); sameUnit && timing().MatchString(context(s)+s.recorded) {
				s, _ = d.near(numberPattern(), measured)
				return s, value(number), true
			}
			return s, value(number + ` ?` + timeUnit), true
		}
	}
	if s, ok := d.near(numberPattern(), measured); ok && timingWords().MatchString(strings.TrimSpace(context(s))) {
		return s, value(number), true
	}
	for _, run := range []*regexp.Regexp{wordRun(), tokenRun()} {
		if s, ok := d.near(run, renamed); ok {
			if class := drawnFrom(s.recorded, s.live, idWords().MatchString(strings.TrimSpace(context(s)))); class != "" {
				return s, `(?P<id>` + class + `)`, true
			}
		}
	}
	return swap{}, "", false
}

// areClockReadings reports whether two times were read from a clock: they are equally far
// from their runs, or they differ in minutes and in seconds, as no edit of a time does.
func (c *comparison) areClockReadings(kind timeKind, s swap) bool {
	was, _ := c.was.parse(kind, s.recorded)
	now, _ := c.now.parse(kind, s.live)
	if len(was) == 0 || len(now) == 0 {
		return false
	}
	moved, passed := now[0].Sub(was[0]), c.now.at.Sub(c.was.at)
	return (moved-passed).Abs() < 2*time.Second && (moved%time.Minute != 0 || passed > time.Hour) ||
		kind.layouts != nil && was[0].Second() != now[0].Second() && was[0].Minute() != now[0].Minute()
}

// areEquallyFar reports whether two dates are as many days from their runs' as each
// other, like "yesterday".
func (c *comparison) areEquallyFar(recorded, live string) bool {
	days := func(date string, today time.Time) time.Duration {
		day, _ := time.Parse(time.DateOnly, date) // a date that cannot be is far from any
		start, _ := time.Parse(time.DateOnly, today.Format(time.DateOnly))
		return day.Sub(start)
	}
	const month = 31 * 24 * time.Hour
	was := days(recorded, c.was.at)
	return was.Abs() <= month && (was == days(live, c.now.at) || days(recorded, c.was.at.UTC()) == days(live, c.now.at.UTC()))
}

// drawnFrom returns a pattern for two ids, or "" if they do not look drawn at random.
// Numbers do only where a word calls them ids.
func drawnFrom(a, b string, calledID bool) string {
	length := "{" + strconv.Itoa(len(a)) + "}"
	if len(a) != len(b) {
		length = "{" + strconv.Itoa(min(len(a), len(b))-2) + ",}"
	}
	isHex := func(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
	switch shortest := min(len(a), len(b)); {
	case shortest < 6 || differing(a, b) < max(4, shortest/3):
	case isNumber(a) && isNumber(b):
		if calledID && len(a) == len(b) && differing(a, b) >= len(a)*2/3 {
			return `[0-9a-f]` + length
		}
	case len(a) != len(b) && (!random.Looks([]byte(a)) || !random.Looks([]byte(b))):
	case isHex(a) && isHex(b) && strings.ContainsAny(a+b, "0123456789"):
		return `[0-9a-f]` + length
	case isWord(a) && isWord(b) || random.Evidence([]byte(a))+random.Evidence([]byte(b)) < 14:
	case strings.ContainsAny(a+b, "-_") || len(a) == 21: // the length of a Nano ID
		return `[\w-]` + length
	default:
		return `[0-9A-Za-z]` + length
	}
	return ""
}
