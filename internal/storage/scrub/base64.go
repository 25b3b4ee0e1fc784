package scrub

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/splice"
)

// shortestEncoded is the length from which base64 is read in case it is a text with a
// key. Known secrets are found in shorter runs too, by their encoded spellings.
const shortestEncoded = 32

// base64Spellings returns what base64 makes of text, in both alphabets and at each of the
// three alignments, less the characters that also depend on its neighbours.
func base64Spellings(text string) (spellings []string) {
	for shift := range 3 {
		data := append(make([]byte, shift), text...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			spellings = append(spellings, encoding.EncodeToString(data)[(shift*8+5)/6:len(data)*8/6])
		}
	}
	return spellings
}

// findInBase64 returns an edit for each stretch of base64 whose data clean changes. The
// edit encodes that again, so that it stays valid. known holds the encoded spellings of
// known secrets in text. An image that has none of those, and is not wrapped, is not decoded.
func findInBase64(text []byte, known []splice.Edit, clean func([]byte) []byte) (found []splice.Edit) {
	at := 0
	for _, hit := range disjoint(known) {
		if hit.Start < at {
			continue
		}
		start := hit.Start - countTrailing(text[at:hit.Start], base64Chars)
		found, at = findLongRuns(found, text, at, start, clean)
		if len(found) > 0 && found[len(found)-1].End > start {
			continue
		}
		end, _ := endOfBase64(text, start)
		at = max(at, end)
		for _, from := range likelyStarts(text[:end], start, hit.Start) {
			if e, changed := recode(text, from, end, clean); changed {
				found = append(found, e)
				break
			}
		}
	}
	found, _ = findLongRuns(found, text, at, len(text), clean)
	return found
}

// likelyStarts returns where the base64 that text ends with may start, between two
// offsets. Something may run into it, as a URL's path does, and shift its alignment.
func likelyStarts(text []byte, earliest, latest int) []int {
	var starts []int
	addIfText := func(from int) {
		if !isBinary("", decodeBase64(nil, firstBytes(text[from:], longestHead))) {
			starts = append(starts, from)
		}
	}
	addIfText(earliest)
	for slash := range occurrences(firstBytes(text[earliest:latest], longestHead), "/") {
		addIfText(earliest + slash + 1)
	}
	return append(starts, earliest, earliest+1, earliest+2, earliest+3)
}

// findLongRuns appends the edits for the long stretches that start in text[at:limit], and
// returns where the last of them ends.
func findLongRuns(found []splice.Edit, text []byte, at, limit int, clean func([]byte) []byte) (_ []splice.Edit, end int) {
	end = at
	for at < limit && at+shortestEncoded <= len(text) {
		// Reading backwards skips most of any ordinary text.
		if n := countTrailing(text[at:at+shortestEncoded], base64Chars); n < shortestEncoded {
			at += shortestEncoded - n
			continue
		}
		if at > 0 && text[at-1] == '\\' && text[at] == 'n' { // an escaped line break
			at++
			continue
		}
		var wrapped bool
		end, wrapped = endOfBase64(text, at)
		if wrapped || isWorthDecoding(text[at:end]) {
			if e, changed := recode(text, at, end, clean); changed {
				found = append(found, e)
			}
		}
		at = end
	}
	return found, end
}

// endOfBase64 returns where the base64 that starts at text[start] ends, over any lines.
func endOfBase64(text []byte, start int) (end int, wrapped bool) {
	line := countLeading(text[start:], base64Chars)
	end = start + line
	for width := line; line == width && width >= shortestEncoded; {
		next := end + lineBreakLength(text[end:])
		line = countLeading(text[next:], base64Chars)
		// A shorter line is the last, unless it is a multipart boundary or the first word of a sentence.
		after := text[next+line:]
		isBoundary := bytes.HasPrefix(text[next:], []byte("--"))
		isSentence := len(after) > 1 && after[0] == ' ' && isAlnum(after[1]) && isPlainWord(string(text[next:next+line]))
		if next == end || line == 0 || line > width || isBoundary || isSentence {
			break
		}
		end, wrapped = next+line, true
	}
	return end, wrapped
}

// lineBreakLength returns the length of the line break, plain or escaped, and the
// indentation that text starts with.
func lineBreakLength(text []byte) int {
	for _, lineBreak := range []string{"\n", "\r\n", `\n`, `\r\n`} {
		if rest, ok := bytes.CutPrefix(text, []byte(lineBreak)); ok {
			return len(text) - len(bytes.TrimLeft(rest, " \t"))
		}
	}
	return 0
}

// isWorthDecoding reports whether the data of some base64 starts like text or an archive.
func isWorthDecoding(encoded []byte) bool {
	var buffer [shortestEncoded]byte
	head := decodeBase64(buffer[:0], encoded[:shortestEncoded])
	isControl := func(c byte) bool { return c < ' ' && c != '\n' && c != '\r' && c != '\t' }
	return isPacked(head) || !slices.ContainsFunc(head, isControl) && len(bytes.ToValidUTF8(head, nil)) > len(head)-utf8.UTFMax
}

// recode returns the edit for the base64 in text[start:end], if clean changes its data.
func recode(text []byte, start, end int, clean func([]byte) []byte) (_ splice.Edit, changed bool) {
	encoded := text[start:end]
	data := decodeBase64(nil, encoded)
	cleaned := clean(data)
	if bytes.Equal(cleaned, data) {
		return splice.Edit{}, false
	}
	padding := len(text[end:]) - len(bytes.TrimLeft(text[end:], "="))
	isClaims := bytes.HasPrefix(text[end:], []byte("."+Marker)) // of a JWT's stand-in
	encoding := base64.StdEncoding
	if bytes.ContainsAny(encoded, "-_") || isClaims {
		encoding = base64.RawURLEncoding
		if padding > 0 {
			encoding = base64.URLEncoding
		}
	}
	with := encoding.AppendEncode(nil, cleaned)
	if len(cleaned) == len(data) { // so that a binary file around it keeps its length
		with, padding = bytes.TrimRight(with, "="), 0
	}
	if width := countLeading(encoded, base64Chars); width < len(encoded) {
		lineBreak := encoded[width : width+lineBreakLength(encoded[width:])]
		with = bytes.Join(slices.Collect(slices.Chunk(with, width)), lineBreak)
	}
	return splice.Edit{Start: start, End: end + padding, With: string(with)}, true
}

// decodeBase64 decodes as much as it can of base64 in either alphabet, over any lines.
func decodeBase64(dst, text []byte) []byte {
	if slices.ContainsFunc([]byte("-_\\ \t"), func(c byte) bool { return bytes.IndexByte(text, c) >= 0 }) {
		text = []byte(toStandardBase64.Replace(string(text)))
	}
	data, _ := base64.RawStdEncoding.AppendDecode(dst, text) // with an error it returns what came before
	return data
}

var toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", `\n`, "", `\r`, "", " ", "", "\t", "")

// decoded returns the data of some base64 without its secrets.
func (s *Scrubber) decoded(data []byte) []byte {
	if isBinary("", data) {
		return s.binary(data)
	}
	cleaned := s.ForUnstructured().Bytes(data)
	if bytes.Equal(cleaned, data) {
		return data
	}
	// With bare stand-ins, the base64 is the same whichever credential the next run has.
	return BareBytes(cleaned)
}
