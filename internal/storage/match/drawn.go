package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/random"
)

// One short value rarely shows whether it was drawn at random. Two values from the same
// place show much more, so these tests all take a pair.

// These are the least [evidence] at which a pair passes for random. Values that are shaped
// like words need more, and so do those of which nothing else is known.
const (
	weakEvidence       = 4  // where random values are expected
	weakWordEvidence   = 10 // likewise, for values that are shaped like words
	strongEvidence     = 14 // anywhere else
	strongWordEvidence = 20 // likewise, for values that are shaped like words or differ in length
)

// An edit changes few characters, and a new draw most of them. These are counts of [differing] places.
const (
	fewestChanges = 2 // that any two draws have
	someChanges   = 3 // more than a person makes in a short number
	manyChanges   = 4 // more than a person makes in an id
	enoughChanges = 6 // to tell a draw from an edit, however long the values are
)

// mayBeDrawn reports whether two values may both be random draws. They are not if they
// share most characters, as after an edit, or if they read as words or dates. It is
// lenient, since it judges values where random ones are expected.
func mayBeDrawn(a, b string) bool {
	const longEnoughToRead = 12 // a shorter draw may read as words by chance
	shortest := min(len(a), len(b))
	isEdit := differing(a, b) < min(max(fewestChanges, (shortest-1)/2), enoughChanges)
	switch {
	case isEdit, isDate(a) && isDate(b), isGroupedNumber(a) && isGroupedNumber(b):
		return false
	case isHex(a) && isHex(b):
		return true
	case holdsWord(a) && holdsWord(b), shortest >= longEnoughToRead && (readsAsWords(a) || readsAsWords(b)):
		return false
	case hasWordShape(a) && hasWordShape(b):
		return evidence(a, b) >= weakWordEvidence
	}
	return evidence(a, b) >= weakEvidence
}

// areDrawn is a stricter [mayBeDrawn], for values of which nothing else is known.
func areDrawn(a, b string) bool {
	const shortest, longest = 6, 64
	const fewestHexDigits = 5 // that are distinct; ff0000 and 00ff00 have two
	switch {
	case min(len(a), len(b)) < shortest || max(len(a), len(b)) > longest || max(len(a), len(b))-min(len(a), len(b)) > lengthSlack:
		return false
	case differing(a, b) < manyChanges || !mayBeDrawn(a, b):
		return false
	case isHex(a) && isHex(b):
		return distinct(a+b) >= fewestHexDigits && strings.ContainsAny(a+b, "0123456789")
	case hasWordShape(a) && hasWordShape(b) || len(a) != len(b):
		return evidence(a, b) >= strongWordEvidence
	}
	return evidence(a, b) >= strongEvidence
}

// lengthSlack is how much the lengths of two ids of one kind may differ. Numbers lose
// their leading zeros, and Math.random() its trailing ones.
const lengthSlack = 4

func evidence(a, b string) float64 { return random.Evidence([]byte(a)) + random.Evidence([]byte(b)) }

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// isGroupedNumber reports whether text is like a phone number: 555-0100.
func isGroupedNumber(text string) bool {
	return !isNumber(text) && strings.Trim(text, "0123456789-_") == ""
}

// isDate reports whether all of text is a date, in any spelling.
func isDate(text string) bool {
	const lastMonth, lastDay = 12, 31
	return slices.ContainsFunc(spellings(), func(spelling *regexp.Regexp) bool {
		m := readMoment(spelling, text)
		return m.hasDate() && m.number("month") <= lastMonth && m.number("day") <= lastDay && spelling.FindString(text) == text
	})
}

func isHex(text string) bool {
	return strings.Trim(text, "0123456789abcdef") == "" || strings.Trim(text, "0123456789ABCDEF") == ""
}

var (
	wordShape  = pattern(`^(?:[A-Z]?[a-z]+|[A-Z]+)?(?:[A-Z][a-z]{2,}|\d*[_-][a-z]{2,})*[_-]?\d*$`)
	wordInside = pattern(`(?:^|[_-]|[A-Z])[a-z]{5,}(?:$|[_A-Z-])`)
)

// hasWordShape reports whether text is cased and joined as words are, perhaps with a
// number at the end: "refund", "BA2490", "hashPassword".
func hasWordShape(text string) bool { return wordShape().MatchString(text) }

// readsAsWords reports whether its letters follow each other as in words, too.
func readsAsWords(text string) bool {
	const mostEvidence = 5
	return hasWordShape(text) && random.Evidence([]byte(text)) < mostEvidence
}

// holdsWord reports whether text has a whole word in it, as "7f3a-approved" does.
func holdsWord(text string) bool {
	const plainLetters = 3 // each letter past these allows a rarer pair of letters
	return slices.ContainsFunc(wordInside().FindAllString(text, -1), func(word string) bool {
		word = strings.Trim(word, "-_")
		return random.Evidence([]byte(word)) < float64(len(word)-plainLetters)
	})
}

// differing counts the places at which two texts differ, as far as both go. Texts of two
// lengths are lined up at whichever end makes them more alike.
func differing(a, b string) int {
	var fromStart, fromEnd int
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			fromStart++
		}
		if a[len(a)-1-i] != b[len(b)-1-i] {
			fromEnd++
		}
	}
	return min(fromStart, fromEnd)
}

// distinct counts the different bytes in text.
func distinct(text string) int {
	return len(slices.Compact(slices.Sorted(slices.Values([]byte(text)))))
}
