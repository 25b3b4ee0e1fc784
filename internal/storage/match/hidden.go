package match

import (
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/storage/scrub"
)

// A value such as that of ?key= may be a secret or an id. A file holds only its digest, in a
// stand-in that [scrub.IsID] knows. It is compared by that digest, as an id would be.

// hiddenID explains the stand-in of an id at was[start:] by the very id, by a credential,
// or by an id that a mask lets change.
func (c *comparison) hiddenID(d *difference, start int, recorded string) (swap, bool) {
	rest := d.now[start+d.shift:]
	if live, at := standInAt(rest, 0, 0); live != "" && at == 0 {
		s := swap{start, recorded, live, measured}
		value, isKnown := c.scrubber.Reveal(live)
		return s, d.covers(s) && (!scrub.IsID(live) || isKnown && c.renameHidden(d.field, recorded, value))
	}
	// Where the live run has not learnt that the id may be a secret, it stands as it is.
	token := rest[:scrub.TokenLength([]byte(rest))]
	for end := min(len(token), longestID); end > 0; end-- {
		s := swap{start, recorded, token[:end], measured}
		isWhole := end == len(token) || !isAlnum(token[end]) && strings.HasPrefix(d.was[start+len(recorded):], token[end:end+1])
		if isWhole && d.covers(s) && (c.scrubber.StandsFor(recorded, s.live) || c.renameHidden(d.field, recorded, s.live)) {
			return s, true
		}
	}
	return swap{}, false
}

const longestID = 256

var wholeUUID = pattern(`^` + UUID + `$`)

// renameHidden takes a hidden id for a live one, if a rule allows that or can be learnt.
// Only the live id can be held to the rule's pattern.
func (c *comparison) renameHidden(field, recorded, live string) bool {
	for _, m := range c.rule.masks {
		if (m.field == "" || m.field == field) && len(m.find(live)) == 1 && m.find(live)[0] == (span{0, len(live)}) {
			return c.rename(recorded, live)
		}
	}
	if c.lesson == nil || c.earlier.missed.has(live) || namesCaller.has(field) || !wholeUUID().MatchString(live) || !c.rename(recorded, live) {
		return false
	}
	c.lesson.mask("", "uuid")
	return true
}

const hiddenIDAdvice = "that value may be an id, so it must be the recorded one. If it is a credential, " +
	"keep it in a variable such as SERVICE_API_KEY and record again, and any value will match"

// hasHiddenID reports whether a change is to such a value as a whole.
func hasHiddenID(c jsondiff.Change) bool {
	was, _ := c.Old.(string)
	return c.Kind == jsondiff.Changed && scrub.IsID(was) && !strings.HasPrefix(c.Path, "cookies")
}
