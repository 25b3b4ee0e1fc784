package provider

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// An Event is one event of a streamed body.
type Event struct {
	// Raw is the event as sent, with the separator that ends it.
	Raw []byte
	// Name is the event's type, where the framing has one.
	Name string
	// Data is the payload. It is nil for a comment or an unfinished frame.
	Data []byte

	framing    framing
	start, end int // where the payload stands in Raw
}

type framing int

const (
	inline  framing = iota // a line of NDJSON, or an element of a JSON array
	sse                    // server-sent events
	frame                  // an AWS event-stream frame
	wrapped                // such a frame, whose payload carries the data in base64
)

func (e Event) isFrame() bool { return e.framing == frame || e.framing == wrapped }

// Events splits a streamed body into events, whose Raw fields add up to the
// body. It returns nil for a body that is no stream. Many servers do not label
// their streams, so the bytes count as well as the content type.
func Events(contentType string, body []byte) []Event {
	head := bytes.TrimLeft(body[:min(len(body), 256)], "\ufeff \r\n")
	opens := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	switch {
	case frameLength(body) > 0:
		return splitFrames(body)
	case opens("data:") || opens("event:") || opens(": ") || strings.Contains(contentType, "event-stream") && !opens("{"):
		return splitSSE(body)
	case opens("[") && bytes.Contains(head, []byte(`"candidates"`)):
		return splitArray(body)
	case opens("{") && isLines(contentType, body):
		return splitLines(body)
	}
	return nil
}

// WithData returns the event as it would have been sent with another payload.
func (e Event) WithData(data []byte) []byte {
	switch e.framing {
	case sse:
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\ndata: "))
		// Any other line that stood between the data lines now follows them.
		e.betweenData(func(line []byte) []byte {
			data = slices.Concat(data, []byte("\n"), bytes.TrimRight(line, "\r\n"))
			return line
		})
	case wrapped:
		data = base64.StdEncoding.AppendEncode(nil, data)
	}
	raw := slices.Concat(e.Raw[:e.start], data, e.Raw[e.end:])
	if e.isFrame() {
		fixChecksums(raw)
	}
	return raw
}

// Around returns the event with f applied to the text that is not its
// payload: comments, ids and the like, or the values of a binary frame's headers.
func (e Event) Around(f func([]byte) []byte) []byte {
	if e.isFrame() {
		return withHeaders(e.Raw, f)
	}
	before, middle, after := f(e.Raw[:e.start]), e.betweenData(f), f(e.Raw[e.end:])
	if bytes.Equal(before, e.Raw[:e.start]) && bytes.Equal(middle, e.Raw[e.start:e.end]) && bytes.Equal(after, e.Raw[e.end:]) {
		return e.Raw
	}
	return slices.Concat(before, middle, after)
}

// betweenData returns the part of Raw that holds the payload, with f applied to any other
// line that a server-sent event has between its data lines.
func (e Event) betweenData(f func([]byte) []byte) []byte {
	span := e.Raw[e.start:e.end]
	if e.framing != sse || len(span) == len(e.Data) { // as with one data line
		return span
	}
	var out []byte
	for line := range sseLines(span) {
		isFirst := out == nil // the span starts after that line's "data:"
		if name, value := sseField(line); !isFirst && (string(name) != "data" || value == nil) {
			line = f(line)
		}
		out = append(out, line...)
	}
	return out
}

// sseLines is like [bytes.Lines], but a lone CR ends a line too, as it does in server-sent events.
func sseLines(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(text) {
			for len(line) > 0 {
				end := bytes.IndexByte(line, '\r') + 1
				if end == 0 || string(line[end:]) == "\n" {
					end = len(line)
				}
				if !yield(line[:end:end]) {
					return
				}
				line = line[end:]
			}
		}
	}
}

// sseField splits a line of a server-sent event. With no colon, the value is nil.
func sseField(line []byte) (name, value []byte) {
	name, value, _ = bytes.Cut(bytes.TrimPrefix(line, []byte("\ufeff")), []byte(":"))
	return name, bytes.TrimPrefix(value, []byte(" "))
}

func splitSSE(body []byte) []Event {
	events := make([]Event, 0, bytes.Count(body, []byte("\n"))/2+1)
	event, from, at := Event{framing: sse}, 0, 0
	for line := range sseLines(body) {
		text := bytes.TrimRight(line, "\r\n")
		switch name, value := sseField(text); {
		case string(name) == "event":
			event.Name = string(value)
		case string(name) == "data" && value != nil:
			event.end = at - from + len(text)
			if event.Data == nil {
				event.start, event.Data = event.end-len(value), slices.Clip(value)
			} else {
				event.Data = append(append(event.Data, '\n'), value...)
			}
		}
		at += len(line)
		if len(text) == 0 || at == len(body) {
			event.Raw = body[from:at]
			events = append(events, event)
			event, from = Event{framing: sse}, at
		}
	}
	return events
}

