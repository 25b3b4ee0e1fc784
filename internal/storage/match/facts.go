package match

import (
	"bytes"
	"slices"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
)

// facts are what is known of the run that made a request.
type facts struct {
	exchange.Run
	// at is when the request was made, in the run's time zone.
	at time.Time
	// guessedZone is set if the file gives that time in UTC whatever the run's zone was,
	// as older files do. The best guess is the zone of the run that replays it.
	guessedZone *time.Location
}

func (r *Request) facts() facts { return facts{Run: r.Run, at: r.At} }

const (
	// lead is how long before a run began a time still counts as within it. A program may
	// read its clock before it loads the library.
	lead = 30 * time.Second
	// skew is how far the program's clock may be ahead of retake's.
	skew = 5 * time.Second
)

// window returns the times that count as the present.
func (f facts) window() (from, to time.Time) {
	start := f.Started
	if start.IsZero() {
		start = f.at
	}
	return start.Add(-lead), f.at.Add(skew)
}

// zones returns those in which the run may have written a time without saying so.
func (f facts) zones() []*time.Location {
	if f.guessedZone != nil {
		return []*time.Location{f.guessedZone, time.UTC}
	}
	return []*time.Location{f.at.Location(), time.UTC}
}

// Mentioned returns the facts of a run that are worth keeping with texts that it sent at
// that time. Leaving the rest out keeps a file the same from one machine to the next.
func (p *Policy) Mentioned(run exchange.Run, at time.Time, texts ...[]byte) (kept exchange.Run) {
	for _, role := range p.parts.foldersIn(run.Folders, texts) {
		if kept.Folders == nil {
			kept.Folders = map[string]string{}
		}
		kept.Folders[role] = run.Folders[role]
	}
	// Early in a run, the request's own time says as much as the run's start.
	if at.Sub(run.Started) > lead/2 && slices.ContainsFunc(texts, mayHoldTime) {
		kept.Started = run.Started.Truncate(time.Second)
	}
	return kept
}

// mayHoldTime reports whether text may have a time of day, in any spelling. It is run on
// each recorded body, so it uses no regular expression.
func mayHoldTime(text []byte) bool {
	digits := 0 // just before text[i]
	for i, c := range text {
		if isDigit(c) {
			digits++
			continue
		}
		isUnix := digits >= 10
		isClock := digits > 0 && (c == ':' || c == 'T' || c == '_') && i+2 < len(text) && isDigit(text[i+1]) && isDigit(text[i+2])
		isEscapedClock := digits > 0 && bytes.HasPrefix(text[i:], []byte("%3A"))
		isCompact := digits == 8 && c == '-'
		if isUnix || isClock || isEscapedClock || isCompact {
			return true
		}
		digits = 0
	}
	return digits >= 10 || bytes.Contains(text, []byte("datetime("))
}

// MayHoldPresent reports whether text may mention the date or the time at.
func MayHoldPresent(text []byte, at time.Time) bool {
	isDated := func(t time.Time) bool {
		return slices.ContainsFunc([]string{"2006", "/06", "Jan"}, func(layout string) bool { return bytes.Contains(text, []byte(t.Format(layout))) })
	}
	return mayHoldTime(text) || isDated(at) || isDated(at.UTC())
}
