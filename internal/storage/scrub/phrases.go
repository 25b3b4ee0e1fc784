package scrub

import (
	"bytes"
	"slices"
	"strconv"
)

// Text may tie a value to its name with no assignment: in a sentence, a table or a call.
// Such places hold much else, so only a name that is surely a credential's counts there.

// afterIs looks at the value in "my API key is KEY". " is " starts at text[at].
func (s *Scrubber) afterIs(text []byte, at int) sighting {
	return s.afterSureName(text, at, at+len(" is "))
}

// inNextCell looks at the value in "| api_key | KEY |". "| " starts at text[at].
func (s *Scrubber) inNextCell(text []byte, at int) sighting {
	return s.afterSureName(text, at, skipAny(text, at+1, " "))
}

// inNextArgument looks at the value in set("X-Api-Key", "KEY"). The comma is at text[at].
func (s *Scrubber) inNextArgument(text []byte, at int) sighting {
	if at == 0 || !isQuote(text[at-1]) {
		return sighting{}
	}
	return s.quotedAfterSureName(text, at, skipAny(text, at+1, " "))
}

// inFirstArgument looks at the value in setApiKey("KEY"). The bracket is at text[at].
func (s *Scrubber) inFirstArgument(text []byte, at int) sighting {
	return s.quotedAfterSureName(text, at, at+1)
}

func (s *Scrubber) quotedAfterSureName(text []byte, nameEnd, start int) sighting {
	if start == len(text) || !isQuote(text[start]) && text[start] != '\\' {
		return sighting{}
	}
	return s.afterSureName(text, nameEnd, start)
}

// afterSureName returns the key that starts at text[start], if the name that ends at
// text[nameEnd] is surely a credential's.
func (s *Scrubber) afterSureName(text []byte, nameEnd, start int) sighting {
	label, before := nameBefore(text[:nameEnd])
	name := withKind(label, before)
	if levelOf(name) < credential {
		return sighting{}
	}
	start = skipAny(text, start, "*\\\"'`")
	start += schemeLength(text[start:])
	end := start + TokenLength(text[start:])
	if value := text[start:end]; !isSurelyRandom(value) || !s.isNamedSecret(name, value, inProse) {
		return sighting{}
	}
	return sighting{start: start, end: end, why: "a value after " + strconv.Quote(string(label))}
}

// isSurelyRandom reports whether value is machine-made, and cannot be a name such as prod_db_key_v2.
func isSurelyRandom(value []byte) bool {
	return MachineMade(value) && consistsOf(value, tokenChars) && !isIdentifier(value) && !isJoinedWords(value)
}

// isJoinedWords is like [isJoined], but not for a UUID.
func isJoinedWords(value []byte) bool { return isJoined(value) && !consistsOf(value, hexDigits|dashes) }

// inCookie looks at the value after the = at text[at], in a line such as "Cookie: sid=KEY".
func (s *Scrubber) inCookie(text []byte, at int) sighting {
	start := at + 1
	if countLeading(firstBytes(text[start:], minRandom), tokenChars|punctuation) < minRandom {
		return sighting{}
	}
	name := lastBytes(text[:at], countTrailing(lastBytes(text[:at], longestHead), wordChars|dots))
	before := lastBytes(text[:at-len(name)], longestCookies)
	if len(name) == 0 || !endsInCookies(before) {
		return sighting{}
	}
	value := text[start:]
	value = bytes.TrimRight(value[:countLeading(value, tokenChars|punctuation)], ".")
	if !MachineMade(value) || isIdentifier(value) {
		return sighting{}
	}
	return sighting{start: start, end: start + len(value), why: "the cookie " + strconv.Quote(string(name)), mayBeID: isIDCookie(string(name), string(value))}
}

// longestCookies is the length of the longest Cookie line that servers commonly take.
const longestCookies = 8 << 10

// endsInCookies reports whether text ends with "Cookie: ", and any number of "name=value; ".
// A comma may part them too, as when a client joins all Set-Cookie lines in one.
func endsInCookies(text []byte) bool {
	for {
		text = bytes.TrimRight(text, " ")
		if !bytes.ContainsAny(lastBytes(text, 1), ";,") {
			break
		}
		text = text[:len(text)-1]
		if bytes.HasSuffix(text, []byte(" GMT")) { // the date of Expires has spaces
			text = text[:bytes.LastIndexByte(text, '=')+1]
		}
		text = text[:len(text)-countTrailing(text, tokenChars|punctuation)]
	}
	name, _ := nameBefore(bytes.TrimRight(text, " :=,\\\"'`"))
	return isCookieName(name)
}

// isCookieName reports whether a header, field or option of that name holds cookies.
func isCookieName(name []byte) bool {
	return isAmong(name, "cookie", "cookies", "set-cookie", "--cookie")
}

// withKind returns "API key" for the name "key" that follows "API ", and likewise for "page token".
func withKind(name, before []byte) []byte {
	if !isBareName(name) || !bytes.HasSuffix(before, []byte(" ")) {
		return name
	}
	kind := lastBytes(before, 1+countTrailing(lastBytes(before[:len(before)-1], longestName), letters))
	if lower := string(fold(nil, bytes.TrimSpace(kind))); credentialKinds.has(lower) || ordinaryKinds.has(lower) {
		return slices.Concat(kind, name)
	}
	return name
}

// skipAny returns the first offset from at whose byte is not among chars. It looks only a short way.
func skipAny(text []byte, at int, chars string) int {
	const reach = 32
	rest := firstBytes(text[at:], reach)
	return at + len(rest) - len(bytes.TrimLeft(rest, chars))
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }
