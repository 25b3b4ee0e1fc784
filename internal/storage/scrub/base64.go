package scrub

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/retake/retake/internal/leaf/splice"
)

const base64Chars = word | slashes

// findInBase64 returns an edit for each stretch of base64 that holds a known secret. The
// edit decodes it, scrubs it and encodes it again, so that it stays valid.
func (s *Scrubber) findInBase64(text []byte) (found []splice.Edit) {
	const shortest, shortestLine = (minKnown*4 + 2) / 3, 60
	if s.Generation() == 0 {
		return nil
	}
	for at := 0; at < len(text); at++ {
		end := at + run(text[at:], base64Chars)
		for line := end - at; line >= shortestLine && end < len(text); end += line { // MIME and PEM wrap their lines
			next := len(text) - len(bytes.TrimPrefix(bytes.TrimPrefix(text[end:], []byte("\r")), []byte("\n")))
			if line = run(text[next:], base64Chars); next == end || line == 0 {
				break
			}
			end = next
		}
		if end-at >= shortest {
			if e, ok := s.recode(text, at, end); ok {
				found = append(found, e)
			}
		}
		at = end
	}
	return found
}

// recode tries text[start:end] from each of its first four characters, since something
// else may run into the base64, as a URL's path does.
func (s *Scrubber) recode(text []byte, start, end int) (splice.Edit, bool) {
	var small [96]byte
	for from := start; from < start+4; from++ {
		data := decodeBase64(small[:0], text[from:end])
		if len(s.findKnown(nil, data)) == 0 {
			continue
		}
		clean := s.binary(data)
		if !isBinary("", data) {
			// With no tag, the base64 is the same whichever credential the next run has.
			clean = []byte(Bare(string(splice.Apply(data, disjoint(outsideStandIns(s.findKnown(nil, data), data))))))
		}
		if bytes.Equal(clean, data) {
			continue
		}
		encoding := base64.RawStdEncoding
		if bytes.ContainsAny(text[start:end], "-_") {
			encoding = base64.RawURLEncoding
		}
		padding := len(text[end:]) - len(bytes.TrimLeft(text[end:], "="))
		if padding > 0 || encoding == base64.RawStdEncoding {
			encoding = encoding.WithPadding(base64.StdPadding)
		}
		return splice.Edit{Start: from, End: end + padding, With: wrapLike(text[from:end], encoding.EncodeToString(clean))}, true
	}
	return splice.Edit{}, false
}

// decodeBase64 decodes as much as it can of base64 in either alphabet.
func decodeBase64(dst, text []byte) []byte {
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("-"), []byte("+")), []byte("_"), []byte("/"))
	}
	data, _ := base64.RawStdEncoding.AppendDecode(dst, text) // with an error it returns what came before
	return data
}

// wrapLike breaks text into lines like those of model.
func wrapLike(model []byte, text string) string {
	width := bytes.IndexAny(model, "\r\n")
	if width <= 0 {
		return text
	}
	lineEnd := model[width : bytes.IndexByte(model, '\n')+1]
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(text), width)), lineEnd))
}
