package protobuf_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/protobuf"
)

func FuzzBytesComeBackTheSame(f *testing.F) {
	for _, seed := range []string{"", "\x0a\x02hi", "\x08\x96\x01\x08\x01", "\x1a\x03\x0a\x01a", "\x0d\x01\x00\x00\x00", "\x0a\x02\xff\xfe", "\x08\x80\x00", "\x0b\x0c"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		if text, ok := protobuf.ToJSON(wire); ok {
			if back, err := protobuf.FromJSON(text); err != nil || !bytes.Equal(back, wire) {
				t.Fatalf("%x became %s, and then %x, %v", wire, text, back, err)
			}
		}
		if text, ok := protobuf.Canonical(wire, nil); ok {
			if sorted, err := protobuf.FromJSON(text); err != nil || len(sorted) != len(wire) {
				t.Fatalf("%x was sorted to %s, and then became %x, %v", wire, text, sorted, err)
			}
		}
	})
}

func FuzzEditedJSONIsAMessageOrAnError(f *testing.F) {
	f.Add([]byte(`{"1":"a","2":[1,{"fixed32":2},{"fixed64":3}],"3":{"base64":"AAE="},"4":{"1":{}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		wire, err := protobuf.FromJSON(text)
		if _, isMessage := protobuf.Canonical(wire, nil); err == nil && !isMessage {
			t.Fatalf("%s became %x, which is no message", text, wire)
		}
	})
}

func TestWhichOrdersCount(t *testing.T) {
	long := strings.Repeat("long enough for its length to be a letter ", 2)
	for name, c := range map[string]struct {
		a, b   string
		counts bool
	}{
		"fields":              {`"1":"a"`, `"2":"b"`, false},
		"a map's entries":     {`"1":{"1":"a","2":"x"}`, `"1":{"1":"b","2":"y"}`, false},
		"keys that are ints":  {`"1":{"1":1,"2":"x"}`, `"1":{"1":2,"2":"y"}`, false},
		"a list of texts":     {`"1":"a"`, `"1":"b"`, true},
		"one key twice":       {`"1":{"1":"a","2":"x"}`, `"1":{"1":"a","2":"y"}`, true},
		"roles and texts":     {`"1":{"1":"user","2":"x"}`, `"1":{"1":"assistant","2":"y"}`, true},
		"contents with roles": {`"1":{"1":{"1":"a` + long + `"},"2":1}`, `"1":{"1":{"1":"b` + long + `"},"2":2}`, true},
	} {
		canonical := func(first, second string) []byte {
			wire, err := protobuf.FromJSON([]byte("{" + first + "," + second + "}"))
			if err != nil {
				t.Fatal(err)
			}
			text, _ := protobuf.Canonical(wire, nil)
			return text
		}
		if x, y := canonical(c.a, c.b), canonical(c.b, c.a); bytes.Equal(x, y) == c.counts {
			t.Errorf("%s: the two orders give %s and %s", name, x, y)
		}
	}
}
