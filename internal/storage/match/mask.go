package match

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
)

// Regular expressions for values that programs make up afresh on each run.
const (
	// UUID matches one in its usual spelling.
	UUID = `[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}`
	// DateTime matches a date with a time of day, as ISO 8601 or HTTP writes it.
	DateTime = isoTime + `|\b\d{8}T\d{6}Z?|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC)`
	// UnixTime matches a recent time in seconds or milliseconds.
	UnixTime = `\b(?:1[5-9]|2[01])\d{8}(?:\d{3}|\.\d+)?\b`

	isoTime    = `\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?`
	isoDate    = `\d{4}-\d\d-\d\d`
	month      = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`
	number     = `\d+(?:\.\d+)?(?:e-\d+)?`
	timeUnit   = `(?:ns|µs|us|ms|s|secs?|seconds?|milliseconds?)\b`
	tempRoot   = `(?:(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T|(?:/private|/var)?/tmp|[A-Za-z]:\\Users\\[^\\]+\\AppData\\Local\\Temp)`
	beforePort = `(?:localhost:|127\.0\.0\.1:|0\.0\.0\.0:|\[::1?]:|(?i:\bport\b)[\\"':= ]{1,6})`
	// pytest numbers its runs, and its workers.
	pytestFolder = `pytest-of-[\w.-]+[/\\]pytest-\d+(?:[/\\]popen-gw\d+)?`
	crlfMask     = "crlf"
)

// namedMasks holds each mask's pattern, and a hint: text that a line must have, in
// lower case, for the pattern to be worth running on it.
var namedMasks = map[string]struct{ pattern, hints string }{
	"uuid":      {`(?P<id>` + UUID + `)`, "-"},
	"hex":       {`(?:\b|_)(?P<id>[0-9a-f]{8,})\b`, ""},
	"pid":       {`(?i)(?:\b|_)(?:(?:pp?ids?|pgid|process[ _]?id)\b[\\"':= ]{1,6}|process \[)(?P<id>\d+)`, "pid pgid process"},
	"port":      {beforePort + `(?P<id>\d{4,5})\b`, ": port"},
	"tmpdir":    {`(?P<id>` + tempRoot + `[/\\](?:` + pytestFolder + `|[\w.-]*\w))`, `/tmp /var/folders/ \temp`},
	"timestamp": {`(?P<value>` + DateTime + `|` + UnixTime + `)`, "1 2"},
	"duration":  {`(?P<value>` + number + ` ?` + timeUnit + `)`, ""},
	"date":      {`(?P<value>` + isoDate + `|\d\d?/\d\d?/\d{4}|(?:[A-Z][a-z]+day, )?(?:` + month + ` \d\d?, |\d\d? ` + month + ` )\d{4})`, "19 20"},
}

// A mask finds values that may change. If its pattern has one of these groups, that is the
// part that changes, and the rest only anchors it.
//
//	id        any value; replies follow it
//	random    like id, but only between two values that look drawn at random
//	value     any value; replies keep the recorded one
//	relative  like value, but only between two dates that are equally far from their runs
type mask struct {
	*regexp.Regexp
	group     int // 0 for the whole pattern
	groupName string

	hints []string
	// inFamily says that [Request.Family] leaves out all that it finds.
	inFamily bool
	field    string // the only member that it applies to, if not empty
}

func newMask(re *regexp.Regexp) mask {
	for _, name := range []string{"id", "random", "value", "relative"} {
		if group := re.SubexpIndex(name); group >= 0 {
			return mask{Regexp: re, group: group, groupName: name}
		}
	}
	return mask{Regexp: re}
}

func compileMask(entry string) (mask, error) {
	const names = "uuid, hex, pid, port, tmpdir, timestamp, date, duration"
	known, named := namedMasks[entry]
	re, err := regexp.Compile(cmp.Or(known.pattern, entry))
	switch {
	case err != nil:
		return mask{}, fmt.Errorf("match.mask: %q is not %s, crlf or a regular expression: %w", entry, names, err)
	case re.MatchString(""):
		return mask{}, fmt.Errorf("match.mask: %q matches empty text; make it match only the value that changes", entry)
	case !named && !strings.ContainsFunc(entry, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }):
		return mask{}, fmt.Errorf("match.mask: %q is not %s or crlf, and as a regular expression it would match only itself", entry, names)
	}
	m := newMask(re)
	m.hints = strings.Fields(known.hints)
	m.inFamily = slices.Contains([]string{"uuid", "hex", "tmpdir", "timestamp"}, entry)
	return m, nil
}

// A span is text[start:end].
type span struct{ start, end int }

// find returns where the masked values are in text.
func (m mask) find(text string) (spans []span) {
	search := func(offset int, text string) {
		for _, found := range m.FindAllStringSubmatchIndex(text, -1) {
			if start, end := found[2*m.group], found[2*m.group+1]; start >= 0 {
				spans = append(spans, span{offset + start, offset + end})
			}
		}
	}
	if len(m.hints) == 0 {
		search(0, text)
		return spans
	}
	offset := 0
	for line := range strings.Lines(text) {
		if lower := strings.ToLower(line); slices.ContainsFunc(m.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			search(offset, line)
		}
		offset += len(line)
	}
	return spans
}

var measurement = pattern(`^(?:` + DateTime + `|` + isoDate + `|` + UnixTime + `|\d\d?:\d\d.*|\d{1,5}|\d+\.\d+|` + number + ` ?` + timeUnit + `)$`)

// isID reports whether a value that the mask found names something. Times and other
// measurements do not.
func (m mask) isID(value string) bool {
	if m.groupName == "" {
		return !measurement().MatchString(value)
	}
	return m.groupName == "id" || m.groupName == "random"
}

// pattern compiles a regular expression when it is first used.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// masked returns a copy of v in which each masked value reads "<masked>". If ids is not
// nil, they are numbered in it, as in "<masked 2>".
func (r rule) masked(v any, ids map[string]int) any {
	if len(r.masks) == 0 && !r.crlf {
		return v
	}
	return maskedMember(r, "", v, ids)
}

func maskedMember(r rule, field string, v any, ids map[string]int) any {
	switch v := v.(type) {
	case nil, bool:
		return v
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = maskedMember(r, field, item, ids)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			object[name] = maskedMember(r, name, v[name], ids)
		}
		return object
	}
	original := jsonval.Text(v)
	text := r.lineEnds(original)
	for _, m := range r.masks {
		if m.field != "" && m.field != field {
			continue
		}
		var edits []splice.Edit
		for _, s := range m.find(text) {
			label := "<masked>"
			if value := text[s.start:s.end]; ids != nil && m.isID(value) {
				ids[value] = cmp.Or(ids[value], len(ids)+1)
				label = "<masked " + strconv.Itoa(ids[value]) + ">"
			}
			edits = append(edits, splice.Edit{Start: s.start, End: s.end, With: label})
		}
		text = string(splice.Apply([]byte(text), edits))
	}
	if text == original {
		return v
	}
	return text
}

func (r rule) lineEnds(text string) string {
	if r.crlf {
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text
}
