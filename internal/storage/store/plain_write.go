package store

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
)

// A general YAML library would take much of the time of a recording. So the usual exchanges
// are written here, and all else is left to the library.

// blockIndent starts each line of a body that has several.
const blockIndent = "      "

// dumpInteraction writes an item of a cassette's list. Unlike the library, it leaves emoji
// as they are, where that would escape the whole body.
func dumpInteraction(in interaction) ([]byte, error) {
	written := map[string][]byte{} // the bodies, by what stands for them meanwhile
	for marker, body := range map[string]*string{"@request": &in.Request.Body, "@response": &in.Response.Body} {
		if text, isPlain := writePlainBody(*body); isPlain {
			written[marker], *body = text, marker
		}
	}
	text, err := dumpShort(in)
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
	if body == "" || body[0] <= ' ' || !isPlainText([]byte(body)) || strings.HasSuffix(body, " ") || strings.Contains(body, " \n") {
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
