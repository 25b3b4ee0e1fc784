package scrub

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/retake/retake/internal/leaf/random"
)

// longestPassword bounds a password that may hold any symbol. A longer run is minified code.
const longestPassword = 100

// afterPasswordWord looks at what follows the word that ends just after text[at], as in
// "the password is KEY" and "CREATE USER app PASSWORD 'KEY'".
func (s *Scrubber) afterPasswordWord(text []byte, at int) sighting {
	const reach = 48
	start := at + len("word ")
	if !isAmong(lastBytes(text[:start-1], len("password")), "password") {
		return sighting{}
	}
	if gap := passwordGap().Find(firstBytes(text[start:], reach)); gap != nil {
		start += len(gap)
	}
	return s.valueAt(text, start, []byte("password"), []byte("password"))
}

// passwordGap matches what a sentence puts between "password" and its value.
var passwordGap = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:for|of|on) (?:[\w.@-]+ ){1,3}?)?(?:is|was|to|will be|has been (?:re)?set to|is (?:now|set to)):? \**`)
})

// afterOption looks at the value of the one-letter option that follows the space at text[at].
func (s *Scrubber) afterOption(text []byte, at int) sighting {
	start := at + len(" -x")
	if start >= len(text) {
		return sighting{}
	}
	option := text[start-1]
	if text[start] == ' ' {
		start++
	}
	runs := func(programs ...string) bool {
		line := lastBytes(text[:at], longestHead)
		line = line[bytes.LastIndexAny(line, "\n|;")+1:]
		return slices.ContainsFunc(programs, func(program string) bool { return bytes.Contains(line, []byte(program)) })
	}
	switch {
	case option == 'u' || option == 'U':
		return s.inPair(text, start)
	case option == 'p' && runs("mysql", "mariadb", "sshpass", " login", "mongo"), option == 'a' && runs("redis-cli"):
		return s.valueAt(text, start, []byte("password"), text[at+1:at+len(" -x")])
	}
	return sighting{}
}

// inPair looks at the "user:password" that starts at text[start], past any quote. Some
// services take a key as the user.
func (s *Scrubber) inPair(text []byte, start int) sighting {
	start += quoteLength(text[start:])
	head := firstBytes(text[start:], longestHead)
	user, value, isPair := bytes.Cut(head[:countLeading(head, unbroken)], []byte(":"))
	if !isPair || bytes.HasPrefix(value, []byte("//")) {
		return sighting{}
	}
	if len(value) == 0 { // as in user:'password'
		rest := head[len(user)+1:]
		rest = rest[quoteLength(rest):]
		value = rest[:countLeading(rest, unbroken)]
	}
	if value = bytes.TrimRight(value, ".,;)"); s.isPassword(value) {
		start += len(user) + bytes.Index(head[len(user):], value)
		return sighting{start: start, end: start + len(value), why: "the password in a command"}
	}
	if len(value) < minKnown && MachineMade(user) && consistsOf(user, wordChars) {
		return sighting{start: start, end: start + len(user), why: "the key in a command"}
	}
	return sighting{}
}

// inUserInfo looks at the password, or the lone user, of a URL whose host follows text[at].
func (s *Scrubber) inUserInfo(text []byte, at int) sighting {
	after := firstBytes(text[at+1:], longestHead)
	host := after[:countLeading(after, wordChars|dots)]
	if rest := after[len(host):]; bytes.Contains(rest[:countLeading(rest, tokenChars|punctuation)], []byte("@")) && !bytes.HasPrefix(rest, []byte("/")) {
		return sighting{} // this @ is part of the password
	}
	before := lastBytes(text[:at], longestHead)
	before = lastBytes(before, countTrailing(before, unbroken))
	scheme := bytes.LastIndex(before, []byte("://"))
	beforeColon := before[:max(0, bytes.IndexByte(before, ':'))]
	userInfo := before[bytes.IndexByte(beforeColon, '=')+1:] // as in DSN=user:password@host
	if scheme >= 0 {
		userInfo = before[scheme+len("://"):]
	}
	user, value, hasPassword := bytes.Cut(userInfo, []byte(":"))
	port := countLeading(value, digits)
	switch {
	case !consistsOf(user, wordChars|dots|escapes|punctuation), port > 0 && bytes.ContainsAny(firstBytes(value[port:], 1), "/?"): // the @ is in a path or a query
		return sighting{}
	case scheme < 0 && (!endsAsServer(host, after[len(host):]) || !MachineMade(value)):
		return sighting{}
	case !hasPassword && isKeyLike(user):
		value = user
	}
	if !s.isPassword(value) || !s.isPassword(unescapePath(value)) {
		return sighting{}
	}
	return sighting{start: at - len(value), end: at, why: "the password of a URL"}
}

func unescapePath(text []byte) []byte {
	if plain, err := url.PathUnescape(string(text)); err == nil {
		return []byte(plain)
	}
	return text
}

// endsAsServer reports whether what follows an @ is no mail domain and no version, as in
// proxy:8080, db/app and tcp(db).
func endsAsServer(host, rest []byte) bool {
	if len(host) < 2 || slices.ContainsFunc(host, isUpper) || len(rest) < 2 || bytes.HasPrefix(host, []byte("sha")) {
		return false
	}
	return rest[0] == ':' && isDigit(rest[1]) || rest[0] == '/' && !isDigit(host[0]) || rest[0] == '(' && isAmong(host, "tcp", "unix")
}

// isPassword judges a value in a place where nothing else stands.
func (s *Scrubber) isPassword(value []byte) bool {
	return !s.keep[string(value)] && !isTemplate(value) && (MachineMade(value) && !isCode(value) || isChosenPassword(value))
}

// isChosenPassword reports whether value is like a password that a person made up, such as
// Summer2030!, and unlike what a manual or a program puts in its place.
func isChosenPassword(value []byte) bool {
	if len(value) < minKnown || len(value) > longestPassword || !consistsOf(value, unbroken) || HoldsStandIn(value) || isCode(value) {
		return false
	}
	isOwn := !examplePassword().Match(value) && !isJoined(value) && !bytes.ContainsAny(value, ",:")
	return isOwn && slices.ContainsFunc(value, isLower) && (slices.ContainsFunc(value, isDigit) || hasEveryKind(value))
}

var examplePassword = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:my|your|the|some|a)?_?(?:p(?:a|@|%40)ss(?:w[o0]?r?d)?|secret|token|pwd?)\d{0,3}$|^[$%]\w+%?$|\.\.\.|\*\*\*|xxx`)
})

