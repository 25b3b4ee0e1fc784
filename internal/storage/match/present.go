package match

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// present explains each run's own date, or a time within each run.
//
// The longest spelling around the difference decides. So in "2020-01-01 09:05" the time
// of day is judged together with its date, and is not the present even at five past nine.
func (c *comparison) present(d *difference) (swap, bool) {
	const reach = 40
	if c.was.at.IsZero() || c.now.at.IsZero() || !strings.ContainsAny(d.was[max(0, d.at-reach):min(len(d.was), d.at+reach)], "0123456789") {
		return swap{}, false
	}
	var longest swap
	isPresent := false
	for i, spelling := range spellings() {
		s, ok := d.near(spelling, measured)
		if !ok || !d.isWholeNumber(s) || len(s.recorded) < len(longest.recorded) {
			continue
		}
		// Spellings of one length, such as month first and day first, each get a chance.
		isPresent = isPresent && len(s.recorded) == len(longest.recorded) || c.arePresent(spelling, s)
		longest = s
		if isCommon := i < 2; isCommon && isPresent { // no other is longer
			break
		}
	}
	return longest, isPresent
}

// isWholeNumber reports whether neither value starts or ends within a number.
func (d *difference) isWholeNumber(s swap) bool {
	splits := func(text string, at int) bool {
		return 0 < at && at < len(text) && isDigit(text[at-1]) && isDigit(text[at])
	}
	return !splits(d.was, s.start) && !splits(d.was, s.start+len(s.recorded)) && !splits(d.now, s.start+d.shift+len(s.live))
}

// arePresent reports whether both values are the present of their runs.
func (c *comparison) arePresent(spelling *regexp.Regexp, s swap) bool {
	was, now := readMoment(spelling, s.recorded), readMoment(spelling, s.live)
	if was.hasClock() != now.hasClock() || (was["weekday"] == "") != (now["weekday"] == "") || !c.areZones(was, now) {
		return false
	}
	// "Today at 09:00" is the same fact at any time of day.
	_, wasClock, _ := strings.Cut(s.recorded, ":")
	_, nowClock, _ := strings.Cut(s.live, ":")
	isSameClock := was["hour"] == now["hour"] && wasClock == nowClock && wasClock != ""
	if isSameClock && was.hasDate() && c.was.isPresent(was.withoutClock()) && c.now.isPresent(now.withoutClock()) {
		return true
	}
	return c.was.isPresent(was) && c.now.isPresent(now)
}

// areZones reports whether the words in capitals after two times, if they differ, name
// time zones. In "09:05 GET" and "09:06 PUT" they do not.
func (c *comparison) areZones(was, now moment) bool {
	own, _ := c.now.at.Zone()
	if now["zone"] == "" { // a zone with no name is written as its offset
		return was["zone"] == "" || now["offset"] != "" && was["offset"] == ""
	}
	return was["zone"] == now["zone"] || slices.Contains([]string{own, "UTC", "GMT"}, now["zone"])
}

// isPresent reports whether a moment is the run's date, or a time within the run.
func (f facts) isPresent(m moment) bool {
	from, to := f.window()
	isWithin := func(start, end time.Time) bool { return end.After(from) && !start.After(to) }
	if m["unix"] != "" {
		t := time.Unix(int64(m.number("unix")), 0)
		return isWithin(t, t.Add(time.Second))
	}
	zones := f.zones()
	if zone := m.zone(); zone != nil {
		zones = []*time.Location{zone}
	}
	for _, zone := range zones {
		for _, day := range []time.Time{from.In(zone), to.In(zone)} { // a run may pass midnight
			if m.isOn(day) && (m.hasClock() && isWithin(m.clockOn(day)) || !m.hasClock() && m.hasDate()) {
				return true
			}
		}
	}
	return false
}

// distances returns how far an ISO 8601 date or time lies from the run's request, for each
// zone that it may be in. It returns nil for any other text.
func (f facts) distances(text string) (distances []time.Duration) {
	for _, zone := range f.zones() {
		here := f.at.In(zone)
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			distances = append(distances, day.Sub(time.Date(here.Year(), here.Month(), here.Day(), 0, 0, 0, 0, time.UTC)))
			continue
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
			if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
				distances = append(distances, t.Sub(here))
				break
			}
		}
	}
	return distances
}

// areEquallyFar reports whether two dates or times lie as far from their runs as each
// other, like "yesterday" or "in an hour", and within about a year of them.
func (c *comparison) areEquallyFar(recorded, live string) bool {
	const year = 370 * 24 * time.Hour
	was, now := c.was.distances(recorded), c.now.distances(live)
	for i := range min(len(was), len(now)) {
		if was[i].Abs() < year && (was[i]-now[i]).Abs() < skew {
			return true
		}
	}
	return false
}
