package scrub

import (
	"bytes"

	"github.com/retake/retake/internal/leaf/splice"
)

// A shape is a well-known form of key: a prefix, then a run of characters.
type shape struct {
	prefix   string
	chars    class
	min, max int // of the run; a max of 0 is no limit
}

// A class is a set of characters.
type class uint8

const (
	alnum  class = 1 << iota
	dashes       // - and _
	dots
	symbols // the rest of base64 and of URL escapes

	word  = alnum | dashes
	token = word | dots | symbols
)

var classes = func() (table [256]class) {
	for class, chars := range map[class]string{
		alnum:  "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
		dashes: "-_", dots: ".", symbols: "+/=%~",
	} {
		for _, c := range chars {
			table[c] = class
		}
	}
	return table
}()

// shapes is indexed by the first byte of the prefix.
var shapes = func() (table [256][]shape) {
	for _, s := range []shape{
		{"sk-", word, 16, 0}, // OpenAI, Anthropic, OpenRouter, DeepSeek
		{"csk-", alnum, 32, 0}, {"gsk_", alnum, 32, 0}, {"xai-", alnum, 32, 0}, {"pplx-", alnum, 32, 0},
		{"hf_", alnum, 30, 0}, {"r8_", alnum, 30, 0}, {"nvapi-", word, 32, 0}, {"tvly-", word, 24, 0},
		{"AIza", word, 35, 35}, {"ya29.", word | dots, 30, 0},
		{"AKIA", alnum, 16, 16}, {"ASIA", alnum, 16, 16},
		{"ghp_", alnum, 30, 0}, {"gho_", alnum, 30, 0}, {"ghu_", alnum, 30, 0}, {"ghs_", alnum, 30, 0}, {"ghr_", alnum, 30, 0},
		{"github_pat_", word, 30, 0}, {"glpat-", word, 20, 0}, {"npm_", alnum, 36, 36},
		{"xoxb-", word, 20, 0}, {"xoxp-", word, 20, 0}, {"xapp-", word, 20, 0},
		{"sk_live_", alnum, 16, 0}, {"sk_test_", alnum, 16, 0}, {"rk_live_", alnum, 16, 0}, {"whsec_", alnum, 24, 0},
	} {
		table[s.prefix[0]] = append(table[s.prefix[0]], s)
	}
	return table
}()

// run returns the length of the characters of a class that text starts with.
func run(text []byte, chars class) int {
	for i, c := range text {
		if classes[c]&chars == 0 {
			return i
		}
	}
	return len(text)
}

// generated reports whether value is long enough for a secret and unlike words
// that someone wrote, such as "your-api-key-goes-here".
func generated(value []byte) bool {
	if len(value) < minLength || bytes.Contains(value, []byte(Marker)) {
		return false
	}
	unbroken := 0
	for _, c := range value {
		if unbroken++; classes[c] != alnum {
			unbroken = 0
		}
		if unbroken == minLength || '0' <= c && c <= '9' {
			return true
		}
	}
	return false
}

// findShapes appends an edit for each key shape and each assignment to a secret
// field in free text.
func (s *Scrubber) findShapes(edits []splice.Edit, text []byte) []splice.Edit {
	for at := 0; at < len(text); {
		n := run(text[at:], word)
		if n == 0 {
			at++
			continue
		}
		start, end := s.secretAt(text, at, at+n)
		if start == end && at > 0 { // in `\nsk-…` and `%20sk-…`, an escape runs into the key
			if text[at-1] == '\\' && n > 1 {
				start, end = s.secretAt(text, at+1, at+n)
			} else if text[at-1] == '%' && n > 2 {
				start, end = s.secretAt(text, at+2, at+n)
			}
		}
		if start < end {
			edits = append(edits, splice.Edit{Start: start, End: end, With: Marker})
		}
		at = max(at+n, end)
	}
	return edits
}

// secretAt returns where the secret stands that the word text[from:to] opens or
// announces. The span is empty if there is none.
func (s *Scrubber) secretAt(text []byte, from, to int) (start, end int) {
	name, rest := text[from:to], text[to:]
	if len(name) >= minLength || len(rest) > 0 && rest[0] == '.' {
		if n := keyLength(text[from:]); n > 0 {
			return from, from + n
		}
		if start, end = webhookAt(text, from); start < end {
			return start, end
		}
	}
	if len(rest) < minLength {
		return 0, 0
	}
	switch {
	case rest[0] == ' ' && string(name) == "-----BEGIN":
		return from, from + privateKeyLength(text[from:])
	case rest[0] == ' ' && string(name) == "Bearer":
		start = to + 1
	case rest[0] == ' ' && rest[1] != '=' && rest[1] != ':':
		return 0, 0
	default:
		gap := len(rest) - len(bytes.TrimLeft(rest, `\"' :=`))
		inQuery := from > 0 && (text[from-1] == '?' || text[from-1] == '&')
		if !bytes.ContainsAny(rest[:gap], ":=") || !s.isField(name, inQuery) {
			return 0, 0
		}
		start = to + gap
	}
	// The start of a value decides, so that a chain of assignments is not read to its
	// end once for each link.
	head := text[start:min(start+256, len(text))]
	n := valueLength(head)
	if isCall := n < len(head) && head[n] == '('; isCall || !generated(head[:n]) {
		return 0, 0
	}
	return start, start + valueLength(text[start:])
}

// valueLength returns the length of the token that text starts with, less any
// full stop that ends its sentence.
func valueLength(text []byte) int { return len(bytes.TrimRight(text[:run(text, token)], ".")) }

// webhookAt returns where the secret path of a well-known webhook's URL stands, if
// its host starts at from.
func webhookAt(text []byte, from int) (start, end int) {
	for _, prefix := range []string{"hooks.slack.com/services/", "discord.com/api/webhooks/"} {
		if path, ok := bytes.CutPrefix(text[from:], []byte(prefix)); ok && generated(path[:valueLength(path)]) {
			return from + len(prefix), from + len(prefix) + valueLength(path)
		}
	}
	return 0, 0
}

// keyLength returns the length of the key that text starts with, or 0.
func keyLength(text []byte) int {
	if bytes.HasPrefix(text, []byte("eyJ")) {
		return jwtLength(text)
	}
	for _, s := range shapes[text[0]] {
		if rest, ok := bytes.CutPrefix(text, []byte(s.prefix)); ok {
			if n := run(rest, s.chars); n >= s.min && (s.max == 0 || n <= s.max) && generated(rest[:n]) {
				return len(s.prefix) + n
			}
		}
	}
	return 0
}

func jwtLength(text []byte) int {
	header := run(text, word)
	if !bytes.HasPrefix(text[header:], []byte(".eyJ")) {
		return 0
	}
	claims := header + 1 + run(text[header+1:], word)
	if claims == len(text) || text[claims] != '.' {
		return 0
	}
	return claims + 1 + run(text[claims+1:], word)
}

// privateKeyLength returns the length of the PEM private key that text starts
// with, or 0.
func privateKeyLength(text []byte) int {
	const label = "PRIVATE KEY-----"
	head := bytes.Index(text[:min(len(text), 48)], []byte(label))
	if head < 0 {
		return 0
	}
	head += len(label)
	body := bytes.Index(text[head:min(len(text), 16<<10)], []byte(label))
	if body < 64 {
		return 0
	}
	return head + body + len(label)
}
