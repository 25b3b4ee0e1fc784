package transcript_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/transcript"
)

func FuzzDataComesBackByteForByte(f *testing.F) {
	for _, seed := range []string{"", "hello", `{"a": 1,"a":2}`, " {}", "[1,\n2]", `{"a":"\ud800"}`, "\x00\xff", "\u2028<>", `"text"`, "null"} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, isBinary bool) {
		m := transcript.Message{From: transcript.Server, Data: data}
		if isBinary {
			m.Kind = transcript.Binary
		}
		line := transcript.Append(nil, m)
		got, err := transcript.Parse(line)
		if err != nil || len(got) != 1 || got[0].Kind != m.Kind || !bytes.Equal(got[0].Data, data) {
			t.Fatalf("%s was read as %+v, %v", line, got, err)
		}
	})
}

func FuzzWhatIsReadCanBeWritten(f *testing.F) {
	f.Add([]byte(`{"ms":0,"from":"client","json":{"type":"input_audio_buffer.append","audio":"AAE="}}
{"ms":1,"from":"server","headers":{"A":["b"]}}
{"ms":2,"from":"server","protobuf":{"1":"a"}}
{"ms":3,"from":"client","json":{"jsonrpc":"2.0","id":1,"method":"a"}}
{"ms":3,"from":"client","end":true}
{"ms":4,"from":"server","close":5,"reason":"gone","trailers":{"A":["b"]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		messages, err := transcript.Check(body)
		if err != nil {
			return
		}
		for _, m := range messages {
			if strings.Contains(m.Summary(), "\n") {
				t.Errorf("the summary %q is not one line", m.Summary())
			}
		}
		written := transcript.Marshal(messages)
		again, err := transcript.Check(written)
		if err != nil || !bytes.Equal(transcript.Marshal(again), written) {
			t.Fatalf("%s was read as %+v, %v", written, again, err)
		}
	})
}

func TestDamageIsNamedWithItsLine(t *testing.T) {
	for line, want := range map[string]string{
		`{"from":"both","text":""}`:              `line 2 of its messages: "from" is not`,
		`{"from":"client"}`:                      "it has no content",
		`{"from":"client","txt":""}`:             "txt",
		`{"ms":-1,"from":"client","text":""}`:    `"ms" is no time`,
		`{"from":"server","protobuf":{"a":"b"}}`: "its message 2 is no protobuf",
	} {
		_, err := transcript.Check([]byte(`{"from":"client","text":"fine"}` + "\n" + line))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", line, err, want)
		}
	}
}
