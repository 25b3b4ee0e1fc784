package match

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A guess says that the values at a difference are machine-made, and how to find their like.
type guess struct {
	swap
	// mask is a whole mask, such as "uuid". With none, group is a pattern for the value
	// alone, which the text around it must anchor.
	mask, group string
}

// guess reports false if a person may have made the edit at a difference.
func (c *comparison) guess(d *difference) (guess, bool) {
	// Digits in a date or a time are judged as that, and never as an id or a duration.
	if g, found, isMachineMade := c.guessTime(d); found {
		return g, isMachineMade
	}
	for _, guesser := range []func(*difference) (guess, bool){guessUUID, guessPID, guessPort, guessZone, c.guessDuration, c.guessID} {
		if g, ok := guesser(d); ok {
			return g, true
		}
	}
	return guess{}, false
}

func valueGroup(pattern string) string { return `(?P<value>` + pattern + `)` }

// label returns what is written before a value: its field's name, and the text before it.
func (d *difference) label(s swap) string {
	const reach = 40
	if s.start == 0 {
		return d.field + ":"
	}
	return d.was[max(0, s.start-reach):s.start]
}

var (
	isoTimePattern = pattern(isoTime)
	isoDatePattern = pattern(isoDate)
	unixPattern    = pattern(UnixTime)
)

// guessTime judges dates and times that are not the present.
func (c *comparison) guessTime(d *difference) (_ guess, found, isMachineMade bool) {
	if s, ok := d.near(isoTimePattern(), measured); ok {
		isRound := strings.HasPrefix(s.recorded[len("2006-01-02T15:04"):], ":00") && !strings.Contains(s.recorded, ".")
		isRelative := c.areEquallyFar(s.recorded, s.live) && !isRound ||
			c.areEquallyFar(s.recorded[:len(time.DateOnly)], s.live[:len(time.DateOnly)]) && s.recorded[len(time.DateOnly):] == s.live[len(time.DateOnly):]
		return guess{swap: s, group: valueGroup(isoTime)}, true, isRelative || areClockReadings(s.recorded, s.live)
	}
	if s, ok := d.near(isoDatePattern(), measured); ok {
		return guess{swap: s, group: `(?P<relative>` + isoDate + `)`}, true, c.areEquallyFar(s.recorded, s.live)
	}
	if s, ok := d.near(unixPattern(), measured); ok && c.areEquallyFar(unixAsISO(s.recorded), unixAsISO(s.live)) {
		return guess{swap: s, group: valueGroup(UnixTime)}, true, true
	}
	return guess{}, false, false
}

func unixAsISO(text string) string {
	const secondsDigits = 10
	seconds, _ := strconv.ParseInt(text[:secondsDigits], 10, 64) // the pattern allows only digits there
	return time.Unix(seconds, 0).UTC().Format(time.RFC3339)
}

// areClockReadings reports whether two ISO 8601 times differ in several of the parts below
// the hour, or in much of the fraction, as no edit of a time does.
func areClockReadings(a, b string) bool {
	const mostEditedParts = 1
	was, now := readMoment(clockReading(), a), readMoment(clockReading(), b)
	changed := 0
	for _, part := range []string{"minute", "second", "fraction"} {
		if was[part] != now[part] {
			changed++
		}
	}
	return changed > mostEditedParts || differing(was["fraction"], now["fraction"]) >= someChanges
}

var clockReading = pattern(`:(?P<minute>\d\d):(?P<second>\d\d)(?P<fraction>[.,]\d+)?`)

var uuidPattern, pidPattern, portPattern = pattern(namedMasks["uuid"].pattern), pattern(namedMasks["pid"].pattern), pattern(namedMasks["port"].pattern)

func guessUUID(d *difference) (guess, bool) {
	s, ok := d.near(uuidPattern(), renamed)
	return guess{swap: s, mask: "uuid"}, ok && differing(s.recorded, s.live) >= manyChanges
}

func guessPID(d *difference) (guess, bool) {
	s, ok := d.near(pidPattern(), renamed)
	return guess{swap: s, mask: "pid"}, ok
}

