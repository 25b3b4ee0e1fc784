package random

import (
	_ "embed"
	"math"
)

// trigrams has a line for each two letters, in the order of [alphabet]. Each line has a hex
// digit for each letter that may come next: about how many bits it takes to say that it
// does. TestTrigramsAreCounted writes it from the words in Go's standard library.
//
//go:embed trigrams.txt
var trigrams string

// alphabet is the order of the letters in trigrams. A space stands before and after a word.
const alphabet = " abcdefghijklmnopqrstuvwxyz"

// Odds returns, in bits, how much better chance explains all of text than a person's name
// for something does: far above 0 for "QDrTamem7iCD", and below it for "IPv4AddressV2".
// It judges short texts more finely than [Evidence], but takes no account of their parts,
// so a long prefix of words hides a random tail from it.
func Odds(text []byte) float64 { return bitsAsName(text) - float64(len(text))*math.Log2(choices(text)) }

// bitsAsName returns how many bits it takes to spell text as words, numbers and separators.
func bitsAsName(text []byte) (sum float64) {
	const perPart, perDigit, perSeparator, perSymbol = 2.5, 3.4, 2, 9
	for len(text) > 0 {
		n := max(1, wordLength(text))
		switch c := text[0]; {
		case isLetter(c):
			sum += perPart + bitsAsWord(text[:n])
		case isDigit(c):
			for n < len(text) && isDigit(text[n]) {
				n++
			}
			sum += 2*perPart + perDigit*float64(n)
		case c == '_', c == '-', c == '.':
			sum += perSeparator
		default:
			sum += perSymbol
		}
		text = text[n:]
	}
	return sum
}

// bitsAsWord returns how many bits it takes to spell some letters: as a word or, if that
// is cheaper, as an abbreviation.
func bitsAsWord(letters []byte) float64 {
	const size, perAbbreviation, perInitial = len(alphabet), 2, 6.2
	sum, context := 0, 0 // context is the line for the last two letters
	spell := func(next int) {
		digit := trigrams[context*(size+1)+next]
		sum += int(digit&0xf + digit>>6*9) // the value of a hex digit
		context = context%size*size + next
	}
	for _, c := range letters {
		spell(int(c|0x20-'a') + 1)
	}
	spell(0)
	return min(float64(sum), perAbbreviation+perInitial*float64(len(letters)))
}

// choices returns the size of the smallest usual alphabet that text could be drawn from.
func choices(text []byte) float64 {
	var lower, upper, digits, symbols float64
	for _, c := range text {
		switch {
		case isLower(c):
			lower = 26
		case isLetter(c):
			upper = 26
		case isDigit(c):
			digits = 10
		case c == '_', c == '-', c == '+', c == '/', c == '=':
			symbols = max(symbols, 2)
		default:
			symbols = 20
		}
	}
	return max(1, lower+upper+digits+symbols)
}
