package scrub

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/random"
)

// A class is a set of characters.
type class uint16

const (
	digits class = 1 << iota
	hexLetters
	otherLetters
	dashes // - and _
	dots
	slashes     // the rest of base64: + and /
	escapes     // base64's padding, and the rest of URL escapes
	punctuation // what else most generated passwords hold
	syntax      // what the rest of them hold, and code is full of

	hexDigits   = digits | hexLetters
	letters     = hexLetters | otherLetters
	alnum       = digits | letters
	wordChars   = alnum | dashes
	base64Chars = wordChars | slashes // of both alphabets
	tokenChars  = wordChars | dots | slashes | escapes
	unbroken    = tokenChars | punctuation | syntax // all but spaces, quotes and backslashes
)

var classes = func() (table [256]class) {
	for class, chars := range map[class]string{
		digits: "0123456789", hexLetters: "ABCDEFabcdef", otherLetters: "GHIJKLMNOPQRSTUVWXYZghijklmnopqrstuvwxyz",
		dashes: "-_", dots: ".", slashes: "+/", escapes: "=%~", punctuation: "!#$*@^|:", syntax: "&?,;()[]{}<>",
	} {
		for _, c := range chars {
			table[c] = class
		}
	}
	return table
}()

// countLeading counts the characters of a class that text starts with.
func countLeading(text []byte, chars class) int {
	for i, c := range text {
		if classes[c]&chars == 0 {
			return i
		}
	}
	return len(text)
}

// countTrailing counts the characters of a class that text ends with.
func countTrailing(text []byte, chars class) int {
	n := 0
	for n < len(text) && classes[text[len(text)-1-n]]&chars != 0 {
		n++
	}
	return n
}

func consistsOf(text []byte, chars class) bool { return countLeading(text, chars) == len(text) }

// lastBytes returns at most the last n bytes of text.
func lastBytes(text []byte, n int) []byte { return text[max(0, len(text)-n):] }

// firstBytes returns at most the first n bytes of text.
func firstBytes(text []byte, n int) []byte { return text[:min(len(text), n)] }

// TokenLength returns the length of the token that text starts with, less any full stop
// that ends its sentence.
func TokenLength(text []byte) int {
	return len(bytes.TrimRight(text[:countLeading(text, tokenChars)], "."))
}

// minRandom is the length under which nothing counts as machine-made.
const minRandom = 12

// These are amounts of [random.Evidence], in bits. The less else speaks for a secret, the more it needs.
const (
	faintEvidence  = 3  // for hex digits, which hardly any word consists of
	someEvidence   = 6  // for a short text with few words
	strongEvidence = 25 // for a key that no name announces, or that nobody could guess
	sureEvidence   = 45 // for a text that otherwise reads as a name in a program
)

// wordShare returns how much of a text, from 0 to 1, reads as words.
func wordShare(text []byte) float64 { return float64(random.InWords(text)) / float64(len(text)) }

// These are values of [wordShare].
const (
	someWords   = 1.0 / 4 // a name in a program has at least this
	fewWords    = 1.0 / 3 // a short key has less
	halfWords   = 1.0 / 2 // a text with less may have its words by chance
	mostlyWords = 2.0 / 3 // a relative path has at least this
)

// longestNumber is how many digits a 64-bit number may have. More of them may be a key.
const longestNumber = 20

// MachineMade reports whether value is one token that no person would have typed.
func MachineMade(value []byte) bool {
	if !isOpaque(value) {
		return false
	}
	if random.Looks(value) {
		return true
	}
	// A short value has too few characters to prove itself, so having no words must do.
	hasNoWords := wordShare(value) < fewWords && (random.Evidence(value) >= someEvidence || hasEveryKind(value))
	return !isJoined(value) && (hasNoWords || mayBeMachineMade(value, usualOdds))
}

// A short key often holds something that reads as a word by chance. It still counts as
// machine-made if its [random.Odds] reach one of these. The surer its name, the less it needs.
const (
	wordOdds  = 20 // for letters in one case and no digit, which may be a word of another language
	usualOdds = 12
	tokenOdds = 4 // for the whole value of a field named "token", which a tokenizer has too
	sureOdds  = 0 // for the whole value of a name that announces nothing but credentials
)

// mayBeMachineMade reports whether a value that is not plainly random reaches some odds.
func mayBeMachineMade(value []byte, odds float64) bool {
	switch {
	case !isOpaque(value) || isJoined(value) || !slices.ContainsFunc(value, isAlnum):
		return false
	case transitions(value) == 0 || !slices.ContainsFunc(value, isDigit) && isOneCase(value):
		odds = wordOdds
	case consistsOf(value, hexDigits):
		return random.Evidence(value) >= faintEvidence
	}
	return random.Odds(value) >= odds
}

// transitions counts the places where value passes from one kind of character to another,
// other than from a word's capital to its small letters.
func transitions(value []byte) (n int) {
	for i := 1; i < len(value); i++ {
		a, b := value[i-1], value[i]
		isSame := isUpper(a) == isUpper(b) && isLower(a) == isLower(b) && isDigit(a) == isDigit(b)
		startsWord := isUpper(a) && isLower(b) && (i == 1 || !isUpper(value[i-2]))
		if !isSame && !startsWord && classes[a]&(dashes|dots) == 0 && classes[b]&(dashes|dots) == 0 {
			n++
		}
	}
	return n
}

