package match

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The parts of a written date or time. Their groups' names are the keys of a [moment].
const (
	yearPart      = `(?P<year>(?:19|20)\d\d)`
	shortYearPart = `(?P<year>\d\d)`
	monthPart     = `(?P<month>\d\d?)`
	dayPart       = `(?P<day>\d\d?)`
	ordinalPart   = dayPart + `(?:st|nd|rd|th)?`
	monthNamePart = `(?P<monthName>(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?))\b`
	weekdayPart   = `(?P<weekday>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:day|sday|nesday|rsday|urday)?)\b`

	// A comma starts a fraction only as Python's logging and `date -Ins` write one. Otherwise
	// what follows is the next column.
	fractionPart = `(?:\.\d+|,\d{9}|,\d{3}[ \]])?`
	// The zone has up to three parts: "+0100 CET m=+0.25" in Go, and
	// "GMT+0100 (Central European Standard Time)" in JavaScript.
	zonePart = `(?:(?P<offset>Z)\b|(?: ?GMT| ?UTC| )?(?P<offset>[+-]\d\d?(?::?\d\d)?)\b)?` +
		`(?: (?P<zone>[A-Z]{3,5}|[+-]\d\d(?:\d\d)?)\b)?` +
		`(?: \((?:[\w &.-]+ Time|GMT[+-]\d\d:\d\d)\)| m=[+-][\d.]+)?`
	clockPart = `(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)` + fractionPart + `)?(?:[ \x{202f}]?(?P<half>[AP]M|[ap]m)\b)?` + zonePart
	// In file names, a time has no colons.
	fileClockPart = `(?P<hour>\d\d)[-_]?(?P<minute>\d\d)[-_]?(?P<second>\d\d)(?:\.\d+|-\d{3}Z)?(?P<offset>Z)?`
)

// spellings returns a pattern for each usual way to write a date, a time or both. The
// commonest come first.
var spellings = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	dated := func(date string) string {
		return `(?:` + weekdayPart + `,? )?` + date +
			`(?:(?:T|,? |,? at | - )` + clockPart + `(?: ` + yearPart + `)?|[T_-]?` + fileClockPart + `)?` +
			`(?:,? ` + weekdayPart + `| \(` + weekdayPart + `\))?`
	}
	for _, text := range []string{
		dated(yearPart + `[-/._]` + monthPart + `[-/._]` + dayPart), // 2030-03-04T09:05:06Z
		`(?P<unix>\d{10})(?:\d{3}){0,3}(?:\.\d+)?`,                  // 1898845506.25
		clockPart, // 9:05 AM
		dated(monthNamePart + `\.? {1,2}` + ordinalPart + `(?:,? ` + yearPart + `)?`),             // Mon Mar  4 09:05:06 UTC 2030
		dated(ordinalPart + `(?: of |[ -])` + monthNamePart + `(?:,?[ -]` + yearPart + `)?`),      // Mon, 04 Mar 2030 09:05:06 GMT
		dated(dayPart + `[ -]` + monthNamePart + `[ -]` + shortYearPart),                          // 04-Mar-30
		dated(monthPart + `[-/]` + dayPart + `(?:[-/]` + yearPart + `|/` + shortYearPart + `)`),   // 3/4/2030, 9:05:06 AM
		dated(dayPart + `[-/.]` + monthPart + `(?:[-/.]` + yearPart + `|/` + shortYearPart + `)`), // 04.03.2030
		dated(yearPart + `(?P<month>\d\d)(?P<day>\d\d)`),                                          // 20300304T090506Z
		dated(yearPart + `年` + monthPart + `月` + dayPart + `日(?:星期.|.曜日)?`),                       // 2030年3月4日
		monthNamePart + `,? ` + yearPart,                                                          // March 2030
		`\(` + yearPart + `, ` + monthPart + `, ` + dayPart + // datetime.datetime(2030, 3, 4, 9, 5, 6, 250000)
			`(?:, (?P<hour>\d\d?), (?P<minute>\d\d?)(?:, (?P<second>\d\d?)(?:, \d{1,6})?)?)?` +
			`(?:, tzinfo=datetime\.timezone\(datetime\.timedelta\([\w=, -]+\), '[\w+-]+'\))?`,
	} {
		patterns = append(patterns, regexp.MustCompile(text))
	}
	return patterns
})

// A moment is a written date, time or both, as its parts: "year", "hour" and so on. A
// part that was not written is empty.
type moment map[string]string

// readMoment splits text, which spelling has found, into its parts.
func readMoment(spelling *regexp.Regexp, text string) moment {
	m := moment{}
	for i, part := range spelling.FindStringSubmatch(text) {
		if name := spelling.SubexpNames()[i]; name != "" && part != "" {
			m[name] = part
		}
	}
	return m
}

// number returns a part's value, or 0 if it is empty.
func (m moment) number(part string) int {
	n, _ := strconv.Atoi(m[part])
	return n
}

func (m moment) hasDate() bool  { return m["day"] != "" || m["year"] != "" }
func (m moment) hasClock() bool { return m["hour"] != "" }

// isOn reports whether each part of the date that was written is that of day.
func (m moment) isOn(day time.Time) bool {
	is := func(part string, value int) bool { return m[part] == "" || m.number(part) == value }
	isShortFor := func(part, name string) bool {
		return strings.HasPrefix(strings.ToLower(name), strings.ToLower(m[part]))
	}
	return (is("year", day.Year()) || is("year", day.Year()%100)) && is("month", int(day.Month())) && is("day", day.Day()) &&
		isShortFor("monthName", day.Month().String()) && isShortFor("weekday", day.Weekday().String())
}

// clockOn returns the stretch of day that the time of day stands for: a second, or a
// minute if it has no seconds.
func (m moment) clockOn(day time.Time) (start, end time.Time) {
	hour := m.number("hour")
	switch strings.ToUpper(m["half"]) {
	case "AM":
		hour %= 12
	case "PM":
		hour = hour%12 + 12
	}
	start = time.Date(day.Year(), day.Month(), day.Day(), hour, m.number("minute"), m.number("second"), 0, day.Location())
	if m["second"] == "" {
		return start, start.Add(time.Minute)
	}
	return start, start.Add(time.Second)
}

// zone returns the one that the moment's offset gives, or nil if it has none.
func (m moment) zone() *time.Location {
	offset := strings.ReplaceAll(m["offset"], ":", "")
	if offset == "" {
		return nil
	}
	hhmm, _ := strconv.Atoi(offset) // "Z" is 0
	if len(offset) <= len("+01") {
		hhmm *= 100
	}
	return time.FixedZone("", hhmm/100*3600+hhmm%100*60)
}

// withoutClock returns the moment's date.
func (m moment) withoutClock() moment {
	return moment{"year": m["year"], "month": m["month"], "monthName": m["monthName"], "day": m["day"], "weekday": m["weekday"]}
}
