package store

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retake/retake/internal/storage/exchange"
)

// A general YAML library would take much of the time of a recording. So the usual exchanges
// are written here, and all else is left to the library.

// blockIndent starts each line of a body that has several.
const blockIndent = "      "

// dumpInteraction writes an item of a cassette's list. The bodies come apart, so that a
// large one is copied only once. Unlike the library, it leaves emoji as they are, where that
// would escape the whole body.
func dumpInteraction(in interaction, request, response []byte) ([]byte, error) {
	type body struct {
		content []byte
		field   *string
		marker  string // stands for it meanwhile
		write   bodyWriter
	}
	bodies := []body{
		{request, &in.Request.Body, "@request", writerFor(request)},
		{response, &in.Response.Body, "@response", writerFor(response)},
	}
	room := 0
	for _, b := range bodies {
		if b.write == nil {
			*b.field = string(b.content)
		} else {
			*b.field = b.marker
			room += writtenSize(b.content)
		}
	}
	rest, err := dumpShort(in)
	if err != nil {
		return nil, err
	}
	const key = "\n    body: " // no line within a value is indented so little
	text := make([]byte, 0, len(rest)+room)
	for _, b := range bodies {
		if b.write != nil {
			before, after, _ := bytes.Cut(rest, []byte(key+"'"+b.marker+"'\n"))
			text, rest = b.write(append(append(text, before...), key...), b.content), after
		}
	}
	return append(text, rest...), nil
}

// A bodyWriter appends a body as a YAML scalar, up to the end of its last line.
type bodyWriter func(text, body []byte) []byte

// writerFor returns nil for a body that needs the library's care.
func writerFor(body []byte) bodyWriter {
	holds := func(part string) bool { return bytes.Contains(body, []byte(part)) }
	switch {
	case len(body) > bytesPerLine && !utf8.Valid(body):
		return appendBinary
	case len(body) == 0 || body[0] <= ' ' || !isPlainText(body) || body[len(body)-1] == ' ':
		return nil
	case !holds("\n") && (body[0] == '{' || body[0] == '[') && !holds("\t"):
		return appendQuoted
	case holds("\n") && !holds(" \n"):
		return appendBlock
	}
	return nil
}

// writtenSize returns room enough for what a [bodyWriter] appends.
func writtenSize(body []byte) int {
	const frame = 32
	if !utf8.Valid(body) {
		return frame + (len(body)/bytesPerLine+1)*(len(blockIndent)+base64.StdEncoding.EncodedLen(bytesPerLine)+1)
	}
	return frame + len(body) + len(blockIndent)*bytes.Count(body, []byte("\n")) + bytes.Count(body, []byte("'"))
}

func appendQuoted(text, body []byte) []byte {
	for part := range bytes.SplitSeq(body, []byte("'")) {
		text = append(append(append(text, '\''), part...), '\'') // the quotes of two parts make an escaped one
	}
	return append(text, '\n')
}

func appendBlock(text, body []byte) []byte {
	switch {
	case bytes.HasSuffix(body, []byte("\n\n")):
		text = append(text, "|+\n"...)
	case bytes.HasSuffix(body, []byte("\n")):
		text = append(text, "|\n"...)
	default:
		text = append(text, "|-\n"...)
	}
	for line := range bytes.SplitSeq(bytes.TrimSuffix(body, []byte("\n")), []byte("\n")) {
		if len(line) > 0 {
			text = append(append(text, blockIndent...), line...)
		}
		text = append(text, '\n')
	}
	return text
}

// binaryStart opens a body that is not UTF-8. Each of its lines holds bytesPerLine in base64.
const binaryStart, bytesPerLine = "!!binary |\n", 57

func appendBinary(text, body []byte) []byte {
	text = append(text, binaryStart...)
	for line := range slices.Chunk(body, bytesPerLine) {
		text = append(base64.StdEncoding.AppendEncode(append(text, blockIndent...), line), '\n')
	}
	return text
}

