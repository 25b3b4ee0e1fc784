package transcript

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/protobuf"
)

// timePrefix starts each line that retake writes.
const timePrefix = `{"ms":`

// Append adds a message's line to a transcript. Its data is read back byte for byte.
func Append(out []byte, m Message) []byte {
	out = strconv.AppendInt(append(out, timePrefix...), m.After.Milliseconds(), 10)
	member := func(name string, value []byte) {
		out = append(append(append(append(out, `,"`...), name...), `":`...), value...)
	}
	member("from", []byte(`"`+m.From+`"`))
	switch m.Kind {
	case Text, Binary:
		name, value := encodeData(m)
		// base64 implies a binary frame, and the other members a text frame. Only an exception is written.
		if isBinary := m.Kind == Binary; isBinary != (name == "base64") {
			member("binary", strconv.AppendBool(nil, isBinary))
		}
		member(name, value)
	case Protobuf:
		member("protobuf", m.Data)
	case Headers:
		member("headers", jsonval.Compact(m.Header))
	case End:
		member("end", []byte("true"))
	case Close:
		member("close", []byte(strconv.Itoa(m.Code)))
		if len(m.Data) > 0 {
			member("reason", jsonval.Compact(string(m.Data)))
		}
		if len(m.Header) > 0 {
			member("trailers", jsonval.Compact(m.Header))
		}
	case Drop:
		member("drop", []byte("true"))
	case Refusal:
		member("refusal", jsonval.Compact(string(m.Data)))
	}
	return append(out, "}\n"...)
}

// encodeData returns the member that holds a text or binary message in its most readable form.
func encodeData(m Message) (name string, value []byte) {
	const deepest = 200
	isOneLine := len(bytes.TrimSpace(m.Data)) == len(m.Data) && !bytes.ContainsAny(m.Data, "\r\n")
	switch {
	case !m.IsText() || !utf8.Valid(m.Data):
		return "base64", []byte(`"` + base64.StdEncoding.EncodeToString(m.Data) + `"`)
	case isOneLine && jsonval.IsDocument(m.Data) && jsonval.Valid(m.Data) && !jsonval.DeeperThan(m.Data, deepest):
		return "json", m.Data
	}
	return "text", jsonval.Compact(string(m.Data))
}

// Marshal returns the transcript of some messages.
func Marshal(messages []Message) (out []byte) {
	for _, m := range messages {
		out = Append(out, m)
	}
	return out
}

// A line is the stored form of a [Message].
type line struct {
	MS       int64          `json:"ms"`
	From     Side           `json:"from"`
	Binary   *bool          `json:"binary"`
	JSON     jsontext.Value `json:"json"`
	Text     *string        `json:"text"`
	Base64   *[]byte        `json:"base64"`
	Protobuf jsontext.Value `json:"protobuf"`
	Headers  http.Header    `json:"headers"`
	End      bool           `json:"end"`
	Close    *int           `json:"close"`
	Reason   string         `json:"reason"`
	Trailers http.Header    `json:"trailers"`
	Drop     bool           `json:"drop"`
	Refusal  *string        `json:"refusal"`
}

var lineOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.RejectUnknownMembers(true))

// ParseLine is the inverse of [Append].
func ParseLine(text []byte) (Message, error) {
	var l line
	if err := json.Unmarshal(text, &l, lineOptions); err != nil {
		return Message{}, err
	}
	m := Message{From: l.From, After: time.Duration(l.MS) * time.Millisecond}
	if l.Binary == nil && l.Base64 != nil || l.Binary != nil && *l.Binary {
		m.Kind = Binary
	}
	switch {
	case l.From != Client && l.From != Server:
		return m, errors.New(`"from" is not "client" or "server"`)
	case l.MS < 0 || l.MS > math.MaxInt32:
		return m, errors.New(`"ms" is no time since the session began`)
	case l.JSON != nil:
		m.Data = l.JSON
	case l.Text != nil:
		m.Data = []byte(*l.Text)
	case l.Base64 != nil:
		m.Data = *l.Base64
	case l.Protobuf != nil:
		m.Kind, m.Data = Protobuf, l.Protobuf
	case l.Headers != nil:
		m.Kind, m.Header = Headers, l.Headers
	case l.End:
		m.Kind = End
	case l.Close != nil:
		m.Kind, m.Code, m.Data, m.Header = Close, *l.Close, []byte(l.Reason), l.Trailers
	case l.Drop:
		m.Kind = Drop
	case l.Refusal != nil:
		m.Kind, m.Data = Refusal, []byte(*l.Refusal)
	default:
		return m, errors.New("it has no content")
	}
	return m, nil
}

// Parse reads a transcript. Its error names the line. A message's data may be a part of body.
func Parse(body []byte) ([]Message, error) {
	messages := make([]Message, 0, bytes.Count(body, []byte("\n"+timePrefix))+1)
	number := 0
	for text := range bytes.Lines(body) {
		number++
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		m, err := ParseLine(text)
		if err != nil {
			return nil, fmt.Errorf("line %d of its messages: %w", number, err)
		}
		// JSON stands in its line as it is. Pointing there keeps a long session from being held twice.
		start := len(text) - len("}\n") - len(m.Data)
		if start >= 0 && len(m.Data) > 0 && bytes.HasPrefix(text[start:], m.Data) {
			m.Data = slices.Clip(text[start : start+len(m.Data)])
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// Check is like [Parse], and also demands that each message could be sent.
func Check(body []byte) ([]Message, error) {
	messages, err := Parse(body)
	for i, m := range messages {
		if m.Kind != Protobuf {
			continue
		}
		if _, wrong := protobuf.FromJSON(m.Data); wrong != nil {
			err = cmp.Or(err, fmt.Errorf("its message %d is no protobuf: %w", i+1, wrong))
		}
	}
	return messages, err
}

// Untimed returns a transcript's lines without their times, for telling whether two
// sessions were the same.
func Untimed(body []byte) []byte {
	out := make([]byte, 0, len(body))
	for text := range bytes.Lines(body) {
		out = append(out, withoutTime(text)...)
	}
	return out
}

// ClientLines is like [Untimed] for only the client's messages with data.
func ClientLines(body []byte) (out []byte) {
	for text := range bytes.Lines(body) {
		rest, isClients := bytes.CutPrefix(withoutTime(text), []byte(`,"from":"client",`))
		isEnding := bytes.HasPrefix(rest, []byte(`"end"`)) || bytes.HasPrefix(rest, []byte(`"close"`)) || bytes.HasPrefix(rest, []byte(`"drop"`))
		if isClients && !isEnding {
			out = append(out, rest...)
		}
	}
	return out
}

func withoutTime(text []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(text, []byte(timePrefix)), "0123456789")
}
