// Package fake makes up the values that stand in for models and platforms
// offline. The same schema always gives the same value.
package fake

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/schema"
)

// Text returns a step's fake reply, which repeats the start of its prompt. clean removes the
// secrets from a text. It is applied where the start would end in half of one.
func Text(step, prompt string, clean func(string) string) string {
	const start = "%.80s"
	quoted := fmt.Sprintf(start, prompt)
	if quoted != prompt && !strings.HasPrefix(clean(prompt), clean(quoted)) {
		quoted = fmt.Sprintf(start, clean(prompt))
	}
	return "[fake:" + step + "] " + quoted
}

// Value returns the plainest value that is valid under s: its const, its first
// enum or its default, and otherwise "mock", 0, false, a list of one item or an
// object of the required members, adjusted until it is valid.
func Value(s *schema.Schema) (any, error) {
	search := &search{budget: 50_000}
	for v := range search.values(demands{s.Compiled}, nil) {
		return v, nil
	}
	return nil, errors.New("no value could be found that fits the schema, which may ask for the impossible")
}

// demands are schemas that one value must all satisfy.
type demands []*jsonschema.Schema

// A search proposes values, plainest first, and keeps those that validate. So
// what it yields is right even where its proposals ignore a keyword.
type search struct {
	// budget bounds the proposals, since a schema can be unsatisfiable.
	budget int
}

// values yields distinct valid values. within holds the schemas of the objects
// and lists around this value, to cut recursion short.
func (s *search) values(all demands, within demands) iter.Seq[any] {
	const mostMisses = 200 // in a row, before a branch is given up
	return func(yield func(any) bool) {
		seen := map[string]bool{}
		for branch := range s.branches(all) {
			misses := 0
			for v := range s.proposals(branch, within) {
				s.budget--
				text := string(jsonval.Compact(v))
				if seen[text] || !all.allow(v) {
					misses++
					if misses > mostMisses || s.budget < 0 {
						break
					}
					continue
				}
				seen[text] = true
				misses = 0
				if !yield(v) {
					return
				}
			}
		}
	}
}

func (all demands) allow(v any) bool {
	return !slices.ContainsFunc(all, func(s *jsonschema.Schema) bool { return s.Validate(v) != nil })
}

// branches yields each way to meet the demands, as a flat list: its $ref and allOf are
// followed, and one option of each anyOf, oneOf and if is picked.
func (s *search) branches(all demands) iter.Seq[demands] {
	return func(yield func(demands) bool) { s.branch(nil, all, nil, yield) }
}

// branch adds pending to chosen, and then tries each option of the first open choice. It
// reports whether the search goes on.
func (s *search) branch(chosen, pending demands, choices []demands, yield func(demands) bool) bool {
	for ; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		if next == nil || slices.Contains(chosen, next) {
			continue
		}
		chosen = append(slices.Clip(chosen), next)
		pending = slices.Concat(pending, next.AllOf, demands{next.Ref})
		for _, choice := range []demands{next.AnyOf, next.OneOf} {
			if len(choice) > 0 {
				choices = append(slices.Clip(choices), choice)
			}
		}
		if next.If != nil {
			choices = append(slices.Clip(choices), demands{next.Else, {AllOf: demands{next.If, next.Then}}})
		}
	}
	s.budget--
	if s.budget < 0 {
		return false
	}
	if len(choices) == 0 {
		return yield(chosen)
	}
	for _, option := range choices[0] {
		if !s.branch(chosen, demands{option}, choices[1:], yield) {
			return false
		}
	}
	return true
}

// proposals yields values that are likely to meet the demands of one branch.
func (s *search) proposals(all demands, within demands) iter.Seq[any] {
	return func(yield func(any) bool) {
		for _, d := range all {
			switch {
			case d.Bool != nil && !*d.Bool:
				return
			case d.Const != nil:
				yield(*d.Const)
				return
			case d.Enum != nil:
				slices.Values(d.Enum.Values)(yield)
				return
			}
		}
		for _, d := range all {
			if d.Default != nil && !yield(*d.Default) {
				return
			}
		}
		// Each type but the last offers only a few values, so that one with no valid
		// value does not use up the proposals that the others may make.
		kinds := all.types()
		for _, kind := range kinds {
			values := s.ofType(kind, all, within)
			if kind != kinds[len(kinds)-1] {
				values = first(30, values)
			}
			for v := range values {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// first yields the first n values.
func first(n int, values iter.Seq[any]) iter.Seq[any] {
	return func(yield func(any) bool) {
		left := n
		for v := range values {
			left--
			if !yield(v) || left == 0 {
				return
			}
		}
	}
}

func (s *search) ofType(kind string, all, within demands) iter.Seq[any] {
	switch kind {
	case "string":
		return texts(all)
	case "integer", "number":
		return numbers(all, kind == "integer")
	case "boolean":
		return slices.Values([]any{false, true})
	case "array":
		return s.lists(all, within)
	case "object":
		return s.objects(all, within)
	}
	return slices.Values([]any{nil})
}

// types returns the types that every demand allows, the likeliest first.
func (all demands) types() []string {
	kinds := []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	hint := ""
	for _, d := range all {
		if d.Types != nil && !d.Types.IsEmpty() {
			allowed := d.Types.ToStrings()
			kinds = slices.DeleteFunc(kinds, func(kind string) bool {
				return !slices.Contains(allowed, kind) && (kind != "integer" || !slices.Contains(allowed, "number"))
			})
		}
		switch {
		case d.Properties != nil || d.Required != nil:
			hint = "object"
		case itemSchemas(d, 0) != nil || d.MinItems != nil:
			hint = "array"
		case d.Minimum != nil || d.Maximum != nil:
			hint = "number"
		}
	}
	if slices.Contains(kinds, "number") {
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "integer" })
	}
	if i := slices.Index(kinds, hint); i > 0 {
		kinds = slices.Insert(slices.Delete(kinds, i, i+1), 0, hint)
	}
	return kinds
}

// bounds returns the tightest of the limits that pick finds in each demand.
func (all demands) bounds(pick func(*jsonschema.Schema) (least, most *int)) (least, most int) {
	most = 1 << 30
	for _, d := range all {
		lo, hi := pick(d)
		if lo != nil {
			least = max(least, *lo)
		}
		if hi != nil {
			most = min(most, *hi)
		}
	}
	return least, most
}

// longest is the most characters or items that a fake has.
const longest = 10_000