// guessPort accepts only ports that the system may have chosen, and so does its pattern.
// A change from 5432 to 5433 is an edit.
func guessPort(d *difference) (guess, bool) {
	const lowestEphemeral = "32768"
	s, ok := d.near(portPattern(), renamed)
	areLong := len(s.recorded) == len(lowestEphemeral) && len(s.live) == len(lowestEphemeral)
	isChosen := areLong && (min(s.recorded, s.live) >= lowestEphemeral || differing(s.recorded, s.live) >= someChanges)
	return guess{swap: s, mask: beforePort + `(?P<id>\d{5})\b`}, ok && isChosen
}

const zoneName = `\b(?:UTC|(?:Etc|Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w+/-]+)`

var zonePattern = pattern(zoneName)

// guessZone accepts the machine's time zone where Codex reports it. Anywhere else, a zone
// is the user's choice.
func guessZone(d *difference) (guess, bool) {
	s, ok := d.near(zonePattern(), measured)
	return guess{swap: s, group: valueGroup(zoneName)}, ok && strings.HasSuffix(d.label(s), "<timezone>")
}

const (
	// timingLabel names a measurement, wherever it stands.
	timingLabel = `(?i:wall[ _]?time|elapsed(?:[ _]?(?:time|ms|s|secs?|seconds))?|(?:execution|processing)[ _]?time(?:_?ms)?|(?:duration|took|latency)_?(?:ms|ns|us)|duration_?seconds|original token count)`
	shortUnit   = `(?:ns|µs|us|ms|s)\b`
)

var (
	numberPattern   = pattern(number)
	durationPattern = pattern(number + ` ?` + timeUnit)

	labelledTiming = pattern(timingLabel + `[\\"']*[:=] ?$`)
	// These name a measurement in a tool's output, and in a prompt may name a limit.
	likelyTiming = pattern(`(?i)(?:took|latency|duration|time[ _]?taken|(?:response|run|query)[ _]?time(?:_?ms)?|time_?ms|\bms)[\\"']*[:=] ?$`)
	timingPhrase = pattern(`(?i)(?:\btook|elapsed|(?:done|finished|completed|passed|failed|ran|built|ready|fetched|loaded) in):? $`)
	limitWords   = pattern(`(?i)(?:timeout|limit|max|min|wait|sleep|delay|within|under|every|interval|must|should)[^\n]{0,24}$`)
)

// guessDuration accepts how long something took, and not how long it may take.
func (c *comparison) guessDuration(d *difference) (guess, bool) {
	inOutput := slices.Contains(c.lesson.toolOutputs, d.was)
	bare, isBare := d.near(numberPattern(), measured)
	s, hasUnit := d.near(durationPattern(), measured)
	if !hasUnit {
		s = bare
	}
	label := d.label(s)
	isFraction := strings.Contains(s.recorded, ".") && strings.Contains(s.live, ".")
	isLabelled := labelledTiming().MatchString(label) || likelyTiming().MatchString(label) && (inOutput || isFraction && differing(s.recorded, s.live) >= fewestChanges)
	switch {
	case !isBare && !hasUnit || limitWords().MatchString(label) && !labelledTiming().MatchString(label):
		return guess{}, false
	case isLabelled && isBare && !isShortDuration(s.recorded):
		return guess{swap: bare, group: valueGroup(number)}, true
	case !hasUnit:
		return guess{}, false
	}
	// A person writes "5 seconds". A program writes "5.02 seconds", "5s" or "5020 ms".
	isPrinted := isFraction || isShortDuration(s.recorded)
	isMeasured := isLabelled || isPrinted && timingPhrase().MatchString(label) || isFraction && (inOutput || differing(s.recorded, s.live) >= someChanges)
	if isShortDuration(s.recorded) && isShortDuration(s.live) {
		return guess{swap: s, group: valueGroup(number + ` ?` + shortUnit)}, isMeasured
	}
	unit := strings.TrimLeft(s.recorded, "0123456789.")
	return guess{swap: s, group: valueGroup(`\d+\.\d+` + regexp.QuoteMeta(unit))}, isMeasured && isFraction && strings.HasSuffix(s.live, unit)
}