// dumpShort writes an item whose plain bodies have been taken out.
func dumpShort(in interaction) ([]byte, error) {
	req, res := in.Request, in.Response
	isUsual := !in.At.IsZero() && in.Run.Started.IsZero() && req.Form == nil && res.End == exchange.Complete && res.Error == "" && !res.Encoded
	w := plainWriter{failed: !isUsual}
	w.text = append(w.text, "- recorded_at: "+in.At.Format(time.RFC3339Nano)+"\n"...)
	if len(in.Run.Folders) > 0 {
		w.text = append(w.text, "  run: {folders: "...)
		writeMapping(&w, in.Run.Folders, w.inFlow)
		w.text = append(w.text, "}\n"...)
	}
	w.text = append(w.text, "  request:\n"...)
	w.field("method", req.Method)
	w.field("url", req.URL)
	w.headers(req.Headers)
	if len(req.Flags) > 0 {
		w.text = append(w.text, "    retake: "...)
		w.list(req.Flags)
		w.text = append(w.text, '\n')
	}
	w.fieldIfSet("caller", req.Caller)
	w.fieldIfSet("lane", req.Lane)
	w.fieldIfSet("body", req.Body)
	w.text = append(w.text, responseLine[1:]...)
	w.fieldIfSet("chunks", res.Chunks)
	w.fieldIfSet("header_case", res.Spelling)
	w.field("body", res.Body)
	w.headers(res.Headers)
	w.field("status", res.Status)
	w.text = append(w.text, "    code: "+strconv.Itoa(res.Code)+"\n    duration: "+res.Duration.String()+"\n"...)
	if w.failed {
		return dump([]interaction{in})
	}
	return w.text, nil
}

// A plainWriter writes YAML whose scalars fit on a line. Once it has failed, its text means nothing.
type plainWriter struct {
	text   []byte
	failed bool
}

func (w *plainWriter) field(name, value string) {
	w.text = append(w.text, "    "+name+": "...)
	w.scalar(value, "")
	w.text = append(w.text, '\n')
}

func (w *plainWriter) fieldIfSet(name, value string) {
	if value != "" {
		w.field(name, value)
	}
}

func (w *plainWriter) headers(header http.Header) {
	if len(header) > 0 {
		w.text = append(w.text, "    headers: "...)
		writeMapping(w, header, w.list)
		w.text = append(w.text, '\n')
	}
}

func writeMapping[V any](w *plainWriter, mapping map[string]V, writeValue func(V)) {
	w.text = append(w.text, '{')
	for i, name := range slices.Sorted(maps.Keys(mapping)) {
		if i > 0 {
			w.text = append(w.text, ", "...)
		}
		w.failed = w.failed || len(name) > longestKey
		w.inFlow(name)
		w.text = append(w.text, ": "...)
		writeValue(mapping[name])
	}
	w.text = append(w.text, '}')
}

func (w *plainWriter) list(values []string) {
	w.text = append(w.text, '[')
	for i, value := range values {
		if i > 0 {
			w.text = append(w.text, ", "...)
		}
		w.inFlow(value)
	}
	w.text = append(w.text, ']')
}

// inFlow writes a scalar that stands within brackets or braces.
func (w *plainWriter) inFlow(value string) { w.scalar(value, ",:?[]{}") }

// scalar writes text bare if it is sure to be read as text and has none of marks, and else in quotes.
func (w *plainWriter) scalar(value, marks string) {
	w.failed = w.failed || !isPlainText([]byte(value)) || strings.ContainsAny(value, "\n\t")
	if isBareText(value) && !strings.ContainsAny(value, marks) {
		w.text = append(w.text, value...)
	} else {
		w.text = append(w.text, "'"+strings.ReplaceAll(value, "'", "''")+"'"...)
	}
}

// isBareText reports whether YAML would not take value for a number, a time, a switch or a structure.
func isBareText(value string) bool {
	const switches = " y n yes no on off true false null "
	switch {
	case value == "" || strings.HasSuffix(value, " ") || strings.Contains(value+" ", ": ") || strings.Contains(value, " #"):
		return false
	case value[0] >= '0' && value[0] <= '9':
		return strings.Contains(value, " ") && !strings.Contains(value, "-") // such as "200 OK"
	}
	return value[0] == '/' || isAlnum(rune(value[0])) && !strings.Contains(switches, " "+strings.ToLower(value)+" ")
}
