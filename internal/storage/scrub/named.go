package scrub

import (
	"bytes"
	"slices"
	"strconv"
)

// longestName bounds the search for a name, and longestHead the part of a value that
// decides. So a chain of assignments is not read to its end once for each link.
const longestName, longestHead = 80, 256

// linkParameter stands for the name of any credential in a link's query.
const linkParameter = "credential"

// announcers are the bits of text at which a named value shows, and how to find it there.
var announcers = []struct {
	text string
	find func(s *Scrubber, text []byte, at int) sighting
}{
	{"=", (*Scrubber).assigned},
	{":", (*Scrubber).assigned},
	{"Bearer ", (*Scrubber).afterBearer},
	{"--", (*Scrubber).flagged},
	{"</", (*Scrubber).enclosed},
	{"@", (*Scrubber).inUserInfo},
}

// findNamed appends the secrets that free text announces, as in `api_key = "KEY"`,
// `Bearer KEY`, `--password KEY`, `<Token>KEY</Token>` and `://user:KEY@`.
func (s *Scrubber) findNamed(found []sighting, text []byte) []sighting {
	if len(text) <= minRandom {
		return found
	}
	for _, sign := range announcers {
		if bytes.IndexByte(text, sign.text[0]) < 0 {
			continue
		}
		end := 0
		for at := range occurrences(text, sign.text) {
			if at < end {
				continue
			}
			if seen := sign.find(s, text, at); seen.start < seen.end {
				found, end = append(found, seen), seen.end
			}
		}
	}
	return found
}

// assigned looks at the value after the = or : at text[at].
func (s *Scrubber) assigned(text []byte, at int) sighting {
	name, before := nameBefore(text[:at])
	if len(name) == 0 {
		return sighting{}
	}
	if !mayBeCredential(name) && len(s.fields) == 0 && !isSignature(name) && !isValueName(name) && !isTypeName(name) {
		return sighting{}
	}
	label := name
	switch isLink := len(before) > 0 && bytes.ContainsAny(lastBytes(before, 1), "?&;"); {
	case isLink && IsCredentialParameter(string(name)) && s.least == possible:
		name = []byte(linkParameter) // in a link's query, "key" and "sig" are enough
	case isValueName(name), isTypeName(name): // name="api_key" value="…", or api_key: str = "…"
		name, _ = nameBefore(bytes.TrimRight(before, ": \t\r\n"))
		label = name
	case isBareName(name) && bytes.HasSuffix(before, []byte(" ")): // "API key", or "page token"
		kind := lastBytes(before, 1+runBack(lastBytes(before[:len(before)-1], longestName), letters))
		if lower := string(fold(nil, bytes.TrimSpace(kind))); credentialKinds.has(lower) || ordinaryKinds.has(lower) {
			name = append(kind[:len(kind):len(kind)], name...)
		}
	}
	rest := firstBytes(text[at:], 32)
	return s.valueAt(text, at+len(rest)-len(bytes.TrimLeft(rest, ":=>* \t")), name, label)
}

// nameBefore returns the name that text ends with, past any quotes and spaces, and what
// stands before that name.
func nameBefore(text []byte) (name, before []byte) {
	end := len(text)
	for end > 0 && len(text)-end < 32 && classes[text[end-1]]&word == 0 {
		switch text[end-1] {
		case ' ', '\t', '"', '\'', '`', '\\', ']', '*':
			end--
		default:
			return nil, text
		}
	}
	start := end - runBack(lastBytes(text[:end], longestName+1), word)
	if start > 0 && start < end && text[start-1] == '\\' { // the n of \n
		start++
	}
	return text[start:end], text[:start]
}

// afterBearer looks at the value after the "Bearer " at text[at].
func (s *Scrubber) afterBearer(text []byte, at int) sighting {
	return s.valueAt(text, at+len("Bearer "), []byte("authorization"), []byte("Bearer"))
}

// flagged looks at the value of the command-line flag that starts at text[at].
func (s *Scrubber) flagged(text []byte, at int) sighting {
	end := at + run(firstBytes(text[at:], longestName), word)
	if name := text[at:end]; bytes.HasPrefix(text[end:], []byte(" ")) && isLower(text[end-1]) {
		return s.valueAt(text, end+1, name, name)
	}
	return sighting{}
}

