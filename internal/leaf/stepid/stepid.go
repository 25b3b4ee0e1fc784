// Package stepid reads the ids of steps. An id is a task's id, then an item as in
// review[2], a turn as in body#1, or a child workflow's step as in parent.child.
package stepid

import (
	"slices"
	"strconv"
	"strings"
)

// separators holds the characters that start an item, a turn and a child's step.
const separators = "[#."

// Task returns a step's id without its items and turns: "parent.review" for
// "parent#2.review[0]".
func Task(step string) string {
	parts := strings.Split(step, ".")
	for i, part := range parts {
		parts[i], _ = CutIndex(part)
	}
	return strings.Join(parts, ".")
}

// CutIndex splits "review[2]" into "review" and "[2]".
func CutIndex(part string) (id, index string) {
	if i := strings.IndexAny(part, "[#"); i >= 0 {
		return part[:i], part[i:]
	}
	return part, ""
}

// Aliases returns the names by which options may refer to a step, most exact first.
func Aliases(step string) []string {
	if !strings.ContainsAny(step, "[#") {
		return []string{step}
	}
	dot := strings.LastIndexByte(step, '.') + 1
	id, index := CutIndex(step[dot:])
	return []string{step, step[:dot] + id, Task(step[:dot]) + id + index, Task(step)}
}

// Lookup returns what an option holds for a step.
func Lookup[V any](option map[string]V, step string) (value V, ok bool) {
	for _, name := range Aliases(step) {
		if value, ok = option[name]; ok {
			break
		}
	}
	return value, ok
}

// Listed reports whether an option names a step.
func Listed(option []string, step string) bool {
	return slices.ContainsFunc(Aliases(step), func(name string) bool { return slices.Contains(option, name) })
}

// Root returns the task of the top workflow that a step belongs to.
func Root(id string) string {
	if i := strings.IndexAny(id, separators); i > 0 {
		return id[:i]
	}
	return id
}

// Outer returns the steps that a step is an item, a turn or a child of, outermost
// first: "a" and "a[0]" for "a[0].b".
func Outer(id string) (outer []string) {
	for i, c := range id {
		if strings.ContainsRune(separators, c) {
			outer = append(outer, id[:i])
		}
	}
	return outer
}

// Number returns the number of the item or turn of its [Root] that a step belongs to:
// 2 for "review[2].send". It is 0 if there is none.
func Number(id string) int {
	top, _, _ := strings.Cut(id, ".")
	_, index := CutIndex(top)
	n, _ := strconv.Atoi(strings.Trim(index, "[#]"))
	return n
}

// IsIndexed reports whether an id ends in an item or a turn.
func IsIndexed(id string) bool {
	return strings.ContainsAny(id[strings.LastIndexByte(id, '.')+1:], "[#")
}

// Lane returns the item that a step belongs to, or else its task. The steps of
// one lane may feed each other, and different items never do.
func Lane(id string) string {
	if i := strings.LastIndexByte(id, ']'); i > 0 {
		return id[:i+1]
	}
	return Root(id)
}
