package fake

import (
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"strings"
)

// A pattern writes strings that a regular expression is likely to match.
type pattern struct {
	tree *syntax.Regexp // nil if it cannot be read

	random *rand.Rand // nil for the plainest choices
	spare  int        // repetitions still to be made beyond the least
	text   []rune
}

func parsePattern(source string) *pattern {
	// Go cannot read look-arounds. They add no text, and samples are checked anyway.
	lookAround := regexp.MustCompile(`\(\?<?[=!](?:[^()\\]|\\.|\((?:[^()\\]|\\.)*\))*\)`)
	source = regexp.MustCompile(`\\u([0-9a-fA-F]{4})`).ReplaceAllString(lookAround.ReplaceAllString(source, ""), `\x{$1}`)
	tree, _ := syntax.Parse(source, syntax.Perl) // with no tree there are only empty samples
	return &pattern{tree: tree}
}

// sample returns the nth string, aiming at a length from least to most.
func (p *pattern) sample(random *rand.Rand, n, least, most int) string {
	if p.tree == nil {
		return ""
	}
	p.random, p.spare, p.text = nil, 0, nil
	p.write(p.tree)
	if n > 0 || len(p.text) < least {
		shortest := len(p.text)
		p.spare = max(0, least-shortest)
		if n > 0 {
			p.random = random
			if fewer := random.IntN(p.spare + 1); n%2 == 1 { // padding makes up the rest
				p.spare = fewer
			}
			room := max(0, most-max(least, shortest))
			p.spare += random.IntN(1 + min(room, n)) // later samples may be longer
		}
		p.text = nil
		p.write(p.tree)
	}
	// Padding suits a pattern that is not anchored on that side.
	padding := strings.Repeat("x", max(0, least-len(p.text)))
	switch n % 4 {
	case 1:
		return mock(n/4, len(padding), most-len(p.text)) + string(p.text)
	case 3:
		return string(p.text) + mock(n/4, len(padding), most-len(p.text))
	}
	return string(p.text) + padding
}

// choose picks one of n options.
func (p *pattern) choose(n int) int {
	if p.random == nil {
		return 0
	}
	return p.random.IntN(n)
}

// write adds text that re matches.
func (p *pattern) write(re *syntax.Regexp) {
	least, most := re.Min, re.Max
	switch re.Op {
	case syntax.OpLiteral:
		p.text = append(p.text, re.Rune...)
		return
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		p.writeClass([]rune{'!', '~'})
		return
	case syntax.OpCharClass:
		p.writeClass(re.Rune)
		return
	case syntax.OpAlternate:
		p.write(re.Sub[p.choose(len(re.Sub))])
		return
	case syntax.OpStar:
		least, most = 0, -1
	case syntax.OpPlus:
		least, most = 1, -1
	case syntax.OpQuest:
		least, most = 0, 1
	case syntax.OpRepeat:
	default:
		least, most = 1, 1
	}
	// Past its least count, a repetition goes on while there is length to spare, but for one time in 16.
	goesOn := func(i int) bool { return i < least || i != most && p.spare > 0 && p.choose(16) < 15 }
	for i := 0; len(p.text) < longest && goesOn(i); i++ {
		before, spare := len(p.text), p.spare
		for _, sub := range re.Sub {
			p.write(sub)
		}
		if i >= least {
			p.spare = spare - max(1, len(p.text)-before)
		}
	}
}

// writeClass writes a character from pairs of bounds, a readable one if it can.
func (p *pattern) writeClass(ranges []rune) {
	var readable []rune
	for _, r := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.!@#$%&*" {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= r && r <= ranges[i+1] {
				readable = append(readable, r)
			}
		}
	}
	if len(readable) > 0 {
		p.text = append(p.text, readable[p.choose(len(readable))])
	} else if len(ranges) > 0 {
		p.text = append(p.text, ranges[p.choose(len(ranges))])
	}
}
