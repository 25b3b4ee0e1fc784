package scrub_test

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/protobuf"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

func TestProtobufLosesItsSecretsAndStaysValid(t *testing.T) {
	const key, details = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV", "Grpc-Status-Details-Bin"
	field := func(content string) []byte { return protowire.AppendString([]byte{0x12}, content) }
	format := transcript.Format{Protocol: transcript.GRPC}
	var messages []transcript.Message
	for _, content := range []string{key[:9], key[9:20], key[20:], "\x00\xff" + key, string(field(key))} {
		messages = append(messages, scrubber().Readable(format, transcript.Message{From: transcript.Server, Kind: transcript.Binary, Data: field(content)}))
	}
	trailers := http.Header{details: {base64.StdEncoding.EncodeToString(field("bad key " + key))}}
	messages = append(messages, transcript.Message{From: transcript.Server, Kind: transcript.Close, Header: trailers})

	var all []byte
	for i, m := range scrub.New(scrub.Options{}, []string{"SHOP_API_KEY=" + key}).Messages(format, messages) {
		wire, err := protobuf.FromJSON(m.Data)
		if m.Ends() {
			wire, err = base64.RawStdEncoding.DecodeString(m.Header.Get(details))
		}
		if _, isValid := protobuf.ToJSON(wire); err != nil || !isValid {
			t.Errorf("message %d is no protobuf: %q, %v", i, wire, err)
		}
		all = append(all, wire...)
	}
	for _, piece := range []string{key[:9], key[9:20], key[20:]} {
		if bytes.Contains(all, []byte(piece)) {
			t.Errorf("%q holds %s", all, piece)
		}
	}
}

func TestCompressedMessagesLoseTheirSecretsAndStayApart(t *testing.T) {
	const key = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV"
	texts := []string{"hello", strings.Repeat("the key is "+key+". ", 20), "goodbye"}
	var messages []transcript.Message
	for _, text := range texts {
		messages = append(messages, transcript.Message{From: transcript.Server, Kind: transcript.Binary, Data: httpbody.Gzip([]byte(text))})
	}
	format := transcript.Format{Protocol: transcript.WebSocket}
	for i, m := range scrub.New(scrub.Options{}, []string{"SHOP_API_KEY=" + key}).Messages(format, messages) {
		_, text, err := httpbody.Decode(http.Header{"Content-Encoding": {"gzip"}}, m.Data, 1<<20)
		if err != nil || len(text) != len(texts[i]) || bytes.Contains(text, []byte(key)) {
			t.Errorf("message %d is now %q, %v", i, text, err)
		}
	}
}

func TestACompressedFileSplitOverMessagesStaysWhole(t *testing.T) {
	const key = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV"
	text := strings.Repeat(key[:31]+" ", 3) + key // it compresses better with the key than without
	file := httpbody.Gzip([]byte(text))
	messages := []transcript.Message{
		{From: transcript.Server, Kind: transcript.Binary, Data: file[:12]},
		{From: transcript.Server, Kind: transcript.Binary, Data: file[12:]},
	}
	clean := scrub.New(scrub.Options{}, []string{"SHOP_API_KEY=" + key}).Messages(transcript.Format{Protocol: transcript.WebSocket}, messages)
	_, got, err := httpbody.Decode(http.Header{"Content-Encoding": {"gzip"}}, slices.Concat(clean[0].Data, clean[1].Data), 1<<20)
	if err != nil || len(got) != len(text) || bytes.Contains(got, []byte(key)) {
		t.Errorf("the file now holds %q, %v", got, err)
	}
}

func TestAClientsBytesFieldReadsAlikeWithAnyKey(t *testing.T) {
	format := transcript.Format{Protocol: transcript.GRPC}
	clean := func(from transcript.Side, key, after string) string {
		wire := protowire.AppendString([]byte{0x12}, "\x00\xff"+key+after)
		m := scrubber().Readable(format, transcript.Message{From: from, Kind: transcript.Binary, Data: wire})
		return string(scrub.New(scrub.Options{}, []string{"SHOP_API_KEY=" + key}).Message(format, m).Data)
	}
	const key, placeholder = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV", scrub.Placeholder + "-SHOP_API_KEY"
	recorded := clean(transcript.Client, key, "")
	if live := clean(transcript.Client, placeholder, ""); live != recorded {
		t.Errorf("%s differs from %s", live, recorded)
	}
	if live := clean(transcript.Client, key, "."); live == recorded {
		t.Errorf("a byte after the key does not count in %s", live)
	}
	filled := base64.StdEncoding.EncodeToString([]byte("\x00\xff" + scrub.Marker + strings.Repeat(".", len(key)-len(scrub.Marker))))
	if reply := clean(transcript.Server, key, ""); !strings.Contains(reply, filled) {
		t.Errorf("the server's field changed its length: %s", reply)
	}
}

func TestAKeyThatReadsAsFieldsStaysWhole(t *testing.T) {
	const key = "x7p3h9X2P5H8x1h4" // eight numbers, in the fields 15, 14, 13, 11, 10, 9, 15 and 13
	format := transcript.Format{Protocol: transcript.GRPC}
	clean := func(key, before, after string) string {
		s := scrub.New(scrub.Options{}, []string{"SHOP_API_KEY=" + key})
		wire := protowire.AppendString([]byte{0x12}, before+key+after)
		return string(s.Message(format, s.Readable(format, transcript.Message{From: transcript.Client, Kind: transcript.Binary, Data: wire})).Data)
	}
	for _, around := range [][2]string{{"\x08\x01", ""}, {"", "\x08\x01"}, {"\x0a\x01a", "\x12\x00"}} {
		recorded := clean(key, around[0], around[1])
		if live := clean(scrub.Placeholder+"-SHOP_API_KEY", around[0], around[1]); live != recorded {
			t.Errorf("with the key it is %s, and with a placeholder %s", recorded, live)
		}
	}
}
