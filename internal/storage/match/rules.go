package match

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/lists"
	"github.com/retake/retake/internal/leaf/urlpattern"
)

// Rules are those by which requests that differ count as the same. They apply to both
// sides at look-up, so a new rule needs no new recording.
type Rules struct {
	// Rule applies to every request.
	Rule `yaml:",inline"`
	// Headers names request headers that count although they seem to describe the client.
	Headers []string `yaml:"headers"`
	// Limited holds the rules that each apply to some requests.
	Limited []Limited `yaml:"rules"`
}

// A Rule says what may differ.
type Rule struct {
	// Ignore lists JSON paths into the body, such as "$.metadata.trace". An entry
	// with no "$" is a query parameter, a form field or a path from the top.
	Ignore []string `yaml:"ignore,omitempty,flow"`
	// Unordered lists the JSON paths of arrays whose order means nothing.
	Unordered []string `yaml:"unordered,omitempty,flow"`
	// Mask lists the kinds of value that may change, by name or as regular expressions.
	Mask []string `yaml:"mask,omitempty,flow"`
	// IgnoreHeaders names request headers that do not count.
	IgnoreHeaders []string `yaml:"ignore_headers,omitempty,flow"`
}

// A Limited is a rule for the requests that fit a URL pattern.
type Limited struct {
	URL string `yaml:"url"`
	// Field limits its masks to the JSON members and parameters of that name.
	Field string `yaml:"field,omitempty"`
	Rule  `yaml:",inline"`
}

// String returns the rule as retake.yaml would have it.
func (l Limited) String() string {
	var node yaml.Node
	_ = node.Encode(l) // it holds only text
	node.Style = yaml.FlowStyle
	text, _ := yaml.Dump(&node, yaml.WithV4Defaults(), yaml.WithLineWidth(-1))
	return strings.TrimSpace(string(text))
}

// Merge returns rules with more added. Those for one URL and field become one.
func Merge(rules []Limited, more ...Limited) []Limited {
	rules = slices.Clone(rules)
	for _, l := range more {
		if i := slices.IndexFunc(rules, func(r Limited) bool { return r.URL == l.URL && r.Field == l.Field }); i >= 0 {
			rules[i].Mask, rules[i].IgnoreHeaders = lists.Union(rules[i].Mask, l.Mask...), lists.Union(rules[i].IgnoreHeaders, l.IgnoreHeaders...)
		} else {
			rules = append(rules, l)
		}
	}
	return rules
}

// rule is a compiled [Rule].
type rule struct {
	url                *urlpattern.Pattern // nil for every URL
	ignored, unordered []*jsonpath.Path
	queries, headers   []string // that are ignored
	masks              []mask
	crlf               bool
}

// Check returns an error that names the first rule that cannot be used.
func (r Rules) Check() error {
	_, err := r.compile()
	return err
}

func (r Rules) compile() ([]rule, error) {
	everywhere, err := r.Rule.compile("")
	rules := []rule{everywhere}
	for _, l := range r.Limited {
		compiled, ruleErr := l.compile(l.Field)
		pattern, urlErr := urlpattern.Parse(l.URL)
		if urlErr != nil {
			urlErr = fmt.Errorf("match.rules: the url %w", urlErr)
		}
		compiled.url, err = &pattern, cmp.Or(err, urlErr, ruleErr)
		rules = append(rules, compiled)
	}
	return rules, err
}

func (r Rule) compile(field string) (c rule, err error) {
	c.headers = canonicalNames(r.IgnoreHeaders)
	for _, entry := range r.Ignore {
		if !strings.HasPrefix(entry, "$") {
			c.queries = append(c.queries, strings.TrimPrefix(entry, "?"))
		}
	}
	if c.ignored, err = parsePaths("ignore", r.Ignore); err != nil {
		return c, err
	}
	if c.unordered, err = parsePaths("unordered", r.Unordered); err != nil {
		return c, err
	}
	for _, entry := range r.Mask {
		if entry == crlfMask {
			c.crlf = true
			continue
		}
		m, err := compileMask(entry)
		if err != nil {
			return c, err
		}
		m.field = field
		c.masks = append(c.masks, m)
	}
	return c, nil
}

func parsePaths(setting string, entries []string) (paths []*jsonpath.Path, _ error) {
	for _, entry := range entries {
		path, err := jsonpath.Parse(entry)
		if name := strings.TrimPrefix(entry, "?"); !strings.HasPrefix(entry, "$") {
			if path, err = jsonpath.Parse("$." + name); err != nil {
				path, err = jsonpath.Parse("$[" + strconv.Quote(name) + "]")
			}
		}
		if err != nil {
			return nil, fmt.Errorf("match.%s: %q is no JSON path (%w); write one like $.metadata.id or $.messages[*].id", setting, entry, err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// ruleFor joins the rules that apply to a URL. An empty one stands for any URL.
func (p *Policy) ruleFor(address string) rule {
	joined := p.rules[0]
	if len(p.rules) == 1 {
		return joined
	}
	u, err := url.Parse(address)
	for _, r := range p.rules[1:] {
		if address == "" || err == nil && r.url.Match(u) {
			joined.ignored, joined.unordered = slices.Concat(joined.ignored, r.ignored), slices.Concat(joined.unordered, r.unordered)
			joined.queries, joined.headers = slices.Concat(joined.queries, r.queries), slices.Concat(joined.headers, r.headers)
			joined.masks, joined.crlf = slices.Concat(joined.masks, r.masks), joined.crlf || r.crlf
		}
	}
	return joined
}

// selects reports whether the rule names places in a body.
func (r rule) selects() bool { return len(r.ignored)+len(r.unordered) > 0 }

// apply removes what the rule ignores from a body, and sorts what it says has no order.
// It works in place.
func (r rule) apply(body any) any {
	for _, path := range r.ignored {
		for _, node := range path.SelectLocated(body) {
			body = remove(body, node.Path)
		}
	}
	sortUnordered(body)
	for _, path := range r.unordered {
		for _, node := range path.Select(body) {
			if list, ok := node.([]any); ok {
				sortBy(list, func(item any) string { return string(jsonval.Compact(r.masked(item, nil))) })
			}
		}
	}
	return body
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
