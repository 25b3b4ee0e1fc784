package match

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/similar"
	"github.com/retake/retake/internal/storage/scrub"
)

// wordBreaks are the bytes that end a word for [sumOfWords].
var wordBreaks = func() (table [256]bool) {
	for _, c := range []byte(" \t\r\n\"'`,;=()[]{}<>\\") {
		table[c] = true
	}
	return table
}()

// sumOfWords adds up a hash of each word of text that is sure to be the same in the next
// run. A sum does not depend on order. File names hold it, so it must stay as it is.
func sumOfWords(text []byte) (sum uint32) {
	skip := false // the word before has shown that this one may change
	for at := 0; at < len(text); {
		if text[at] == '\\' {
			at = endOfEscape(text, at)
			continue
		}
		start, hash, kinds := at, uint32(2166136261), byte(0)
		for ; at < len(text) && !wordBreaks[text[at]]; at++ {
			hash = (hash ^ uint32(text[at])) * 16777619 // FNV-1a
			kinds |= byteKinds[text[at]]
		}
		word, rest := text[start:at], text[at:]
		if len(word) == 0 || string(word) == ":" {
			at = max(start+1, at)
			continue
		}
		if !skip && (kinds == 0 || isSteady(word, kinds)) {
			sum += (hash ^ hash>>15) * 0x2c1b3c6d
		}
		namesSecret := (bytes.HasPrefix(rest, []byte(`":"`)) || bytes.HasPrefix(rest, []byte("="))) && scrub.IsCredentialParameter(string(word))
		skip = namesSecret || kinds&hasDigit != 0 && startsFraction(rest)
	}
	return sum
}

// endOfEscape returns where the JSON escape at text[at] ends. After an escaped backslash
// comes a part of a Windows path, which it includes.
func endOfEscape(text []byte, at int) int {
	end := at + 2
	for end < len(text) && text[at+1] == '\\' && !wordBreaks[text[end]] {
		end++
	}
	return end
}

// startsFraction reports whether what follows a number may be the fraction of a second, as
// in "09:05:06,250" and in Python's "9, 5, 6, 250".
func startsFraction(rest []byte) bool {
	rest, ok := bytes.CutPrefix(rest, []byte(","))
	rest = bytes.TrimPrefix(rest, []byte(" "))
	return ok && len(rest) > 0 && isDigit(rest[0])
}

// The kinds of byte that make a word worth a closer look.
const (
	hasDigit = 1 << iota
	hasUpper
	hasSlash
)

var byteKinds = func() (table [256]byte) {
	for c := byte('0'); c <= '9'; c++ {
		table[c] = hasDigit
	}
	for c := byte('A'); c <= 'Z'; c++ {
		table[c] = hasUpper
	}
	table['/'] = hasSlash
	return table
}()

// isSteady reports whether a word cannot be part of a path, a time, an id or a stand-in.
func isSteady(word []byte, kinds byte) bool {
	switch {
	case kinds&hasSlash != 0:
		return false
	case kinds&hasDigit == 0:
		word = bytes.TrimRight(word, ".:")
		isZone := len(word) <= 4 && bytes.Equal(word, bytes.ToUpper(word)) // or AM, or a drive
		return !isZone && !bytes.Contains([]byte(calendarWords), word) && !scrub.HoldsStandIn(word)
	}
	// One short number, as in "item 1234" or "PROJ-123", tells many requests apart.
	digits := bytes.TrimFunc(word, func(c rune) bool { return c < '0' || c > '9' })
	_, err := strconv.ParseUint(string(digits), 10, 32)
	isYear := len(digits) == 4 && bytes.HasPrefix(digits, []byte("20"))
	before, after, _ := bytes.Cut(word, digits)
	return err == nil && 3 <= len(digits) && len(digits) <= 5 && !isYear && len(bytes.Trim(after, ".:!?")) == 0 &&
		(len(before) == 0 || !bytes.HasPrefix(before, []byte("GMT")) && bytes.ContainsAny(before[len(before)-1:], "-_#:") && len(before) > 1)
}

const calendarWords = "January February March April May June July August September October November December " +
	"Monday Tuesday Wednesday Thursday Friday Saturday Sunday"

// Features returns hashes of the request's values, and of some pairs of words in them.
// Requests that share many are alike.
func (r *Request) Features(seed maphash.Seed) similar.Set[uint32] {
	const pairsPerValue, long = 32, 64 << 10
	var features []uint32
	jsonval.Map(r.document(nil), func(name string) string {
		features = append(features, uint32(maphash.String(seed, name)))
		return name
	}, func(v any) any {
		text := jsonval.Text(v)
		features = append(features, uint32(maphash.String(seed, text)))
		if len(r.body()) > long {
			return nil // such a request has values enough
		}
		// Which pairs are kept depends on their hashes, so that like texts keep the same.
		every, previous := uint32(1)<<bits.Len(uint(len(text)/(8*pairsPerValue))), uint64(0)
		for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c < utf8.RuneSelf && !isAlnum(byte(c)) }) {
			hash := maphash.String(seed, word)
			if pair := uint32(previous>>32 ^ hash); pair%every == 0 {
				features = append(features, pair)
			}
			previous = hash
		}
		return nil
	})
	return similar.NewSet(features)
}
