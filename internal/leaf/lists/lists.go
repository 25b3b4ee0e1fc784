// Package lists treats short slices as sets that keep their order.
package lists

import "slices"

// Union returns a new list with the items of list, and then those of more that it lacks.
func Union[T comparable](list []T, more ...T) []T {
	joined := slices.Clone(list)
	for _, item := range more {
		if !slices.Contains(joined, item) {
			joined = append(joined, item)
		}
	}
	return joined
}
