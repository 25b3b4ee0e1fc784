package fake

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/lists"
)

// enter returns within for the inside of a container, and whether the container
// is already inside one like it.
func (all demands) enter(within demands) (inner demands, recursive bool) {
	inner = slices.Clip(within)
	for _, d := range all {
		if d.Properties != nil || d.AdditionalProperties != nil || itemSchemas(d, 0) != nil {
			inner = append(inner, d)
			recursive = recursive || slices.Contains(within, d)
		}
	}
	return inner, recursive
}

// enteredTwice reports whether the container is already inside two like it, and so must end here.
func (all demands) enteredTwice(within demands) bool {
	return slices.ContainsFunc(all, func(d *jsonschema.Schema) bool {
		i := slices.Index(within, d)
		return i >= 0 && slices.Contains(within[i+1:], d)
	})
}

// itemSchemas returns what one schema demands of a list's ith item.
func itemSchemas(d *jsonschema.Schema, i int) demands {
	tuple, rest := d.PrefixItems, d.Items2020
	switch items := d.Items.(type) { // as written before draft 2020
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		tuple = items
		rest, _ = d.AdditionalItems.(*jsonschema.Schema)
	}
	switch {
	case i < len(tuple):
		return demands{tuple[i]}
	case rest != nil:
		return demands{rest}
	}
	return nil
}

// lists proposes a list of one item, or as many as are demanded, then the empty
// one, then others.
func (s *search) lists(all, within demands) iter.Seq[any] {
	least, most := all.bounds(func(d *jsonschema.Schema) (*int, *int) { return d.MinItems, d.MaxItems })
	usual := max(least, 1)
	for _, d := range all {
		usual = max(usual, len(d.PrefixItems))
		if d.MinContains != nil {
			usual = max(usual, *d.MinContains)
		}
	}
	return func(yield func(any) bool) {
		inner, recursive := all.enter(within)
		usual = min(usual, most)
		if least > min(most, longest) || all.enteredTwice(within) {
			return
		}
		if recursive && least == 0 && !yield([]any{}) { // which ends the recursion most plainly
			return
		}
		for skip := 0; ; skip++ {
			list := s.list(all, inner, usual, skip)
			if len(list) >= least && (skip == 0 || len(list) > 0) && !yield(list) {
				return
			}
			if len(list) < max(usual, 1) {
				break
			}
		}
		for n := least; n <= min(most, least+8); n++ {
			if !yield(s.list(all, inner, n, 0)) {
				return
			}
		}
	}
}

// list returns n items, or fewer if no more can be made. It passes over the first
// skip values for the first item.
func (s *search) list(all, within demands, n, skip int) []any {
	unique := slices.ContainsFunc(all, func(d *jsonschema.Schema) bool { return d.UniqueItems })
	list, taken := []any{}, map[string]bool{}
	for len(list) < n {
		wanted, found := all.item(len(list)), false
		for v := range s.values(wanted, within) {
			text := string(jsonval.Compact(v))
			skip--
			if skip >= 0 || unique && taken[text] {
				continue
			}
			found, taken[text] = true, true
			list = append(list, v)
			for !unique && len(list) < n && slices.Equal(all.item(len(list)), wanted) {
				list = append(list, v)
			}
			if len(list) == n || !slices.Equal(all.item(len(list)), wanted) {
				break
			}
		}
		if !found {
			break
		}
	}
	return list
}

// item returns the demands on a list's ith item.
func (all demands) item(i int) (wanted demands) {
	for _, d := range all {
		wanted = append(wanted, itemSchemas(d, i)...)
		if d.Contains != nil && (i == 0 || d.MinContains != nil && i < *d.MinContains) {
			wanted = append(wanted, d.Contains)
		}
	}
	return wanted
}

// member returns the demands on an object's member.
func (all demands) member(name string) (wanted demands) {
	for _, d := range all {
		before := len(wanted)
		if named := d.Properties[name]; named != nil {
			wanted = append(wanted, named)
		}
		for pattern, matched := range d.PatternProperties {
			if pattern.MatchString(name) {
				wanted = append(wanted, matched)
			}
		}
		slices.SortFunc(wanted[before:], func(a, b *jsonschema.Schema) int { return cmp.Compare(a.Location, b.Location) })
		if other, ok := d.AdditionalProperties.(*jsonschema.Schema); ok && len(wanted) == before {
			wanted = append(wanted, other)
		}
	}
	return wanted
}

// objects proposes the object of the required members, then that object with one
// member changed or added.
func (s *search) objects(all, within demands) iter.Seq[any] {
	return func(yield func(any) bool) {
		inner, recursive := all.enter(within)
		// A list or a choice above can end the recursion more plainly than this could.
		if recursive && len(all.required()) > 0 {
			return
		}
		base := map[string]any{}
		fill := func(name string) bool {
			for v := range s.values(all.member(name), inner) {
				base[name] = v
				return true
			}
			return false
		}
		required := all.required()
		for _, name := range required {
			if !fill(name) {
				return
			}
		}
		least, _ := all.bounds(func(d *jsonschema.Schema) (*int, *int) { return d.MinProperties, d.MaxProperties })
		optional := slices.DeleteFunc(s.names(all, min(least, longest)), func(name string) bool { return slices.Contains(required, name) })
		for i := 0; len(base) < least && i < len(optional); i++ {
			fill(optional[i])
		}
		if !yield(base) || recursive {
			return
		}
		for _, name := range slices.Concat(required, optional) {
			for v := range first(100, s.values(all.member(name), inner)) {
				varied := maps.Clone(base)
				varied[name] = v
				if !yield(varied) {
					return
				}
			}
		}
	}
}

// required returns the members that an object must have, in the order demanded.
func (all demands) required() (names []string) {
	for _, d := range all {
		names = lists.Union(names, d.Required...)
	}
	for i := 0; i < len(names); i++ { // names grows on the way
		for _, d := range all {
			names = lists.Union(names, d.DependentRequired[names[i]]...)
		}
	}
	return names
}

// names returns the members that the demands name, then n+1 that they may allow.
func (s *search) names(all demands, n int) (names []string) {
	var spelling demands
	for _, d := range all {
		names = append(names, slices.Sorted(maps.Keys(d.Properties))...)
		if d.PropertyNames != nil {
			spelling = append(spelling, d.PropertyNames)
		}
	}
	want := len(names) + n + 1
	for v := range s.values(spelling, nil) {
		name, ok := v.(string)
		if !ok || len(names) == want {
			break
		}
		names = append(names, name)
	}
	return names
}
