package store

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// A general YAML library would take most of the time of a replay. So the usual replies are
// read here, and all else is left to the library.

// parsePlain reads a file of one exchange with a usual reply, or reports false. It leaves only
// the request to the library.
func parsePlain(file []byte) (doc cassetteFile, ok bool) {
	text, ok := divide(file)
	if !ok {
		return doc, false
	}
	res, body, ok := readPlainReply(text.reply)
	// The status shows that the library, too, takes those lines for the start of the reply.
	const mark = "a reply follows"
	if !ok || yaml.Load(slices.Concat(text.head, []byte(responseLine+"    status: "+mark+"\n")), &doc) != nil ||
		len(doc.Interactions) != 1 || doc.Interactions[0] == nil || doc.Interactions[0].Response.Status != mark {
		return doc, false
	}
	res.Body = string(body)
	doc.Interactions[0].Response = res
	return doc, true
}

// readPlainReply reads the reply of a [checkedFile], or reports false. Where it reads one,
// the YAML library reads the same. The body comes apart, so that it is copied only once.
func readPlainReply(text []byte) (res storedResponse, body []byte, ok bool) {
	r := plainReader{rest: text, failed: !isPlainText(text)}
	if r.skip("    chunks: ") {
		res.Chunks = string(r.line())
	}
	if r.skip("    header_case: ") {
		res.Spelling = string(r.line())
	}
	r.expect("    body: ")
	switch {
	case r.skip(binaryStart):
		body = r.binary()
	case r.skip("|"):
		body = r.block()
	default:
		body = r.line()
	}
	if r.skip("    headers: {") {
		res.Headers = r.headers()
	}
	r.expect("    status: ")
	res.Status = string(r.line())
	r.expect("    code: ")
	code := r.bare("\n")
	r.expect("\n    duration: ")
	duration := r.bare("\n")

	var codeErr, durationErr error
	res.Code, codeErr = strconv.Atoi(code)
	res.Duration, durationErr = time.ParseDuration(duration)
	// To YAML, a leading zero makes a number octal, and a bare 0 is no duration.
	return res, body, !r.failed && string(r.rest) == "\n" && codeErr == nil && code[0] != '0' && durationErr == nil && duration != "0"
}

// isPlainText reports whether YAML takes each character of text as it stands.
func isPlainText(text []byte) bool {
	for at := 0; at < len(text); {
		at += printableStart(text[at:])
		if at == len(text) {
			break
		}
		c, size := utf8.DecodeRune(text[at:])
		switch {
		case c >= ' ' && c <= '~', c == '\n', c == '\t':
		case c < 0xA0, c == 0x2028, c == 0x2029, c == 0xFEFF, c >= utf8.RuneError && c <= 0xFFFF:
			return false
		}
		at += size
	}
	return true
}

// printableStart returns the length of a start of text that has only printable ASCII and line
// ends. It looks at many bytes at a time, and so may stop a little short.
func printableStart(text []byte) int {
	odd := func(b []byte) uint64 { return unprintable(binary.LittleEndian.Uint64(b)) }
	rest := text
	for len(rest) >= 32 && odd(rest)|odd(rest[8:])|odd(rest[16:])|odd(rest[24:]) == 0 {
		rest = rest[32:]
	}
	for len(rest) >= 8 && odd(rest) == 0 {
		rest = rest[8:]
	}
	return len(text) - len(rest)
}

// unprintable returns 0 if each of eight bytes is a line's end or lies from ' ' to '~'.
func unprintable(eight uint64) uint64 {
	const each, tops = 0x0101010101010101, 0x8080808080808080
	// In ASCII, adding to a byte carries into its top bit, and no further.
	fromSpace, fromDelete := eight+(0x80-' ')*each, eight+each
	notLineEnd := (eight ^ '\n'*each) + 0x7f*each
	return (eight | fromDelete | notLineEnd&^fromSpace) & tops
}

// longestKey is a length up to which any text can be a key in YAML.
const longestKey = 128

