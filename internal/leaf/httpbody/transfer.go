package httpbody

import (
	"bytes"
	"encoding/hex"
	"maps"
	"regexp"
	"strings"
	"sync"
)

const transferEncoding = "Content-Transfer-Encoding"

// Readings returns the forms in which to search a part. The last is the part itself. Before it
// comes one without the line breaks and escapes that its Content-Transfer-Encoding, if any, has
// put in. Each has a header that fits it.
func (p Part) Readings() []Part {
	joined := p
	switch strings.ToLower(p.Header.Get(transferEncoding)) {
	case "quoted-printable":
		joined.Header, joined.Body = maps.Clone(p.Header), unquotePrintable(p.Body)
		joined.Header.Set(transferEncoding, "binary")
	case "base64":
		joined.Body = bytes.Join(bytes.Fields(p.Body), nil)
	default:
		return []Part{p}
	}
	return []Part{joined, p}
}

// printableEscape matches a byte in hex, or the break in a long line.
var printableEscape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`=(?:[[:xdigit:]]{2}|[ \t]*\r?\n)`)
})

// unquotePrintable decodes quoted-printable text. Package quotedprintable stops at the first
// flaw, such as a control character, and would leave a secret after it unread.
func unquotePrintable(text []byte) []byte {
	return printableEscape().ReplaceAllFunc(text, func(escape []byte) []byte {
		decoded, _ := hex.AppendDecode(nil, bytes.TrimSpace(escape[1:])) // a line break has no digits
		return decoded
	})
}
