package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/random"
)

// One short value rarely shows whether it was drawn at random. Two values from the same
// place show much more, so these tests all take a pair.

// mayBeDrawn reports whether two values may both be random draws. They are not if they
// share most characters, as after an edit, or if they read as words or dates. It is
// lenient, since it judges values where random ones are expected.
func mayBeDrawn(a, b string) bool {
	shortest := min(len(a), len(b))
	switch {
	case differing(a, b) < min(max(2, (shortest-1)/2), 6), isDate(a) && isDate(b), isGroupedNumber(a) && isGroupedNumber(b):
		return false
	case isHex(a) && isHex(b):
		return true
	case holdsWord(a) && holdsWord(b), shortest >= 12 && (readsAsWords(a) || readsAsWords(b)):
		return false
	case hasWordShape(a) && hasWordShape(b):
		return evidence(a, b) >= 10
	}
	return evidence(a, b) >= 4
}

// areDrawn is a stricter [mayBeDrawn], for values of which nothing else is known.
func areDrawn(a, b string) bool {
	const shortest, longest = 6, 64
	switch {
	case min(len(a), len(b)) < shortest || max(len(a), len(b)) > longest || max(len(a), len(b))-min(len(a), len(b)) > lengthSlack:
		return false
	case differing(a, b) < 4 || !mayBeDrawn(a, b):
		return false
	case isHex(a) && isHex(b):
		return distinct(a+b) >= 5 && strings.ContainsAny(a+b, "0123456789") // not ff0000 and 00ff00
	case hasWordShape(a) && hasWordShape(b) || len(a) != len(b):
		return evidence(a, b) >= 20
	}
	return evidence(a, b) >= 14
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
	return slices.ContainsFunc(spellings(), func(spelling *regexp.Regexp) bool {
		m := readMoment(spelling, text)
		return m.hasDate() && m.number("month") <= 12 && m.number("day") <= 31 && spelling.FindString(text) == text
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
func readsAsWords(text string) bool { return hasWordShape(text) && random.Evidence([]byte(text)) < 5 }

// holdsWord reports whether text has a whole word in it, as "7f3a-approved" does.
func holdsWord(text string) bool {
	return slices.ContainsFunc(wordInside().FindAllString(text, -1), func(word string) bool {
		word = strings.Trim(word, "-_")
		return random.Evidence([]byte(word)) < float64(len(word)-3) // a longer word may have a rarer pair of letters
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
