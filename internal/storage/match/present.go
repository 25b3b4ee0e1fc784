package match

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
)

// facts are what is known of the run that made a request.
type facts struct {
	at time.Time
	exchange.Run
}

func (r *Request) facts() facts { return facts{r.At, r.Run} }

// Mentioned returns the facts of a run that are worth keeping with a text of it.
func Mentioned(run exchange.Run, at time.Time, text ...[]byte) (kept exchange.Run) {
	mentions := func(part string) bool {
		return slices.ContainsFunc(text, func(text []byte) bool { return bytes.Contains(text, []byte(part)) })
	}
	for role, folder := range run.Folders {
		if slices.ContainsFunc(folderSpellings(folder), mentions) {
			if kept.Folders == nil {
				kept.Folders = map[string]string{}
			}
			kept.Folders[role] = folder
		}
	}
	// Within the slack, the request's own time says as much as the run's start.
	if at.Sub(run.Started) > slack/2 && slices.ContainsFunc(text, mayHoldTime) {
		kept.Started = run.Started.Truncate(time.Second)
	}
	return kept
}

// slack is how long before a run began, or after its request, a time still counts as
// within it. A program may read its clock before it loads the library.
const slack = 30 * time.Second

// window returns the times that count as the present.
func (f facts) window() (from, to time.Time) {
	if f.Started.IsZero() {
		return f.at.Add(-slack), f.at.Add(slack)
	}
	return f.Started.Add(-slack), f.at.Add(slack)
}

// within reports whether a time, which was cut down to a precision, lies within the run.
func (f facts) within(t time.Time, precision time.Duration) bool {
	from, to := f.window()
	return t.Add(precision).After(from) && !t.After(to)
}

// zones returns those in which a run may have written a time. The run's own is not known
// from an older file, so that of this machine counts too.
func (f facts) zones() []*time.Location {
	if f.at.Location() == time.UTC {
		return []*time.Location{time.UTC, time.Local}
	}
	return []*time.Location{f.at.Location(), time.UTC}
}

// days returns a time on each day that the run may call today.
func (f facts) days() (days []time.Time) {
	from, _ := f.window()
	for _, zone := range f.zones() {
		for _, t := range []time.Time{f.at.In(zone), from.In(zone)} {
			if !slices.ContainsFunc(days, func(day time.Time) bool { return day.YearDay() == t.YearDay() }) {
				days = append(days, t)
			}
		}
	}
	return days
}

// dateLayouts are the usual spellings of a date. "2th" stands for 1st, 2nd and so on.
var dateLayouts = []string{
	"2006-01-02", "January 2, 2006", "January 02, 2006", "Jan 2, 2006", "Jan 02, 2006", "Jan. 2, 2006", "January 2 2006", "January 02 2006", "Jan 2 2006", "Jan 02 2006",
	"2 January 2006", "02 January 2006", "2 Jan 2006", "02 Jan 2006", "2 January, 2006", "02-Jan-2006", "January 2th, 2006", "Jan 2th, 2006", "2th January 2006", "2th of January 2006",
	"1/2/2006", "01/02/2006", "2/1/2006", "02/01/2006", "01/02/06", "1/2/06", "02/01/06", "01-02-2006", "02-01-2006", "02.01.2006", "2.1.2006",
	"2006/01/02", "2006/1/2", "2006.01.02", "2006_01_02", "20060102", "2006年1月2日", "2006年01月02日",
}

func spell(t time.Time, layout string) string {
	suffix := "th"
	if last := t.Day() % 10; last >= 1 && last <= 3 && t.Day()/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	if strings.Contains(layout, "2th") {
		return strings.Replace(t.Format(strings.Replace(layout, "2th", "2\x00", 1)), "\x00", suffix, 1)
	}
	return t.Format(layout)
}

// present explains a time within each run, or each run's date.
func (c *comparison) present(d *difference) (swap, bool) {
	const reach = 40
	if c.was.at.IsZero() || c.now.at.IsZero() || !strings.ContainsAny(d.was[max(0, d.at-reach):min(len(d.was), d.at+reach)], "0123456789") {
		return swap{}, false
	}
	for _, kind := range timeKinds {
		if s, ok := d.near(kind.pattern(), measured); ok && c.was.isNow(kind, s.recorded) && c.now.isNow(kind, s.live) {
			return s, true
		}
	}
	if s, ok := d.near(clockPattern(), measured); ok && c.was.isClockNow(d.was, s.start, s.recorded) && c.now.isClockNow(d.now, s.start+d.shift, s.live) {
		return s, true
	}
	return c.today(d)
}

// today explains each run's date in one spelling, with or without its weekday.
func (c *comparison) today(d *difference) (swap, bool) {
	for _, was := range c.was.days() {
		for _, now := range c.now.days() {
			for _, layout := range dateLayouts {
				for _, form := range [][2]string{{"", ""}, {"Monday, ", ""}, {"Monday ", ""}, {"Mon, ", ""}, {"Mon ", ""}, {"", " (Monday)"}, {"", ", Monday"}, {"", " Monday"}, {"", " (Mon)"}} {
					a, b := spell(was, form[0]+layout+form[1]), spell(now, form[0]+layout+form[1])
					s, ok := d.swapOf(a, b, measured)
					if !ok || s.start > 0 && isDigit(d.was[s.start-1]) {
						continue
					}
					// A weekday that follows differs too, and is explained with the date or not at all.
					if form[1] == "" && weekdayAfter().MatchString(d.was[s.start+len(a):min(len(d.was), s.start+len(a)+14)]) && was.Weekday() != now.Weekday() {
						continue
					}
					return s, true
				}
			}
		}
	}
	return swap{}, false
}

