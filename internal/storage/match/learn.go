package match

import (
	"regexp"
	"strings"

	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/storage/scrub"
)

// Learn returns the narrowest rules under which a recording would answer a live request,
// and the result under them. It learns only values that look machine-made. If the two
// differ in anything else, there are no rules, and the result says in what.
func (p *Policy) Learn(recorded, live *Request, earlier *Bindings) ([]Limited, *Result) {
	c := p.newComparison(recorded, live, earlier)
	c.lesson = &lesson{toolOutputs: toolOutputs(recorded.bodyValue())}
	c.requests(recorded, live, nil, compareBodies(recorded, live))
	if !c.Matches() || len(c.lesson.rules) == 0 {
		return nil, &c.Result
	}
	c.lesson.maskTimings()
	for i := range c.lesson.rules {
		c.lesson.rules[i].URL = urlPattern(recorded.endpoint, live.endpoint)
	}
	return c.lesson.rules, &c.Result
}

// A lesson collects the rules that would explain a pair of requests.
type lesson struct {
	rules []Limited
	// toolOutputs holds the recorded texts that tools wrote. People edit prompts, and not
	// these, so a number in them is likelier to be a measurement.
	toolOutputs []string
}

// mask adds a mask for the values of one field, or of all if field is empty.
func (l *lesson) mask(field, pattern string) {
	l.rules = Merge(l.rules, Limited{Field: field, Rule: Rule{Mask: []string{pattern}}})
}

// ignoreHeader adds a rule for a header whose values are both machine-made, unless it says
// who is calling. Only their digests are stored, so no mask could do that.
func (l *lesson) ignoreHeader(name string) bool {
	if scrub.IsCredentialName(name) || namesCaller.has(name) {
		return false
	}
	l.rules = Merge(l.rules, Limited{Rule: Rule{IgnoreHeaders: []string{name}}})
	return true
}

// namesCaller holds the headers that say whose data a request is about. Their values look
// random, and are not drawn afresh.
var namesCaller = headers(`*tenant* *account* *customer* *workspace* *org-id* *organization* *project* *user-id`)

var reportedTiming = pattern(timingLabel + `[\\"']*[:=] ?(` + number + `)`)

// maskTimings masks what tools report about their own runs, even where it has not
// changed. It is often equal in two runs, and other in the third.
func (l *lesson) maskTimings() {
	for _, text := range l.toolOutputs {
		for _, found := range reportedTiming().FindAllStringSubmatchIndex(text, -1) {
			l.mask("", regexp.QuoteMeta(anchorBefore(text[found[0]:found[2]]))+valueGroup(number))
		}
	}
}

// learn explains a difference by a new rule, if the values look machine-made.
func (c *comparison) learn(d *difference) (swap, bool) {
	if c.lesson == nil || d.field == "model" {
		return swap{}, false
	}
	g, ok := c.guess(d)
	switch {
	case !ok || c.earlier.missed.has(g.live):
		return swap{}, false
	case g.mask != "":
		c.lesson.mask("", g.mask)
	default:
		c.lesson.mask(d.anchor(g))
	}
	return g.swap, true
}

// anchor returns a pattern that finds a guessed value only in its place: after the words
// before it or, failing that, before the next word. With neither, it returns the field
// that the pattern must be limited to.
func (d *difference) anchor(g guess) (field, pattern string) {
	const reach = 64
	wasRest, nowRest := d.was[g.start+len(g.recorded):], d.now[g.start+d.shift+len(g.live):]
	before := anchorBefore(d.was[max(d.floor, g.start-reach):g.start])
	after := firstWord().FindString(wasRest[:commonPrefix(wasRest, nowRest)])
	switch {
	case before != "":
		return "", regexp.QuoteMeta(before) + g.group
	case after != "":
		return "", g.group + regexp.QuoteMeta(after)
	case g.start == 0 && wasRest == "":
		return d.field, "^" + g.group + "$"
	}
	return d.field, g.group
}

var (
	lastWords = pattern(`(?:[\pL_]+[^\pL\d\n]{1,4})?[\pL_]+[^\pL\d\n]{0,6}$`)
	firstWord = pattern(`^[^\pL\d\n]{1,4}[A-Za-z_]+\b`)
)

// anchorBefore returns the last word or two of text, with the punctuation after them.
func anchorBefore(text string) string {
	words := lastWords().FindString(text)
	if rest := strings.TrimSuffix(text, words); rest != "" && isAlnum(rest[len(rest)-1]) { // the first is the end of an id
		return lastWords().FindString(strings.TrimLeft(words, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	}
	return words
}

// urlPattern returns a pattern for two URLs that differ only in their ports and ids.
func urlPattern(recorded, live string) string {
	split := func(address string) []string {
		_, rest, _ := strings.Cut(address, "://")
		return strings.Split(rest, "/")
	}
	was, now := split(recorded), split(live)
	for i, segment := range now {
		differs := i >= len(was) || was[i] != segment
		switch host, _, hasPort := strings.Cut(segment, ":"); {
		case i == 0 && differs && hasPort && strings.HasPrefix(was[0], host+":"):
			now[i] = host + ":*"
		case differs, i > 0 && (random.Looks([]byte(segment)) || strings.ContainsAny(segment, "?# ") || strings.Contains(segment, scrub.Marker)):
			now[i] = "*"
		}
	}
	return strings.Join(now, "/")
}