var shortDuration = pattern(`\d ?` + shortUnit + `$`)

func isShortDuration(text string) bool { return shortDuration().MatchString(text) }

var (
	idLabel   = pattern(`(?:(?i:(?:\b|_)(?:id|nonce|ref|ticket|job|run|order|task|session|request))|[a-z]I[dD]|\b[A-Z]{2,5}-)\W{0,6}$|[a-z]_$`)
	opaqueRun = pattern(`[\w+/=-]{200}`)
)

// shortestID is the least length of an id that can be learnt.
const shortestID = 4

// guessID accepts two ids that were drawn at random.
func (c *comparison) guessID(d *difference) (guess, bool) {
	const reach = 200
	if opaqueRun().MatchString(d.was[max(0, d.at-reach):min(len(d.was), d.at+reach)]) { // it is an image or another file
		return guess{}, false
	}
	for _, s := range d.tokens() {
		if d.covers(s) && c.areIDs(d, s) {
			return guess{swap: s, group: `(?P<random>` + idPattern(s.recorded, s.live) + `)`}, true
		}
	}
	return guess{}, false
}

// areIDs judges two tokens in their place. A number is an id only where its label says
// so, and a short one only if a tool wrote it, too.
func (c *comparison) areIDs(d *difference, s swap) bool {
	label := d.label(s)
	isLabelled := idLabel().MatchString(strings.TrimSpace(label))
	if !isNumber(s.recorded) || !isNumber(s.live) {
		isColour := len(s.recorded) == len("ff8800") && strings.HasSuffix(label, "#") && !isLabelled
		return areDrawn(s.recorded, s.live) && !isColour
	}
	if isLabelled && slices.Contains(c.lesson.toolOutputs, d.was) {
		return min(len(s.recorded), len(s.live)) >= shortestID && differing(s.recorded, s.live) >= someChanges && mayBeDrawn(s.recorded, s.live)
	}
	return (isLabelled || isIDPath(d, s)) && areDrawn(s.recorded, s.live)
}

// isIDPath reports whether a value is a whole segment of a request's path.
func isIDPath(d *difference, s swap) bool {
	return d.field == "url" && strings.HasSuffix(d.label(s), "/")
}

// tokens returns the two ways in which an id may stand at a difference: with dashes and
// underscores of its own, as a Nano ID has, or between them, as in "ord_9fKq2L_draft".
func (d *difference) tokens() []swap {
	start := d.at
	for start > d.floor && isAlnum(d.was[start-1]) {
		start--
	}
	run := func(text string, allowed func(byte) bool) string {
		n := 0
		for n < len(text) && allowed(text[n]) {
			n++
		}
		return text[:n]
	}
	was, now := d.was[start:], d.now[start+d.shift:]
	word := swap{start, run(was, isAlnum), run(now, isAlnum), renamed}
	token := swap{start, run(was, isInToken), run(now, isInToken), renamed}
	isSameRest := token.recorded[len(word.recorded):] == token.live[len(word.live):]
	if isSameRest || len(token.recorded) != len(token.live) {
		return []swap{word}
	}
	return []swap{token, word}
}

// idPattern returns a pattern for all ids of the kind of a and b. It allows for what two
// samples may not happen to show, such as a dash or another length.
func idPattern(a, b string) string {
	both := a + b
	lengths := fmt.Sprintf("{%d,%d}", max(shortestID, min(len(a), len(b))-lengthSlack), max(len(a), len(b))+lengthSlack)
	isMixedCase := both != strings.ToLower(both) && both != strings.ToUpper(both)
	switch {
	case strings.ContainsAny(both, "-_") || isMixedCase && len(a) == len(b):
		return fmt.Sprintf(`[\w-]{%d}`, len(a))
	case isHex(both) && both == strings.ToLower(both):
		return `[0-9a-f]` + lengths
	}
	return `[0-9A-Za-z]` + lengths
}
