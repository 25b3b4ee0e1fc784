package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/scrub"
)

// A difference is the first place at which two texts differ, past what is explained.
type difference struct {
	field    string // the member or parameter that holds the texts
	was, now string
	// was[floor:at] equals now[floor+shift:at+shift], and the next bytes differ.
	floor, at, shift int
	// masked holds what each mask finds in both texts, once that is needed.
	masked [][2][]span
}

// A swap explains a difference: the recorded text from start has one value, and the live
// text has another in its place.
type swap struct {
	start          int // in the recorded text
	recorded, live string
	kind           swapKind
}

type swapKind int

const (
	measured   swapKind = iota // a time or another value that names nothing
	renamed                    // an id
	moved                      // a folder
	credential                 // a secret
)

// carryOver returns the recorded text with the live run's values in place of its own, up to
// the first difference that nothing explains. With none, that is the live text. It reads
// both from the left, so an equal value always matches first.
func (c *comparison) carryOver(field, was, now string) string {
	d := &difference{field: field, was: was, now: now}
	for {
		d.at = d.floor + commonPrefix(was[d.floor:], now[d.floor+d.shift:])
		if d.at == len(was) && d.at+d.shift == len(now) {
			return now
		}
		s, ok := c.explain(d)
		if !ok || !c.accept(s) {
			return now[:d.floor+d.shift] + was[d.floor:]
		}
		d.floor = s.start + len(s.recorded)
		d.shift += len(s.live) - len(s.recorded)
		c.bindTimedID(d, s)
	}
}

// accept notes what a swap means for later replies. It reports false for an id that
// cannot be taken for the other.
func (c *comparison) accept(s swap) bool {
	switch s.kind {
	case renamed:
		return c.rename(s.recorded, s.live)
	case moved:
		c.found = append(c.found, binding{recorded: s.recorded, live: s.live})
	case credential:
		c.credential(s.recorded, s.live)
	}
	return true
}

// timedID matches an id that has the time in it: after a prefix and to the millisecond, as
// in "job-1898845506250", or beside a random part, as in "INV-20300304-9F3A1C07".
var timedID = pattern(`[A-Za-z][_-]\d{13}|(?:\d{8}|\d{10})[_-][0-9A-Za-z]{6}|[0-9A-Za-z]{6}[_-]\d{10}`)