// valueAt returns the value that starts at text[start], past any quote and scheme, if its
// name makes it a secret. The label is the name as the text has it.
func (s *Scrubber) valueAt(text []byte, start int, name, label []byte) sighting {
	level := levelOf(name)
	if level == ordinary && !s.isListed(name) {
		return sighting{}
	}
	opening := firstBytes(text[start:], 8)
	quotes := len(opening) - len(bytes.TrimLeft(opening, "\\\"'`"))
	if len(opening) > 1 && opening[0] == 'b' && (opening[1] == '"' || opening[1] == '\'') { // Python's bytes
		quotes = 2
	}
	start += quotes
	start += schemeLength(text[start:])
	head := firstBytes(text[start:], longestHead)

	if n := bytes.IndexByte(head, '"'); quotes > 0 && n > 0 && s.service && level == password && isGraphQL(text) && s.isNamedSecret(name, head[:n], inField) {
		return sighting{start, start + n, "the argument " + strconv.Quote(string(label))}
	}

	// A generated password may hold any punctuation, so the longest reading that can be
	// told from the code around it is tried first.
	var lengths []int
	if n := run(head, unbroken); quotes > 0 && n < len(head) && bytes.ContainsAny(head[n:n+1], "\\\"'`") && !bytes.ContainsAny(head[:n], "={") {
		lengths = append(lengths, n)
	}
	short, long := TokenLength(head), len(bytes.TrimRight(head[:run(head, token|punctuation)], ".:"))
	if level == password {
		short, long = long, short
	}
	// In a link, or after NAME= as a shell has it, a bare word is the value itself.
	isLiteral := quotes > 0 || text[start-1] == '=' && (string(name) == linkParameter || !slices.ContainsFunc(name, isLower))
	for _, n := range slices.Compact(append(lengths, short, long)) {
		if !MachineMade(head[:n]) {
			continue
		}
		isCall := quotes == 0 && n < len(head) && (head[n] == '(' || head[n] == '[')
		isCode := isCall || (!isLiteral || bytes.IndexByte(head[:n], '.') > 0) && isIdentifier(head[:n])
		if isCode || !s.isNamedSecret(name, head[:n], inProse) {
			continue
		}
		if n >= longestHead-2 {
			n = max(n, TokenLength(text[start:]))
		}
		return sighting{start, start + n, "a value after " + strconv.Quote(string(label))}
	}
	return sighting{}
}

// isGraphQL reports whether text is an operation, whose arguments are a request's fields.
func isGraphQL(text []byte) bool {
	text = bytes.TrimSpace(text)
	keyword := string(text[:run(firstBytes(text, len("mutation")+1), alnum)])
	return (keyword == "mutation" || keyword == "query") && bytes.HasSuffix(text, []byte("}"))
}

// enclosed looks at the content of the XML element whose end tag starts at text[at].
func (s *Scrubber) enclosed(text []byte, at int) sighting {
	tag, _, _ := bytes.Cut(firstBytes(text[at+len("</"):], longestName), []byte(">"))
	name := tag[bytes.LastIndexByte(tag, ':')+1:]
	if !consistsOf(name, word|dots) || !mayBeCredential(name) && !s.isListed(name) && !isValueName(name) {
		return sighting{}
	}
	before, isData := bytes.CutSuffix(text[:at], []byte("]]>"))
	open := bytes.LastIndexByte(before, '<')
	if open < 0 {
		return sighting{}
	}
	content, ok := bytes.CutPrefix(before[open:], []byte("<![CDATA["))
	if !isData && bytes.HasPrefix(before[open+1:], tag) {
		_, content, ok = bytes.Cut(before[open:], []byte(">"))
	}
	if isValueName(name) && !s.isListed(name) {
		name = labelBefore(before[:open])
	}
	value := bytes.TrimSpace(content)
	if !ok || !s.isNamedSecret(name, value, inField) {
		return sighting{}
	}
	start := len(before) - len(content) + bytes.Index(content, value)
	return sighting{start, start + len(value), "the element <" + string(name) + ">"}
}

// labelBefore returns what names the <Value> element that follows text: its parent, as in
// <Secret><Value>, or the element before it, as in <Name>api_key</Name><Value>.
func labelBefore(text []byte) []byte {
	text = bytes.TrimSpace(lastBytes(text, longestHead))
	open := bytes.LastIndexByte(text, '<')
	if open < 0 {
		return nil
	}
	tag, isEnd := bytes.CutPrefix(text[open+1:], []byte("/"))
	tag = tag[:run(tag, word)]
	switch {
	case !isEnd:
		return tag
	case isAmong(tag, "name", "key"):
		return text[bytes.LastIndexByte(text[:open], '>')+1 : open]
	}
	return nil
}

// inUserInfo looks at the password, or the lone user, of a URL whose host follows text[at].
func (s *Scrubber) inUserInfo(text []byte, at int) sighting {
	before := lastBytes(text[:at], longestHead)
	before = lastBytes(before, runBack(before, unbroken))
	scheme := bytes.LastIndex(before, []byte("://"))
	if scheme < 0 {
		return sighting{}
	}
	user := before[scheme+len("://"):]
	_, value, hasPassword := bytes.Cut(user, []byte(":"))
	if !hasPassword {
		value = user
	}
	if bytes.ContainsAny(user[:len(user)-len(value)], "/@") || bytes.ContainsAny(value, "/{") || !hasPassword && !isKeyLike(value) ||
		!s.isNamedSecret([]byte("password"), value, inProse) {
		return sighting{}
	}
	return sighting{at - len(value), at, "the password of a URL"}
}
