// Package similar says how alike two texts are, from the sets of their words or of
// other features. Misses and the diff command find the nearest request with it.
package similar

import (
	"cmp"
	"slices"
)

// A Set holds distinct features, sorted.
type Set[T cmp.Ordered] []T

// NewSet returns the set of features. It reorders its argument.
func NewSet[T cmp.Ordered](features []T) Set[T] {
	slices.Sort(features)
	return slices.Clone(slices.Compact(features)) // a copy frees the room that the repeats took
}

// Distance counts the features that only one of the two sets has.
func (s Set[T]) Distance(other Set[T]) int {
	d := len(s) + len(other)
	for len(s) > 0 && len(other) > 0 {
		switch {
		case s[0] < other[0]:
			s = s[1:]
		case s[0] > other[0]:
			other = other[1:]
		default:
			s, other, d = s[1:], other[1:], d-2
		}
	}
	return d
}

// Likeness is 1 for equal sets, and 0 for sets with nothing in common.
func (s Set[T]) Likeness(other Set[T]) float64 {
	return 1 - float64(s.Distance(other))/float64(max(1, len(s)+len(other)))
}

// Without returns the features of s that other lacks.
func (s Set[T]) Without(other Set[T]) Set[T] {
	return slices.DeleteFunc(slices.Clone(s), func(feature T) bool {
		_, shared := slices.BinarySearch(other, feature)
		return shared
	})
}