// bindTimedID binds the whole of such an id, once s has explained its last part. Replies
// must carry all of it, although a time by itself is never rewritten.
func (c *comparison) bindTimedID(d *difference, s swap) {
	tokenBefore := func(text string, end int) string {
		start := end
		for start > 0 && isInToken(text[start-1]) {
			start--
		}
		return text[start:end]
	}
	recorded, live := tokenBefore(d.was, d.floor), tokenBefore(d.now, d.floor+d.shift)
	if len(recorded) > len(s.recorded) && recorded != live && timedID().MatchString(recorded) {
		c.found = append(c.found, binding{recorded: recorded, live: live})
	}
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// explain tries each reason for a difference, the surest first.
func (c *comparison) explain(d *difference) (swap, bool) {
	for _, reason := range []func(*difference) (swap, bool){c.standIn, c.tempFolder, c.folder, c.bound, c.present, c.mask, c.learn} {
		if s, ok := reason(d); ok {
			return s, true
		}
	}
	return swap{}, false
}

// covers reports whether a swap fits both texts, and gets past the difference.
func (d *difference) covers(s swap) bool {
	return d.floor <= s.start && s.start <= d.at && s.recorded != s.live && s.start+max(len(s.recorded), len(s.live)) > d.at &&
		s.start+min(len(s.recorded), len(s.live)) >= d.at &&
		strings.HasPrefix(d.was[s.start:], s.recorded) && strings.HasPrefix(d.now[s.start+d.shift:], s.live)
}

// swapOf finds the place at which putting live for recorded explains the difference.
// Neither may be only the start of a longer word.
func (d *difference) swapOf(recorded, live string, kind swapKind) (swap, bool) {
	s := swap{d.at - commonPrefix(recorded, live), recorded, live, kind}
	return s, d.covers(s) && !continues(d.was, s.start+len(recorded)) && !continues(d.now, s.start+d.shift+len(live))
}

// continues reports whether the word that ends at text[at] goes on.
func continues(text string, at int) bool { return at < len(text) && isAlnum(text[at]) }

func isDigit(c byte) bool { return c-'0' < 10 }
func isAlnum(c byte) bool { return isDigit(c) || c|0x20-'a' < 26 }

// isInToken reports whether c may be part of an id.
func isInToken(c byte) bool { return isAlnum(c) || c == '-' || c == '_' }

// pair returns the swap of two spans, one in each text, that start at the same place and
// cover the difference.
func (d *difference) pair(was, now []span, kind swapKind) (swap, bool) {
	first, _ := slices.BinarySearchFunc(was, d.at, func(s span, at int) int { return s.end - at })
	for _, a := range was[first:min(first+2, len(was))] {
		if i, ok := slices.BinarySearchFunc(now, a.start+d.shift, func(s span, at int) int { return s.start - at }); ok {
			if s := (swap{a.start, d.was[a.start:a.end], d.now[now[i].start:now[i].end], kind}); d.covers(s) {
				return s, true
			}
		}
	}
	return swap{}, false
}

// near is like pair for what a pattern finds close to the difference.
func (d *difference) near(re *regexp.Regexp, kind swapKind) (swap, bool) {
	const reach = 120
	find := func(text string, at int) []span {
		from := max(0, at-reach)
		spans := newMask(re).find(text[from:min(len(text), at+reach)])
		for i, s := range spans {
			spans[i] = span{from + s.start, from + s.end}
		}
		return spans
	}
	return d.pair(find(d.was, d.at), find(d.now, d.at+d.shift), kind)
}

// mask explains a value that one of the rule's masks finds in both texts.
func (c *comparison) mask(d *difference) (swap, bool) {
	for i, m := range c.rule.masks {
		if i == len(d.masked) {
			d.masked = append(d.masked, [2][]span{})
			if m.field == "" || m.field == d.field {
				d.masked[i] = [2][]span{m.find(d.was), m.find(d.now)}
			}
		}
		s, ok := d.pair(d.masked[i][0], d.masked[i][1], measured)
		switch {
		case !ok:
		case m.groupName == "random" && !mayBeDrawn(s.recorded, s.live):
		case m.groupName == "relative" && !c.areEquallyFar(s.recorded, s.live):
		case m.isID(s.recorded):
			s.kind = renamed
			return s, true
		default:
			return s, true
		}
	}
	return swap{}, false
}

// bound explains a value that is known to have changed, wherever it is repeated.
func (c *comparison) bound(d *difference) (swap, bool) {
	known := slices.Clone(c.found)
	for start := d.at; start >= max(d.floor, d.at-200); start-- {
		known = append(known, c.earlier.startingWith(d.was[start:])...)
	}
	for _, b := range known {
		if s, ok := d.swapOf(b.recorded, b.live, measured); ok {
			return s, true
		}
	}
	return swap{}, false
}

// standIn explains a credential by any other, and a secret that only one side has scrubbed.
func (c *comparison) standIn(d *difference) (swap, bool) {
	recorded, wasStart := standInAt(d.was, d.floor, d.at)
	live, nowStart := standInAt(d.now, d.floor+d.shift, d.at+d.shift)
	switch {
	case scrub.IsID(recorded):
		return c.hiddenID(d, wasStart, recorded)
	case recorded != "" && live != "" && nowStart == wasStart+d.shift:
		s := swap{wasStart, recorded, live, credential}
		return s, d.covers(s)
	case live != "":
		value, _ := c.scrubber.Reveal(live)
		s := swap{nowStart - d.shift, value, live, measured}
		return s, value != "" && d.covers(s)
	case recorded == "":
		return swap{}, false
	}
	// The live value ends where the recorded text goes on.
	value, after := d.now[wasStart+d.shift:], d.was[wasStart+len(recorded):]
	if own, ok := c.scrubber.Reveal(recorded); ok && strings.HasPrefix(value, own) {
		return swap{wasStart, recorded, own, measured}, true
	}
	token := value[:scrub.TokenLength([]byte(value))]
	if after != "" {
		value, _, _ = strings.Cut(value, after[:min(len(after), 4)])
	}
	// What follows may be a stand-in too, and so not in the live text.
	if len(token) < len(value) && scrub.HoldsStandIn([]byte(after)) && c.scrubber.StandsFor(recorded, token) {
		value = token
	}
	// An older retake took any long word after a credential's name for a secret.
	isToken := value != "" && !strings.ContainsAny(value, " \n") && (recorded == scrub.Marker || scrub.MachineMade([]byte(value)))
	s := swap{wasStart, recorded, value, credential}
	// StandsFor goes first, since a reply that repeats the very value is then given it back.
	return s, d.covers(s) && (len(value) <= 128 && c.scrubber.StandsFor(recorded, value) || isToken)
}

// standInAt returns the stand-in that starts from floor on and touches text[at], if any.
func standInAt(text string, floor, at int) (standIn string, start int) {
	const reach = 8 << 10 // that of a JWT is long
	from := max(floor, at-reach)
	for _, s := range scrub.FindStandIns(text[from:min(len(text), at+reach)]) {
		if from+s.Start <= at && at <= from+s.End {
			return text[from+s.Start : from+s.End], from + s.Start
		}
	}
	return "", 0
}
