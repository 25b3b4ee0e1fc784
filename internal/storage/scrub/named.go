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
	if text[at] == ':' && isAmong(name, "is", "provided") { // "Incorrect API key provided: …"
		return s.afterSureName(text, len(before), skipping(text, at, ": "))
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
	default:
		name = withKind(name, before)
	}
	return s.valueAt(text, skipping(text, at, ":=>* \t"), name, label)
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
	switch name := text[at:end]; {
	case end == len(text):
	case isAmong(name, "--user", "--proxy-user", "--auth") && (text[end] == ' ' || text[end] == '='):
		if seen := s.inPair(text, end+1); seen.start < seen.end {
			return seen
		}
		return s.valueAt(text, end+1, name, name)
	case text[end] == ' ' && isLower(text[end-1]):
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
	quotes := quoteLength(text[start:])
	start += quotes
	var quote byte
	if quotes > 0 {
		quote = text[start-1]
	}
	start += schemeLength(text[start:])
	head := firstBytes(text[start:], longestHead)

	if n := bytes.IndexByte(head, '"'); quotes > 0 && n > 0 && s.service && level == password && isGraphQL(text) && s.isNamedSecret(name, head[:n], inField) {
		return sighting{start: start, end: start + n, why: "the argument " + strconv.Quote(string(label))}
	}

	// After NAME= as a shell has it, and in a link, a bare word is the value itself.
	isLink := string(name) == linkParameter
	operator := lastBytes(text[:start], runBack(lastBytes(text[:start], 4), escapes|punctuation|syntax))
	isLiteral := quotes > 0 || bytes.HasPrefix(operator, []byte("=")) && (isLink || !slices.ContainsFunc(name, isLower))
	sighted := func(n int) sighting {
		at := inProse
		if isLink {
			at = inQuery
		}
		return sighting{start, start + n, "a value after " + strconv.Quote(string(label)), s.mayBeID(label, head[:n], at) && isAmong(name, string(label), linkParameter)}
	}
	if level >= credential && !isLink && (isLiteral || !bytes.ContainsAny(operator, ":=")) { // minified code has no space there
		if n := generatedLength(head, quote); n > 0 {
			return sighted(n)
		}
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
	for _, n := range slices.Compact(append(lengths, short, long)) {
		at := inProse
		if isLiteral && level >= credential {
			at = inLiteral
		}
		if !MachineMade(head[:n]) && (at != inLiteral || !mayBeMachineMade(head[:n], sureOdds)) {
			continue
		}
		isCall := quotes == 0 && n < len(head) && (head[n] == '(' || head[n] == '[')
		isName := isCall || (!isLiteral || bytes.IndexByte(head[:n], '.') > 0) && isIdentifier(head[:n])
		trailsOff := n < 16 && bytes.HasPrefix(head[n:], []byte("...")) // as an example does
		if isName || trailsOff || !s.isNamedSecret(name, head[:n], at) {
			continue
		}
		if n >= longestHead-2 {
			head = text[start:]
			n = max(n, TokenLength(head))
		}
		return sighted(n)
	}
	return sighting{}
}

// quoteLength returns the length of the opening quote that text starts with, which may be
// escaped, or that of Python's bytes.
func quoteLength(text []byte) int {
	opening := firstBytes(text, 8)
	if len(opening) > 1 && opening[0] == 'b' && (opening[1] == '"' || opening[1] == '\'') {
		return 2
	}
	return len(opening) - len(bytes.TrimLeft(opening, "\\\"'`"))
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
	return sighting{start, start + len(value), "the element <" + string(name) + ">", s.mayBeID(name, value, inField)}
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