func isLines(contentType string, body []byte) bool {
	first, rest, _ := bytes.Cut(body, []byte("\n"))
	return (bytes.HasPrefix(rest, []byte("{")) || strings.Contains(contentType, "ndjson")) && jsonval.Valid(first)
}

func splitLines(body []byte) (events []Event) {
	for line := range bytes.Lines(body) {
		data := bytes.TrimRight(line, "\r\n")
		events = append(events, Event{Raw: line, Data: data, end: len(data)})
	}
	return events
}

// splitArray splits the JSON array that Gemini streams when not asked for SSE.
func splitArray(body []byte) (events []Event) {
	open := bytes.IndexByte(body, '[')
	from := 0
	gjson.ParseBytes(body[open:]).ForEach(func(_, element gjson.Result) bool {
		start := open + element.Index
		end := start + len(element.Raw)
		if start < from || end > len(body) {
			return false
		}
		events = append(events, Event{Raw: body[from:end], Data: body[start:end], start: start - from, end: end - from})
		from = end
		return true
	})
	return append(events, Event{Raw: body[from:]})
}

// An AWS frame is its length, its headers' length, a checksum of those two, the
// headers, the payload and a checksum of all before it.
const (
	preludeSize  = 12
	checksumSize = 4
)

// frameLength returns the length that the frame at the start of body declares,
// or 0 if no frame starts there.
func frameLength(body []byte) int {
	if len(body) < preludeSize || body[0] != 0 || crc32.ChecksumIEEE(body[:8]) != binary.BigEndian.Uint32(body[8:]) {
		return 0
	}
	total, headers := binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])
	if uint64(total) < uint64(headers)+preludeSize+checksumSize {
		return 0
	}
	return int(total)
}

func splitFrames(body []byte) (events []Event) {
	for len(body) > 0 {
		n := frameLength(body)
		if n == 0 || n > len(body) || crc32.ChecksumIEEE(body[:n-checksumSize]) != binary.BigEndian.Uint32(body[n-checksumSize:]) {
			return append(events, Event{Raw: body})
		}
		e := Event{Raw: body[:n], framing: frame, start: preludeSize + int(binary.BigEndian.Uint32(body[4:])), end: n - checksumSize}
		e.Name, e.Data = frameType(body[preludeSize:e.start]), body[e.start:e.end]
		// Bedrock wraps a model's own event as {"bytes": "BASE64"}. That is edited where it stands,
		// so it must have no escapes.
		inner := gjson.GetBytes(e.Data, "bytes")
		if e.Name == "chunk" && inner.Index > 0 && len(inner.Raw) == len(inner.Str)+len(`""`) {
			if data, err := base64.StdEncoding.DecodeString(inner.Str); err == nil {
				e.framing, e.Data, e.start = wrapped, data, e.start+inner.Index+1
				e.end = e.start + len(inner.Str)
			}
		}
		events = append(events, e)
		body = body[n:]
	}
	return events
}

// fixChecksums sets the length and the checksums of a frame that has been edited.
func fixChecksums(raw []byte) {
	last := len(raw) - checksumSize
	binary.BigEndian.PutUint32(raw, uint32(len(raw)))
	binary.BigEndian.PutUint32(raw[8:], crc32.ChecksumIEEE(raw[:8]))
	binary.BigEndian.PutUint32(raw[last:], crc32.ChecksumIEEE(raw[:last]))
}

// withHeaders returns a frame with f applied to the values of its headers, which
// is where an error frame has its message. If any header is not a string, f gets
// the whole frame instead.
func withHeaders(raw []byte, f func([]byte) []byte) []byte {
	const stringType = 7
	end := preludeSize + int(binary.BigEndian.Uint32(raw[4:]))
	for at := preludeSize; at < end; {
		start := at + 1 + int(raw[at]) + 3 // past the name, the type and the length
		if start > end || raw[start-3] != stringType {
			return f(raw)
		}
		at = start + int(binary.BigEndian.Uint16(raw[start-2:]))
		if at > end {
			return f(raw)
		}
		if value := f(raw[start:at]); !bytes.Equal(value, raw[start:at]) {
			raw = slices.Concat(raw[:start], value, raw[at:])
			end, at = end-at+start+len(value), start+len(value)
			binary.BigEndian.PutUint16(raw[start-2:], uint16(len(value)))
			binary.BigEndian.PutUint32(raw[4:], uint32(end-preludeSize))
			fixChecksums(raw)
		}
	}
	return raw
}

// frameType returns the event or exception type among a frame's headers. Each is
// a string header: its name, the type byte 7, a 16-bit length and the value.
func frameType(headers []byte) string {
	for _, name := range []string{":event-type\x07", ":exception-type\x07"} {
		if _, rest, ok := bytes.Cut(headers, []byte(name)); ok && len(rest) >= 2 {
			return string(rest[2:min(len(rest), 2+int(binary.BigEndian.Uint16(rest)))])
		}
	}
	return ""
}
