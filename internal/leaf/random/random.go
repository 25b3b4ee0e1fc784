// Package random tells text that a machine made up, such as a key or an id, from
// words and names that a person wrote.
package random

// surprise[a][b] is about how many bits it takes to say that the letter b follows a in
// a word. It was counted from the words in Go's standard library.
var surprise = [26]string{
	"95449759597343959343668769", "48673999459288479447397949", "39583773594468279563589979", "58742687289586479447589969",
	"48436679799553856234867489", "49654469299467379555498969", "59592764499664279436499997", "29971989399779379564599979",
	"56455559999442459543959696", "39742999699979279729399999", "48961739399795688838577979", "38742799398398379855579949",
	"35952899398759339956589989", "48433539496686489833669979", "66448569696442549344455899", "39773876596489349354598979",
	"99869697998768979656199999", "38662769396655379444567959", "59572784397677449742497959", "39572793399678469445597759",
	"55564569499442749333999898", "29591999399897599978989999", "39863773299774389349897999", "48473688399678729972899559",
	"87595998499544529523976996", "47681799399879479597998954",
}

// Looks reports whether text holds a stretch that is far likelier to have been drawn
// at random than written: true for "tok_9fKq2LmZx81Vb0Rt", false for
// "hashPasswordWithMd5" and "build-2030-01-01-linux".
func Looks(text []byte) bool { return Evidence(text) >= 15 }

// Evidence returns, in bits, how much better chance explains the most random stretch of
// text than words do. Each character gains or loses by how unusual it is in a name after the
// one before, and the stretch with the highest sum counts.
func Evidence(text []byte) float64 {
	var best, sum float64
	word := 0 // the letters in the current word so far
	for i, c := range text {
		var before byte
		if i > 0 {
			before = text[i-1]
		}
		var gain float64
		switch {
		case !isLetter(c) && !isDigit(c):
			gain, word = -1, -1
		case !isLetter(before) && !isDigit(before):
		case c == before: // padding, such as xxxx or 0000
			gain = -0.5
		case isDigit(c) && isDigit(before):
			gain = 1.8
		case isDigit(c) || isDigit(before):
			gain, word = 3.5, 0
		case isLower(before) && !isLower(c), isLower(c) && !isLower(before) && word > 1: // a new word in camel case
			gain = 3.5
			if word > 2 {
				gain = 0.5
			}
			word = 0
		default:
			gain = float64(bits(before, c)) - 5.4
		}
		word++
		sum = max(0, sum+gain)
		best = max(best, sum)
	}
	return best
}

// InWords counts the letters of text that stand in something that reads as a word: 10 for
// "x509.PrivateKey", and mostly none for a key.
func InWords(text []byte) (count int) {
	for start := 0; start < len(text); {
		end := start + wordLength(text[start:])
		total := 0
		for i := start + 1; i < end; i++ {
			total += bits(text[i-1], text[i])
		}
		// Three letters often read as a word by chance, so they must read very well.
		if pairs := end - start - 1; pairs >= 3 && total <= 5*pairs || pairs == 2 && total <= 7 {
			count += end - start
		}
		start = max(end, start+1)
	}
	return count
}

// wordLength returns the length of the "word", "Word" or "WORD" that text starts with.
func wordLength(text []byte) int {
	if !isLetter(text[0]) {
		return 0
	}
	lower := isLower(text[0]) || len(text) > 1 && isLower(text[1])
	n := 1
	for n < len(text) && isLetter(text[n]) && isLower(text[n]) == lower {
		n++
	}
	if !lower && n > 1 && n < len(text) && isLower(text[n]) { // the R of XMLRequest
		n--
	}
	return n
}

// bits returns the surprise of two letters of either case.
func bits(a, b byte) int { return int(surprise[a|0x20-'a'][b|0x20-'a'] - '0') }

func isLower(c byte) bool  { return c-'a' < 26 }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isDigit(c byte) bool  { return c-'0' < 10 }
