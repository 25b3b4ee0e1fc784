package scrub

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/protobuf"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/rewrite"
	"github.com/retake/retake/internal/storage/transcript"
)

// Readable returns a live message in the form that is scrubbed, stored and compared. A gRPC
// message becomes JSON: a client's in canonical order, and a server's as it came, since that
// is sent again.
func (s *Scrubber) Readable(format transcript.Format, m transcript.Message) transcript.Message {
	if format.Protocol != transcript.GRPC || m.Kind != transcript.Binary {
		return m
	}
	var text []byte
	var isMessage bool
	if m.From == transcript.Client {
		text, isMessage = protobuf.Canonical(m.Data, s.countKnown)
	} else {
		text, isMessage = protobuf.ToJSON(m.Data)
	}
	if isMessage {
		m.Kind, m.Data = transcript.Protobuf, text
	}
	return m
}

func (k *knowledge) countKnown(data []byte) int {
	plain, encoded := k.findKnown(data)
	return len(plain) + len(encoded)
}

// Message returns one message of a two-way session without its secrets.
func (s *Scrubber) Message(format transcript.Format, m transcript.Message) transcript.Message {
	messages := []transcript.Message{m}
	untilStable(m.Data, func([]byte) []byte {
		s.messages(format, messages)
		return messages[0].Data
	})
	return messages[0]
}

// Messages makes one pass over several messages, between which a secret may be split.
func (s *Scrubber) Messages(format transcript.Format, messages []transcript.Message) []transcript.Message {
	clean := slices.Clone(messages)
	s.messages(format, clean)
	return clean
}

// transcript makes one pass over the messages of a two-way session. It reports false if the
// body is not a transcript.
func (s *Scrubber) transcript(contentType string, body []byte) ([]byte, bool) {
	format, ok := transcript.FormatOf(contentType)
	if !ok {
		return nil, false
	}
	messages, err := transcript.Parse(body)
	if err != nil {
		return nil, false // a damaged one is scrubbed as text
	}
	if s.messages(format, messages) {
		return transcript.Marshal(messages), true
	}
	return body, true
}

// messages scrubs messages in place, and reports whether any has changed.
func (s *Scrubber) messages(format transcript.Format, messages []transcript.Message) (changed bool) {
	for i := range messages {
		switch m := &messages[i]; {
		case m.Kind == transcript.Protobuf:
			s.learnEntries(gjson.ParseBytes(m.Data), 0)
			if m.From == transcript.Client {
				clean := rewrite.Text(bytesFields{s}, m.Data)
				changed = changed || !bytes.Equal(clean, m.Data)
				m.Data = clean
			}
		case !m.HasData():
			changed = s.envelope(m) || changed
		}
	}
	for _, thread := range transcript.Threads(messages) {
		switch first := messages[thread[0]]; {
		case !first.IsText():
			changed = s.binaryMessages(messages, thread) || changed
		case first.From == transcript.Client && !format.WithModel:
			changed = rewrite.Messages(rules{s.ForService()}, messages, thread) || changed
		default:
			changed = rewrite.Messages(rules{s}, messages, thread) || changed
		}
	}
	for i := range messages {
		changed = s.wireBytes(format, &messages[i]) || changed
	}
	return changed
}

// envelope scrubs the headers, trailers and reason of a message that has no data.
func (s *Scrubber) envelope(m *transcript.Message) (changed bool) {
	reason, header := s.Bytes(m.Data), http.Header{}
	for name, values := range m.Header {
		for _, value := range values {
			clean := s.metadata(name, value)
			header[name] = append(header[name], clean)
			changed = changed || clean != value
		}
	}
	changed = changed || !bytes.Equal(reason, m.Data)
	m.Data, m.Header = reason, header
	return changed
}

// metadata is like [Scrubber.Header] for gRPC's. A binary value keeps its length, since it may
// be protobuf, as an error's details are.
func (s *Scrubber) metadata(name, value string) string {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	if err != nil || !strings.HasSuffix(strings.ToLower(name), "-bin") || s.IsCredentialHeader(name, value) {
		return s.Header(name, value)
	}
	s.Bytes(data) // which learns the secrets that only their shape gives away
	if clean := s.binary(data); !bytes.Equal(clean, data) {
		return base64.RawStdEncoding.EncodeToString(clean)
	}
	return value
}

// binaryMessages scrubs each message, since it may be compressed, and then all as one body,
// since a secret may span two.
func (s *Scrubber) binaryMessages(messages []transcript.Message, indexes []int) (changed bool) {
	var whole []byte
	for _, i := range indexes {
		clean := s.binary(messages[i].Data)
		changed = changed || !bytes.Equal(clean, messages[i].Data)
		messages[i].Data = clean
		whole = append(whole, clean...)
	}
	clean := s.binary(whole)
	if bytes.Equal(clean, whole) {
		return changed
	}
	last := len(indexes) - 1
	for _, i := range indexes[:last] {
		n := min(len(messages[i].Data), len(clean))
		messages[i].Data, clean = clean[:n:n], clean[n:]
	}
	messages[indexes[last]].Data = clean // what was compressed again may have grown
	return true
}

// learnEntries learns the secrets that a protobuf map names, as in {"1": "api_key", "2": "…"}.
// Fields themselves have no names on the wire.
func (s *Scrubber) learnEntries(v gjson.Result, depth int) {
	const deepest = 64
	if name, value := v.Get("1"), v.Get("2"); v.IsObject() && value.Type == gjson.String && IsCredentialName(name.Str) {
		s.Bytes(jsonval.Compact(map[string]string{name.Str: value.Str}))
	}
	v.ForEach(func(_, member gjson.Result) bool {
		if member.Type == gjson.JSON && depth < deepest {
			s.learnEntries(member, depth+1)
		}
		return true
	})
}

// bytesFields is [rewrite.Rules] for the binary fields of a client's protobuf message. That is
// only ever compared, so a secret there need not keep its length. If it did, a run whose key has
// another length would miss.
type bytesFields struct{ scrubber *Scrubber }

func (bytesFields) Text([]byte) []splice.Edit { return nil }

func (b bytesFields) Literal(l *rewrite.Literal) ([]byte, bool) {
	if string(l.Name()) != "base64" {
		return l.Text, true
	}
	data, err := base64.StdEncoding.AppendDecode(nil, l.Text)
	found, _ := b.scrubber.findKnown(data)
	if err != nil || len(found) == 0 {
		return l.Text, true
	}
	clean := b.scrubber.binary(data) // first, since an edit would hide what is compressed
	if len(clean) == len(data) {
		for i, e := range found {
			found[i].With = Bare(e.With)
		}
		clean = splice.Apply(clean, disjoint(found))
	}
	return base64.StdEncoding.AppendEncode(nil, clean), true
}

// wireBytes scrubs a protobuf message as it would be sent. That finds a known secret in
// bytes that were taken for an inner message, and so were split into fields.
func (s *Scrubber) wireBytes(format transcript.Format, m *transcript.Message) (changed bool) {
	if m.Kind != transcript.Protobuf {
		return false
	}
	wire, err := protobuf.FromJSON(m.Data)
	clean := s.binary(wire)
	if err != nil || bytes.Equal(clean, wire) {
		return false
	}
	m.Kind, m.Data = transcript.Binary, clean
	*m = s.Readable(format, *m)
	return true
}
