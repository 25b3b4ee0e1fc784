package store

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A general YAML library would take most of the time of a recording and of a replay. So the
// usual bodies are written here, and the usual replies read. All else is left to the library.

// blockIndent starts each line of a body that has several.
const blockIndent = "      "

// dumpInteraction writes an item of a cassette's list. It differs from the library only in
// leaving emoji as they are, where that would escape the whole body.
func dumpInteraction(in interaction) ([]byte, error) {
	written := map[string][]byte{} // the bodies, by what stands for them meanwhile
	for marker, body := range map[string]*string{"@request": &in.Request.Body, "@response": &in.Response.Body} {
		if text, isPlain := writePlainBody(*body); isPlain {
			written[marker], *body = text, marker
		}
	}
	text, err := dump([]interaction{in})
	if err != nil {
		return nil, err
	}
	const key = "\n    body: " // no line within a value is indented so little
	for marker, body := range written {
		before, after, _ := bytes.Cut(text, []byte(key+"'"+marker+"'\n"))
		text = slices.Concat(before, []byte(key), body, after)
	}
	return text, nil
}

// writePlainBody writes a line of JSON in quotes, or several lines as a block. It reports
// false for a body that needs more care.
func writePlainBody(body string) (text []byte, ok bool) {
	if body == "" || body[0] <= ' ' || !isPlainText(body) || strings.HasSuffix(body, " ") || strings.Contains(body, " \n") {
		return nil, false
	}
	if !strings.Contains(body, "\n") {
		isQuoted := (body[0] == '{' || body[0] == '[') && !strings.Contains(body, "\t")
		return []byte("'" + strings.ReplaceAll(body, "'", "''") + "'\n"), isQuoted
	}
	text = make([]byte, 0, len(body)+len(blockIndent)*strings.Count(body, "\n")+16)
	switch {
	case strings.HasSuffix(body, "\n\n"):
		text = append(text, "|+\n"...)
	case strings.HasSuffix(body, "\n"):
		text = append(text, "|\n"...)
	default:
		text = append(text, "|-\n"...)
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(body, "\n"), "\n") {
		if line != "" {
			text = append(append(text, blockIndent...), line...)
		}
		text = append(text, '\n')
	}
	return text, true
}

// readPlainReply reads the reply of a [checkedFile], or reports false. Where it reads one,
// the YAML library reads the same.
func readPlainReply(text string) (res storedResponse, ok bool) {
	r := plainReader{rest: text, failed: !isPlainText(text)}
	if r.skip("    chunks: ") {
		res.Chunks = r.line()
	}
	if r.skip("    header_case: ") {
		res.Spelling = r.line()
	}
	r.expect("    body: ")
	if r.skip("|") {
		res.Body = r.block()
	} else {
		res.Body = r.line()
	}
	if r.skip("    headers: {") {
		res.Headers = r.headers()
	}
	r.expect("    status: ")
	res.Status = r.line()
	r.expect("    code: ")
	code := r.bare("\n")
	r.expect("\n    duration: ")
	duration := r.bare("\n")

	var codeErr, durationErr error
	res.Code, codeErr = strconv.Atoi(code)
	res.Duration, durationErr = time.ParseDuration(duration)
	// To YAML, a leading zero makes a number octal, and a bare 0 is no duration.
	return res, !r.failed && r.rest == "\n" && codeErr == nil && code[0] != '0' && durationErr == nil && duration != "0"
}

// isPlainText reports whether YAML takes each character of text as it stands.
func isPlainText(text string) bool {
	for _, c := range text {
		switch {
		case c >= ' ' && c <= '~', c == '\n', c == '\t':
		case c < 0xA0, c == 0x2028, c == 0x2029, c == 0xFEFF, c >= utf8.RuneError && c <= 0xFFFF:
			return false
		}
	}
	return true
}

// A plainReader reads YAML from the left. Once it has failed, what it returns means nothing.
type plainReader struct {
	rest   string
	failed bool
}

func (r *plainReader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *plainReader) expect(prefix string) {
	r.failed = !r.skip(prefix) || r.failed
}

// line reads a scalar that ends its line.
func (r *plainReader) line() string {
	value := r.scalar("\n")
	r.expect("\n")
	return value
}

// scalar reads text in single quotes, or else bare text up to one of the characters in end.
func (r *plainReader) scalar(end string) string {
	if !r.skip("'") {
		return r.bare(end)
	}
	whole := r.rest
	for isEscaped := true; isEscaped && !r.failed; isEscaped = r.skip("'") {
		part, rest, closed := strings.Cut(r.rest, "'")
		r.rest, r.failed = rest, !closed || strings.Contains(part, "\n")
	}
	if r.failed {
		return ""
	}
	return strings.ReplaceAll(whole[:len(whole)-len(r.rest)-1], "''", "'")
}

// bare reads unquoted text that holds nothing with a meaning in YAML.
func (r *plainReader) bare(end string) string {
	n := max(strings.IndexAny(r.rest, end), 0)
	value := r.rest[:n]
	r.rest = r.rest[n:]
	isOdd := func(c rune) bool { return !isAlnum(c) && !strings.ContainsRune(` :;=/._+-"'()*%@&<>`, c) }
	if value == "" || !isAlnum(rune(value[0])) || strings.ContainsFunc(value, isOdd) || strings.Contains(value+" ", ": ") ||
		strings.HasSuffix(value, " ") || strings.EqualFold(value, "null") {
		r.failed = true
	}
	return value
}

// block reads a literal block, from after its bar.
func (r *plainReader) block() string {
	keeps := r.skip("+")
	strips := !keeps && r.skip("-")
	r.expect("\n")
	if !strings.HasPrefix(r.rest, blockIndent) || strings.IndexAny(r.rest[len(blockIndent):], " \t") == 0 { // its first line sets the indentation
		r.failed = true
	}
	var b strings.Builder
	b.Grow(len(r.rest))
	for line := range strings.Lines(r.rest) {
		content, isIndented := strings.CutPrefix(line, blockIndent)
		if !isIndented && line != "\n" || isIndented && content == "\n" {
			break
		}
		b.WriteString(content)
		r.rest = r.rest[len(line):]
	}
	body := b.String()
	end := len(strings.TrimRight(body, "\n"))
	switch {
	case keeps:
		return body
	case strips:
		return body[:end]
	}
	return body[:min(end+1, len(body))]
}

// headers reads a mapping of lists in flow style, from after its brace to the end of its line.
func (r *plainReader) headers() http.Header {
	header := http.Header{}
	for more := true; more && !r.failed; more = r.skip(", ") {
		name := r.bare(":")
		r.failed = r.failed || header[name] != nil || len(name) > 128 // YAML limits the length of a key
		r.expect(": [")
		for more := true; more && !r.failed; more = r.skip(", ") {
			header[name] = append(header[name], r.scalar(",]"))
		}
		r.expect("]")
	}
	r.expect("}\n")
	return header
}
