package jsonval

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const request = ` {"model": "a\\", "messages": [{"content": "say \"}]\", twice"}, [1, 2], -1.5e3 ], "stop":[1, {}], "stream":true} `

func TestParts(t *testing.T) {
	var got []string
	for _, p := range Parts([]byte(request)) {
		got = append(got, string(p.Name)+"="+string(p.Text))
	}
	want := []string{`"model"="a\\"`, `"messages"={"content": "say \"}]\", twice"}`, `"messages"=[1, 2]`, `"messages"=-1.5e3`, `"stop"=[1, {}]`, `"stream"=true`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// checkParts holds Members and Parts to two parsers.
func checkParts(t *testing.T, text []byte) {
	t.Helper()
	for _, parts := range [][]Part{Members(text), Parts(text)} {
		rest := ReplaceParts(text, parts, func(int, Part) []byte { return []byte("1") })
		areValid := Valid(rest) && !slices.ContainsFunc(parts, func(p Part) bool { return !Valid(p.Text) })
		if areValid != Valid(text) {
			t.Fatalf("%q and its parts are not valid alike", text)
		}
		if same := ReplaceParts(text, parts, func(_ int, p Part) []byte { return p.Text }); !bytes.Equal(same, text) {
			t.Fatalf("%q is put together as %q", text, same)
		}
	}
	if !Valid(text) || !IsDocument(text) {
		return
	}
	var got, want []string
	for _, p := range Members(text) {
		got = append(got, string(p.Name)+string(p.Text))
	}
	for name, value := range gjson.ParseBytes(text).ForEach {
		want = append(want, name.Raw+value.Raw)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q has the members %q, want %q", text, got, want)
	}
}

func TestPartsAgreeWithAParser(t *testing.T) {
	bits := strings.Split(`|"|\|\\|{|}|[|]|,|:| |1|null|"a"|"a":|{}|[]`, "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		text := []string{request, `[1,{"a":"b"},"c"]`}[random.IntN(2)]
		for range random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + bits[random.IntN(len(bits))] + text[min(at+random.IntN(3), len(text)):]
		}
		checkParts(t, []byte(text))
	}
}

func FuzzParts(f *testing.F) {
	f.Add([]byte(request))
	f.Fuzz(checkParts)
}
