package match

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// Rules holds the rules by which requests that differ count as the same. They
// apply to both sides at look-up, so a new rule needs no new recording.
type Rules struct {
	// Ignore lists JSON paths into the body, such as "$.metadata.trace". An entry
	// with no "$" is a query parameter, a form field or a path from the top.
	Ignore []string `yaml:"ignore"`
	// Mask lists the kinds of value that may change: "uuid", "timestamp", "tmpdir"
	// or a regular expression. Masked values keep their pairing, so A,B,A matches
	// X,Y,X and not X,X,Y. The mask "crlf" equates the two line endings.
	Mask []string `yaml:"mask"`
	// Headers names the request headers that count, besides Range.
	Headers []string `yaml:"headers"`
}

const crlfMask = "crlf"

// namedMasks are the values that clients make up afresh on each run.
var namedMasks = map[string]struct {
	pattern string
	hint    func(line string) bool
}{
	"uuid":      {UUID, func(line string) bool { return strings.Count(line, "-") >= 4 }},
	"timestamp": {DateTime + "|" + UnixTime, hasYear},
	"tmpdir": {`(?:(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T|(?:/private|/var)?/tmp|[A-Za-z]:\\Users\\[^\\]+\\AppData\\Local\\Temp)` +
		`[/\\](?:pytest-of-[\w.-]+[/\\]pytest-\d+(?:[/\\]popen-gw\d+)?|[\w.-]*\w)`, func(line string) bool {
		return strings.Contains(line, "/tmp") || strings.Contains(line, "/var/folders/") || strings.Contains(line, `\Temp`)
	}},
}

// hasYear reports whether line has four digits in a row.
func hasYear(line string) bool {
	digits := 0
	for i := 0; i < len(line) && digits < 4; i++ {
		if digits++; line[i]-'0' > 9 {
			digits = 0
		}
	}
	return digits == 4
}

// A mask finds values. A regular expression reads prose slowly, so a named mask has
// a hint, which rules out most lines at a glance.
type mask struct {
	*regexp.Regexp
	hint func(line string) bool
}

func (m mask) replace(text string, with func(value string) string) string {
	if m.hint == nil {
		return m.ReplaceAllStringFunc(text, with)
	}
	if !m.hint(text) {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if m.hint(line) {
			line = m.ReplaceAllStringFunc(line, with)
		}
		out.WriteString(line)
	}
	return out.String()
}

// rules is a compiled [Rules].
type rules struct {
	paths   []*jsonpath.Path
	queries []string
	masks   []mask
	crlf    bool
	headers []string
	// salt sets keys under these rules apart from keys under any others.
	salt string
}

// Check returns an error that names the first rule that cannot be used.
func (m Rules) Check() error {
	_, err := compile(m)
	return err
}

func compile(m Rules) (r rules, err error) {
	for _, rule := range m.Ignore {
		path, err := jsonpath.Parse(rule)
		if !strings.HasPrefix(rule, "$") {
			name := strings.TrimPrefix(rule, "?")
			r.queries = append(r.queries, name)
			if path, err = jsonpath.Parse("$." + name); err != nil {
				path, err = jsonpath.Parse("$[" + strconv.Quote(name) + "]")
			}
		}
		if err != nil {
			return r, fmt.Errorf("match.ignore: %q is no JSON path (%w); write one like $.metadata.id or $.messages[*].id", rule, err)
		}
		r.paths = append(r.paths, path)
	}
	for _, rule := range m.Mask {
		if rule == crlfMask {
			r.crlf = true
			continue
		}
		known, named := namedMasks[rule]
		pattern := cmp.Or(known.pattern, rule)
		re, err := regexp.Compile(pattern)
		switch {
		case err != nil:
			return r, fmt.Errorf("match.mask: %q is not uuid, timestamp, tmpdir, crlf or a regular expression: %w", rule, err)
		case re.MatchString(""):
			return r, fmt.Errorf("match.mask: %q matches empty text; make it match only the value that changes", rule)
		case !named && !strings.ContainsFunc(rule, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }):
			return r, fmt.Errorf("match.mask: %q is not uuid, timestamp, tmpdir or crlf, and as a regular expression it would match only itself", rule)
		}
		r.masks = append(r.masks, mask{re, known.hint})
	}
	// Range picks the bytes of the reply, as a query would.
	for _, name := range append([]string{"Range"}, m.Headers...) {
		r.headers = append(r.headers, http.CanonicalHeaderKey(name))
	}
	if len(m.Ignore)+len(m.Mask)+len(m.Headers) > 0 {
		r.salt = fmt.Sprintf("%q", m)
	}
	return r, nil
}

func (r rules) changeValues() bool { return len(r.paths) > 0 || len(r.masks) > 0 || r.crlf }

// ignore removes the ignored paths from v, in place.
func (r rules) ignore(v any) any {
	for _, path := range r.paths {
		for _, node := range path.SelectLocated(v) {
			v = remove(v, node.Path)
		}
	}
	return v
}

// remove deletes an object's member. An array's element becomes null, so that
// the others keep their places.
func remove(v any, path spec.NormalizedPath) any {
	if len(path) == 0 {
		return nil
	}
	switch step := path[0].(type) {
	case spec.Name:
		object, _ := v.(map[string]any)
		if member, ok := object[string(step)]; ok && len(path) > 1 {
			object[string(step)] = remove(member, path[1:])
		} else {
			delete(object, string(step))
		}
	case spec.Index:
		if list, _ := v.([]any); int(step) < len(list) {
			list[step] = remove(list[step], path[1:])
		}
	}
	return v
}

// A masker numbers the masked values of one request in the order they appear.
type masker struct {
	rules
	seen map[string]int
}

// Masked values are numbered between these private-use characters. Any in the
// text itself are doubled, so text cannot pass for a masked value.
const maskOpen, maskClose = "\ue000", "\ue001"

func (m *masker) text(s string) string {
	if m.crlf {
		s = strings.ReplaceAll(s, "\r\n", "\n")
	}
	if len(m.masks) == 0 {
		return s
	}
	s = strings.ReplaceAll(s, maskOpen, maskOpen+maskOpen)
	for i, mask := range m.masks {
		s = mask.replace(s, func(value string) string {
			if m.seen[value] == 0 {
				m.seen[value] = len(m.seen) + 1
			}
			// Spelt in private-use characters, so that no later mask matches inside it.
			return maskOpen + strings.Map(func(c rune) rune { return c + 0xe100 }, fmt.Sprint(i, m.seen[value])) + maskClose
		})
	}
	return s
}

// value returns a JSON value with its strings and numbers masked.
func (m *masker) value(v any) any {
	return jsonval.Map(v, nil, func(v any) any {
		var number string
		switch v := v.(type) {
		case string:
			return m.text(v)
		case int:
			number = strconv.Itoa(v)
		case float64:
			number = strconv.FormatFloat(v, 'f', -1, 64)
		}
		if masked := m.text(number); masked != number {
			return maskClose + masked
		}
		return v
	})
}
