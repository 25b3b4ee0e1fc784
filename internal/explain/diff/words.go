package diff

import (
	"hash/crc32"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/retake/retake/internal/leaf/similar"
)

// A span is a range of bytes. An empty one is where the other side has more.
type span struct{ start, end int }

// isWordRune leaves out the scripts that put no spaces between words, where each character
// has to stand alone.
func isWordRune(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// A passage is some lines as one text, cut into words and single other characters.
type passage struct {
	text   string
	tokens []string
	starts []int // of each token, and of the end
}

func newPassage(lines []Line) passage {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.Text
	}
	p, inWord := passage{text: strings.Join(texts, "\n")}, false
	for i, r := range p.text {
		if !inWord || !isWordRune(r) {
			p.starts = append(p.starts, i)
		}
		inWord = isWordRune(r)
	}
	p.starts = append(p.starts, len(p.text))
	for i, end := range p.starts[1:] {
		p.tokens = append(p.tokens, p.text[p.starts[i]:end])
	}
	return p
}

// markWords marks the words that differ between some lines and those that replace them, and
// returns them. If most differ, it marks none and returns the lines as one edit.
func markWords(removed, added []Line) (edits []Edit) {
	old, updated := newPassage(removed), newPassage(added)
	var was, now []span
	for _, d := range lcs.DiffLines(old.tokens, updated.tokens) {
		a, b := span{old.starts[d.Start], old.starts[d.End]}, span{updated.starts[d.ReplStart], updated.starts[d.ReplEnd]}
		// One mark around a phrase reads better than one around each of its words.
		if n := len(was) - 1; n >= 0 && a.start-was[n].end <= 1 {
			was[n].end, now[n].end = a.end, b.end
			continue
		}
		was, now = append(was, a), append(now, b)
	}
	kept := len(old.text)
	for i, a := range was {
		kept -= a.end - a.start
		edits = append(edits, Edit{old.text[a.start:a.end], updated.text[now[i].start:now[i].end]})
	}
	if len(removed) == 0 || len(added) == 0 || 2*kept < min(len(old.text), len(updated.text)) {
		return []Edit{{old.text, updated.text}}
	}
	spread(was, removed)
	spread(now, added)
	return edits
}

// spread gives each line its share of the spans in their joined text.
func spread(spans []span, lines []Line) {
	start := 0
	for i, line := range lines {
		end := start + len(line.Text)
		for _, s := range spans {
			if s.start <= end && s.end >= start {
				lines[i].changed = append(lines[i].changed, span{max(s.start, start) - start, min(s.end, end) - start})
			}
		}
		start = end + len("\n")
	}
}

// A wordSet holds the hashes of words.
type wordSet = similar.Set[uint32]

func wordsOf(texts ...string) wordSet {
	var hashes []uint32
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			hashes = append(hashes, crc32.ChecksumIEEE([]byte(word)))
		}
	}
	return similar.NewSet(hashes)
}