var weekdayAfter = pattern(`^(?:,? [A-Z][a-z]+day| \([A-Z][a-z]{2}(?:[a-z]*day)?\))`)

// A timeKind is a way to write a full time.
type timeKind struct {
	pattern func() *regexp.Regexp
	layouts []string // with none, it is a Unix time
}

var timeKinds = []timeKind{
	{pattern(isoTime), []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05", "2006-01-02 15:04",
	}},
	{pattern(`\d{8}[T_-]?\d{6}Z?|\d{4}-\d\d-\d\d[T_]\d\d-\d\d-\d\d`), []string{
		"20060102T150405Z07", "20060102T150405", "20060102_150405", "20060102-150405", "20060102150405", "2006-01-02T15-04-05", "2006-01-02_15-04-05",
	}},
	{pattern(`\d{10,}(?:\.\d+)?`), nil},
	// As the date command writes it.
	{pattern(`[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d (?:[AP]M )?(?:[A-Z+-][A-Z\d]{2,4} )?20\d\d`), []string{time.ANSIC, "Mon Jan _2 03:04:05 PM 2006"}},
}

var zoneBeforeYear = pattern(` [A-Z+-][A-Z\d]{2,4}( 20\d\d)$`)

// parse reads a time. If it names no zone, there is one for each that the run may mean.
func (f facts) parse(kind timeKind, text string) (times []time.Time, precision time.Duration) {
	if whole, _, _ := strings.Cut(text, "."); kind.layouts == nil && len(whole) <= 19 && len(whole)%3 == 1 {
		seconds, _ := strconv.ParseInt(whole[:10], 10, 64) // the pattern allows only digits
		return []time.Time{time.Unix(seconds, 0)}, time.Second
	}
	text = zoneBeforeYear().ReplaceAllString(text, "$1")
	for _, layout := range kind.layouts {
		for _, zone := range f.zones() {
			if t, err := time.ParseInLocation(layout, text, zone); err == nil {
				times, precision = append(times, t), time.Minute
				if strings.Contains(layout, "05") {
					precision = time.Second
				}
			}
		}
	}
	return times, precision
}

func (f facts) isNow(kind timeKind, text string) bool {
	times, precision := f.parse(kind, text)
	return slices.ContainsFunc(times, func(t time.Time) bool { return f.within(t, precision) })
}

var (
	// The zone may be spelt as JavaScript does: GMT+0100 (Central European Time).
	clockPattern = pattern(`\b(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?:[ \x{202f}]?([AaPp])[Mm]\b)?` +
		`(?: ?(?:GMT|UTC)?([+-]\d\d?):?(\d\d)?\b)?(?: [A-Z]{1,4}T\b| UTC\b|Z| [+-]\d\d\b)?(?: \([\w +:-]+\))?`)
	yearPattern = pattern(`(?:^|\D)(?:19|20)\d\d(?:\D|$)`)
)

// isClockNow reports whether a time of day, at start in text, lies within the run. A date
// just before it must be today's.
func (f facts) isClockNow(text string, start int, clock string) bool {
	before := text[max(0, start-28):start]
	isToday := func(day time.Time) bool {
		return slices.ContainsFunc(dateLayouts, func(layout string) bool { return strings.Contains(before, spell(day, layout)) })
	}
	if yearPattern().MatchString(before[max(0, len(before)-14):]) && !slices.ContainsFunc(f.days(), isToday) {
		return false
	}
	parts := clockPattern().FindStringSubmatch(clock)
	if parts == nil {
		return false
	}
	value := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // a part that is absent is 0
		return n
	}
	hour, precision, zones := value(1), time.Minute, f.zones()
	if parts[4] != "" {
		hour %= 12
	}
	if strings.EqualFold(parts[4], "p") {
		hour += 12
	}
	if parts[3] != "" {
		precision = time.Second
	}
	if minutes := value(6); parts[5] != "" {
		if parts[5][0] == '-' {
			minutes = -minutes
		}
		zones = []*time.Location{time.FixedZone("", value(5)*3600+minutes*60)}
	}
	from, to := f.window()
	return slices.ContainsFunc(zones, func(zone *time.Location) bool {
		return slices.ContainsFunc([]time.Time{from.In(zone), to.In(zone)}, func(day time.Time) bool {
			return f.within(time.Date(day.Year(), day.Month(), day.Day(), hour, value(2), value(3), 0, zone), precision)
		})
	})
}

// mayHoldTime reports whether text has a clock's "0:00", or a Unix time.
func mayHoldTime(text []byte) bool {
	digits := 0
	for i, c := range text {
		if c == ':' && digits > 0 && i+3 < len(text) && isDigit(text[i+2]) && isDigit(text[i+1]) && !isDigit(text[i+3]) || digits >= 10 {
			return true
		}
		digits++
		if !isDigit(c) {
			digits = 0
		}
	}
	return false
}

// MayHoldPresent reports whether text may mention the date or the time at.
func MayHoldPresent(text []byte, at time.Time) bool {
	return mayHoldTime(text) || bytes.Contains(text, []byte(at.Format("2006"))) || bytes.Contains(text, []byte(at.UTC().Format("2006")))
}
