package session

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
)

// Now returns the time in the run's zone, which decides what its requests call today.
func (s *Session) Now() time.Time { return time.Now().In(s.zone) }

// zoneOf returns the time zone that a program has if its TZ variable is tz. Go reads only
// the names of zones, where the C library also reads rules such as "XXX-14".
func zoneOf(tz string) *time.Location {
	if zone, err := time.LoadLocation(strings.TrimPrefix(tz, ":")); err == nil && tz != "" {
		return zone
	}
	if !strings.ContainsAny(tz, "0123456789") || strings.HasPrefix(tz, ":") || strings.HasPrefix(tz, "/") {
		return time.Local
	}
	// A zone file ends with such a rule, for the times after its last transition. This
	// one has a single transition, in 1970 (RFC 8536).
	const (
		header  = "TZif2\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
		none    = "\x00\x00\x00\x00"
		one     = "\x00\x00\x00\x01"
		oldHalf = header + none + none + none + none + none + none
		newHalf = header + none + none + none + one + one + one + // one transition, one kind of time, one byte of names
			none + none + "\x00" + none + "\x00\x00" + "\x00"
	)
	zone, err := time.LoadLocationFromTZData(tz, []byte(oldHalf+newHalf+"\n"+tz+"\n"))
	if err != nil {
		return time.Local
	}
	return zone
}

// runFacts returns what this run's requests may mention, and the next one's will not.
func runFacts(opts Options) exchange.Run {
	work, _ := os.Getwd() // with none, there is none to mention
	folders := map[string]string{"work": work, "project": opts.Settings.Root(), "temp": os.TempDir()}
	folders["home"] = cmp.Or(opts.Env.Get("HOME"), opts.Env.Get("USERPROFILE"))
	for role, folder := range folders {
		folders[role] = strings.TrimRight(folder, `/\`)
	}
	// A program that asks the system gets its folder with no links in the path.
	if resolved, err := filepath.EvalSymlinks(work); err == nil {
		folders["work"], folders["shell"] = resolved, work
	}
	return exchange.Run{Started: time.Now(), Folders: folders}
}

// Facts returns what the run's requests may mention that differs from run to run.
func (s *Session) Facts() exchange.Run { return s.run }

// Root returns the project's folder.
func (s *Session) Root() string { return s.run.Folders["project"] }
