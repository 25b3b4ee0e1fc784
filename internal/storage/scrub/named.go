package scrub

import (
	"bytes"
)

// longestName bounds the search for a name. A value is judged by its head, which is at most
// longestHead bytes, so that a=b=c=… is not read to its end once for each =.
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
	{"word ", (*Scrubber).afterPasswordWord},
	{"WORD ", (*Scrubber).afterPasswordWord},
	{" -", (*Scrubber).afterOption},
	{"=", (*Scrubber).inCookie},
	{" is ", (*Scrubber).afterIs},
	{"| ", (*Scrubber).inNextCell},
	{",", (*Scrubber).inNextArgument},
	{"(", (*Scrubber).inFirstArgument},
}

// findNamed appends the secrets that free text announces, as in `api_key = "KEY"`,
// `Bearer KEY`, `--password KEY`, `<Token>KEY</Token>` and `://user:KEY@`.
func (s *Scrubber) findNamed(found []sighting, text []byte) []sighting {
	if len(text) <= minRandom {
		return found
	}
	for _, announcer := range announcers {
		if bytes.IndexByte(text, announcer.text[0]) < 0 {
			continue
		}
		end := 0
		for at := range occurrences(text, announcer.text) {
			if at < end {
				continue
			}
			if seen := announcer.find(s, text, at); seen.found() {
				found = append(found, seen)
				end = seen.end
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
	if text[at] == ':' && isAmong(name, "is", "provided") { // "Incorrect API key provided: …"
		return s.afterSureName(text, len(before), skipAny(text, at, ": "))
	}
	if !mayBeCredential(name) && len(s.fields) == 0 && !isSignature(name) && !isValueName(name) && !isTypeName(name) {
		return sighting{}
	}
	label := name
	switch isLink := len(before) > 0 && bytes.ContainsAny(lastBytes(before, 1), "?&;"); {
	case isLink && IsCredentialParameter(string(name)) && s.minLevel == possible:
		name = []byte(linkParameter) // in a link's query, "key" and "sig" are enough
	case isValueName(name), isTypeName(name): // name="api_key" value="…", or api_key: str = "…"
		name, _ = nameBefore(bytes.TrimRight(before, ": \t\r\n"))
		label = name
	default:
		name = withKind(name, before)
	}
	return s.valueAt(text, skipAny(text, at, ":=>* \t"), name, label)
}

// nameBefore returns the name that text ends with, past any quotes and spaces, and what
// stands before that name.
func nameBefore(text []byte) (name, before []byte) {
	const longestGap = 32
	end := len(text)
	for end > 0 && len(text)-end < longestGap && classes[text[end-1]]&wordChars == 0 {
		switch text[end-1] {
		case ' ', '\t', '"', '\'', '`', '\\', ']', '*':
			end--
		default:
			return nil, text
		}
	}
	start := end - countTrailing(lastBytes(text[:end], longestName+1), wordChars)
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
	end := at + countLeading(firstBytes(text[at:], longestName), wordChars)
	if end == len(text) {
		return sighting{}
	}
	switch name := text[at:end]; {
	case isAmong(name, "--user", "--proxy-user", "--auth") && (text[end] == ' ' || text[end] == '='):
		if seen := s.inPair(text, end+1); seen.found() {
			return seen
		}
		return s.valueAt(text, end+1, name, name)
	case text[end] == ' ' && isLower(text[end-1]):
		return s.valueAt(text, end+1, name, name)
	}
	return sighting{}
}

// enclosed looks at the content of the XML element whose end tag starts at text[at].
func (s *Scrubber) enclosed(text []byte, at int) sighting {
	tag, _, _ := bytes.Cut(firstBytes(text[at+len("</"):], longestName), []byte(">"))
	name := tag[bytes.LastIndexByte(tag, ':')+1:]
	if !consistsOf(name, wordChars|dots) || !mayBeCredential(name) && !s.isListed(name) && !isValueName(name) {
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
	return sighting{start: start, end: start + len(value), why: "the element <" + string(name) + ">", mayBeID: s.mayBeID(name, value, inField)}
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
	tag = tag[:countLeading(tag, wordChars)]
	switch {
	case !isEnd:
		return tag
	case isAmong(tag, "name", "key"):
		return text[bytes.LastIndexByte(text[:open], '>')+1 : open]
	}
	return nil
}