// isCode reports whether value ends as an expression or a slot in a template does, with all
// its brackets paired: decode(row[1]), {db_password}, <password2>.
func isCode(value []byte) bool {
	value = bytes.TrimRight(value, ",;:!")
	count := func(c byte) int { return bytes.Count(value, []byte{c}) }
	isPaired := count('(') == count(')') && count('[') == count(']') && count('{') == count('}') && count('<') == count('>')
	isReadable := func() bool { return random.InWords(value) > 0 || !slices.ContainsFunc(value, isDigit) }
	return isPaired && bytes.ContainsAny(lastBytes(value, 1), ")]}>") && !bytes.ContainsAny(value, "#@^~") && isReadable()
}

// nextSetting matches the start of what follows a value in a query, a connection string or XML.
var nextSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[&;,](?:[A-Za-z][a-z_]{2,}\w*[=:]|[A-Z][a-z]{3,}$)|</\w+>`)
})

// generatedLength returns the length of the generated password that text starts with, or 0.
// That may hold any symbol, so it ends only at a space or at its closing quote.
func generatedLength(text []byte, quote byte) int {
	n := countLeading(text, unbroken)
	// A quote or a backslash between two of its characters is part of it.
	isStray := func(c byte) bool {
		return c != quote && (isQuote(c) || c == '\\' && text[n+1] != 'n')
	}
	for 0 < n && n+1 < len(text) && isStray(text[n]) && isAlnum(text[n+1]) && !bytes.ContainsAny(text[n-1:n], "([{=,:") {
		n += 1 + countLeading(text[n+1:], unbroken)
	}
	value := text[:n]
	if n > longestPassword || consistsOf(value, tokenChars) || isCode(value) {
		return 0
	}
	if quote == 0 {
		if next := nextSetting().FindIndex(value); next != nil {
			value = value[:next[0]]
		}
		value = bytes.TrimRight(value, ".,;:)]}>")
	}
	const shortest, mixedOdds = 10, 2
	odds := float64(usualOdds)
	if !isOneCase(value) {
		odds = mixedOdds
	} else if !slices.ContainsFunc(value, isDigit) {
		return 0
	}
	if len(value) < shortest || consistsOf(value, tokenChars) || isAddress(value) || isPattern(value) || HoldsStandIn(value) || random.Odds(value) < odds {
		return 0
	}
	return len(value)
}