// isOpaque reports whether value is one token, long enough for a key, and no address, number,
// time or pattern.
func isOpaque(value []byte) bool {
	return len(value) >= minRandom && consistsOf(value, unbroken) && !HoldsStandIn(value) && !isAddress(value) && !isNumberOrTime(value) && !isPattern(value)
}

// isPattern reports whether value is a regular expression, a format for printf, or an
// example that trails off.
func isPattern(value []byte) bool {
	const bytesPerVerb = 6 // a format has a verb at least this often
	holds := func(part string) bool { return bytes.Contains(value, []byte(part)) }
	isExpression := holds("[") && (holds("a-z") || holds("A-Z") || holds("0-9")) || holds("(?:")
	verbs := bytes.Count(value, []byte("%d")) + bytes.Count(value, []byte("%s"))
	return isExpression || verbs*bytesPerVerb >= len(value) || bytes.HasSuffix(value, []byte("..."))
}

// isJoined reports whether value is parts in one case with separators between them, as
// rsa_key_2048 is. Its abbreviations are no words, but a person chose them.
func isJoined(value []byte) bool {
	return bytes.ContainsAny(value, "_-./") && isOneCase(value) && !bytes.ContainsAny(value, "!#%&()*;<>?@[]^")
}

func isOneCase(value []byte) bool {
	return !slices.ContainsFunc(value, isLower) || !slices.ContainsFunc(value, isUpper)
}

// hasEveryKind reports whether value mixes both cases with symbols, as password generators do.
func hasEveryKind(value []byte) bool {
	return slices.ContainsFunc(value, isUpper) && slices.ContainsFunc(value, isLower) && !consistsOf(value, tokenChars)
}

func isAddress(value []byte) bool {
	return bytes.Contains(value, []byte("://")) || bytes.HasPrefix(value, []byte("urn:")) || bytes.HasPrefix(value, []byte("arn:"))
}

// isPublicName reports whether value names a stored file, as uploads/9fKq2LmZx81V.png
// does, or an account on a blockchain.
func isPublicName(value []byte) bool {
	const accountDigits = 40
	if account, ok := bytes.CutPrefix(value, []byte("0x")); ok {
		return len(account) == accountDigits && consistsOf(account, hexDigits)
	}
	return isFileName(value)
}

// isFileName reports whether value has a folder and an extension.
func isFileName(value []byte) bool {
	const longestExtension = 7
	extension := path.Ext(string(value))
	return bytes.Contains(value, []byte("/")) && consistsOf(value, tokenChars) &&
		len(extension) > 2 && len(extension) <= 1+longestExtension && isLower(extension[1]) && extension == strings.ToLower(extension)
}

func isNumberOrTime(value []byte) bool {
	_, err := time.Parse(time.DateOnly, string(firstBytes(value, len(time.DateOnly))))
	isTime := err == nil && len(value) <= len(time.RFC3339Nano)
	return isTime || consistsOf(value, digits|dots|dashes) && countLeading(value, digits) <= longestNumber
}

// isKeyLike reports whether a machine-made value is too long and too mixed for a
// UUID, a hash or a path.
func isKeyLike(value []byte) bool {
	const shortest, uuidDashes = 24, 4
	return len(value) >= shortest && consistsOf(value, wordChars) && !consistsOf(value, hexDigits|dashes) && random.Evidence(value) > strongEvidence &&
		bytes.Count(value, []byte("-")) < uuidDashes
}

// isIdentifier reports whether a value that looks machine-made is a name in a program,
// such as ed25519.Ed25519PrivateKey or pkcs8P256KeyHex.
func isIdentifier(value []byte) bool {
	const bytesPerTransition = 3 // a name changes its kind of character no more often
	hasDots := bytes.Contains(value, []byte("."))
	if !hasDots && (transitions(value)*bytesPerTransition > len(value) && wordShare(value) < halfWords || random.Odds(value) >= usualOdds) {
		return false // its words are there by chance
	}
	hasParts := hasDots || !bytes.Equal(value, bytes.ToLower(value))
	return hasParts && consistsOf(value, wordChars|dots) && !bytes.Contains(value, []byte("-")) && !isDigit(value[0]) &&
		wordShare(value) >= someWords && random.Evidence(value) < sureEvidence && !bytes.Equal(value, bytes.ToUpper(value))
}

// isPlainWord reports whether value is a word or a number, such as "postgres" or "8080".
func isPlainWord(value string) bool {
	const longestWord = 13
	text := []byte(value)
	if consistsOf(text, digits|dots) {
		return len(text) <= longestNumber
	}
	isWord := value[1:] == strings.ToLower(value[1:]) || value == strings.ToUpper(value)
	return isWord && len(text) <= longestWord && consistsOf(text, letters) && (len(text) < minKnown || random.InWords(text) > 0)
}
