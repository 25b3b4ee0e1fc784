package spec

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/yamldoc"
)

func (c *checker) checkSleep(s *Sleep) {
	if (s.For == nil) == (s.Until == nil) {
		c.Errorf(s.Pos, "sleep takes either for or until")
	} else if given := cmp.Or(s.For, s.Until); given.IsLiteral() {
		if _, err := s.Length(given.Source, time.Time{}); err != nil {
			c.Errorf(given.Pos, "%v", err)
		}
	}
}

// Length returns how long the sleep lasts from now, given the text of its for or until.
func (s *Sleep) Length(text string, now time.Time) (time.Duration, error) {
	if s.For == nil {
		until, err := ParseTime(text)
		if !now.IsZero() && until.After(now.AddDate(250, 0, 0)) {
			err = fmt.Errorf("%s is more than 250 years away, which is longer than a sleep can be", text)
		}
		return max(0, until.Sub(now)), err
	}
	d, ok := yamldoc.ParseDuration(text)
	if !ok {
		return 0, fmt.Errorf("expected a duration such as 30s, 5m, 24h or 3d, found %q", text)
	}
	return d, nil
}

// ParseTime reads a time in the ways of ISO 8601. With no zone it is UTC.
func ParseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("expected a time such as 2027-03-01T09:00:00Z, found %q", text)
}