// A plainReader reads YAML from the left. Once it has failed, what it returns means nothing.
type plainReader struct {
	rest   []byte
	failed bool
}

func (r *plainReader) skip(prefix string) (found bool) {
	r.rest, found = bytes.CutPrefix(r.rest, []byte(prefix))
	return found
}

func (r *plainReader) expect(prefix string) {
	r.failed = !r.skip(prefix) || r.failed
}

// line reads a scalar that ends its line.
func (r *plainReader) line() []byte {
	value := r.scalar("\n")
	r.expect("\n")
	return value
}

// scalar reads text in single quotes, or else bare text up to one of the characters in end.
// It returns a copy.
func (r *plainReader) scalar(end string) []byte {
	if !r.skip("'") {
		return []byte(r.bare(end))
	}
	whole := r.rest
	for isEscaped := true; isEscaped && !r.failed; isEscaped = r.skip("'") {
		part, rest, closed := bytes.Cut(r.rest, []byte("'"))
		r.rest, r.failed = rest, !closed || bytes.IndexByte(part, '\n') >= 0
	}
	if r.failed {
		return nil
	}
	return bytes.ReplaceAll(whole[:len(whole)-len(r.rest)-1], []byte("''"), []byte("'"))
}

// bare reads unquoted text that holds nothing with a meaning in YAML.
func (r *plainReader) bare(end string) string {
	n := max(bytes.IndexAny(r.rest, end), 0)
	value := string(r.rest[:n])
	r.rest = r.rest[n:]
	isOdd := func(c rune) bool { return !isAlnum(c) && !strings.ContainsRune(` :;=/._+-"'()*%@&<>`, c) }
	if value == "" || !isAlnum(rune(value[0])) || strings.ContainsFunc(value, isOdd) || strings.Contains(value+" ", ": ") ||
		strings.HasSuffix(value, " ") || strings.EqualFold(value, "null") {
		r.failed = true
	}
	return value
}

// block reads a literal block, from after its bar.
func (r *plainReader) block() []byte {
	keeps := r.skip("+")
	strips := !keeps && r.skip("-")
	r.expect("\n")
	first, isIndented := bytes.CutPrefix(r.rest, []byte(blockIndent))
	if !isIndented || len(first) > 0 && (first[0] == ' ' || first[0] == '\t') { // its first line sets the indentation
		r.failed = true
	}
	body := make([]byte, 0, len(r.rest))
	for line := range bytes.Lines(r.rest) {
		content, isIndented := bytes.CutPrefix(line, []byte(blockIndent))
		if isBlank := string(content) == "\n"; isBlank == isIndented {
			break
		}
		body, r.rest = append(body, content...), r.rest[len(line):]
	}
	end := len(bytes.TrimRight(body, "\n"))
	switch {
	case keeps:
		return body
	case strips:
		return body[:end]
	}
	return body[:min(end+1, len(body))]
}

// binary reads lines of base64, each of which stands for whole bytes.
func (r *plainReader) binary() []byte {
	body := make([]byte, 0, base64.StdEncoding.DecodedLen(len(r.rest)))
	for !r.failed && r.skip(blockIndent) {
		line, rest, _ := bytes.Cut(r.rest, []byte("\n"))
		followsPadding := len(body)%3 != 0
		var err error
		body, err = base64.StdEncoding.AppendDecode(body, line)
		r.rest, r.failed = rest, err != nil || followsPadding
	}
	return body
}

// headers reads a mapping of lists in flow style, from after its brace to the end of its line.
func (r *plainReader) headers() http.Header {
	header := http.Header{}
	for more := true; more && !r.failed; more = r.skip(", ") {
		name := r.bare(":")
		r.failed = r.failed || header[name] != nil || len(name) > longestKey
		r.expect(": [")
		for more := true; more && !r.failed; more = r.skip(", ") {
			header[name] = append(header[name], string(r.scalar(",]")))
		}
		r.expect("]")
	}
	r.expect("}\n")
	return header
}
