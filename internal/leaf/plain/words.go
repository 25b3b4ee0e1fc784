package plain

import (
	"strconv"
	"strings"
)

// Capital returns ASCII text, which must not be empty, with its first letter in upper case.
func Capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Numbers returns a list such as "1, 4, 7".
func Numbers(numbers []int) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, ", ")
}
