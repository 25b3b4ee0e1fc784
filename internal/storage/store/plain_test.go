package store

import (
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/storage/exchange"
)

var recordedAt = time.Date(2027, 1, 4, 14, 22, 8, 1000, time.FixedZone("", 3600))

func writtenReply(tb testing.TB, body string, values ...string) string {
	tb.Helper()
	text, err := marshalInteraction(exchange.Exchange{At: recordedAt, Response: exchange.Response{
		Status: 200, Body: []byte(body), Duration: 1500 * time.Millisecond, Spelling: []string{"x-id", "ETag"},
		Chunks: []exchange.Chunk{{After: time.Millisecond, End: 5}, {After: time.Second, End: 900}},
		Header: http.Header{"Content-Type": {"text/event-stream; charset=utf-8"}, "X-Id": values},
	}}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	_, reply, _ := strings.Cut(string(text), responseLine)
	return reply
}

func usualReplies(tb testing.TB) []string {
	tb.Helper()
	return []string{
		writtenReply(tb, `{"text":"it's café"}`, "Mon, 04 Jan 2027 14:22:08 GMT", "974"),
		writtenReply(tb, "data: {\"a\":1}\n\ndata: [DONE]\n\n", `W/"1"`),
		writtenReply(tb, "{\n  \"a\": 1\n}\n", "req_1"),
		writtenReply(tb, "{\n\t\"a\": 1\n}", "true"),
		writtenReply(tb, strings.Repeat("\x89PNG\x00", 30)+"\xff", "1"),
	}
}

// agrees reports whether text is read as plain, and demands that the library then reads the same.
func agrees(t *testing.T, text string) (isPlain bool) {
	t.Helper()
	got, body, isPlain := readPlainReply([]byte(text))
	got.Body = string(body)
	var want storedResponse
	if err := yaml.Load([]byte(text), &want); isPlain && (err != nil || !reflect.DeepEqual(got, want)) {
		t.Fatalf("%q\nreads as %#v\nwant     %#v, %v", text, got, want, err)
	}
	return isPlain
}

// writesAlike demands that an exchange reads back as it does when the library writes it.
func writesAlike(t *testing.T, request, response, short string) {
	t.Helper()
	header := http.Header{"X-Id": {short, "b"}, short: {"c"}}
	in := interaction{
		At: recordedAt, Run: exchange.Run{Folders: map[string]string{"home": short}},
		Request:  storedRequest{Method: "GET", URL: short, Headers: header, Flags: []string{strictFlag}, Caller: short, Lane: short, Body: request},
		Response: storedResponse{Chunks: short, Spelling: short, Body: response, Headers: header, Status: short, Code: 200, Duration: time.Second},
	}
	got, err := dumpInteraction(in, []byte(request), []byte(response))
	want, wantErr := dump([]interaction{in})
	var gotBack, wantBack []interaction
	readsAlike := (yaml.Load(got, &gotBack) == nil) == (yaml.Load(want, &wantBack) == nil) && reflect.DeepEqual(gotBack, wantBack)
	if !readsAlike || (err == nil) != (wantErr == nil) {
		t.Fatalf("%q, %q and %q are written as\n%s\nwant\n%s", request, response, short, got, want)
	}
}

func TestPlainYAMLAgreesWithTheLibrary(t *testing.T) {
	usual := usualReplies(t)
	for _, text := range usual {
		if !agrees(t, text) {
			t.Errorf("a usual reply is left to the library:\n%s", text)
		}
	}
	bits := strings.Split("\n|\n\n| |  |      |\t|\r|'|\"|:|: | #|,|, |[|]|{|}|-|+|0|0x1|1e3|null|~|true|2001-01-01|é|😀|\u00a0|@request|@response|\u2028|\u0085|\xff|---|<<|&a|*a|!|a|b c|/|?|=|AA==|QUJD|1 2|1:30|no| 10:00:00", "|")
	random := rand.New(rand.NewPCG(1, 2))
	words := func(most int) (text string) {
		for range random.IntN(most + 1) {
			text += bits[random.IntN(len(bits))]
		}
		return text
	}
	for range 3000 {
		agrees(t, writtenReply(t, words(8), words(2)))
		writesAlike(t, "{"+words(6), words(8), words(2))
		writesAlike(t, words(60), words(60), "a")
		text := usual[random.IntN(len(usual))]
		at := random.IntN(len(text))
		agrees(t, text[:at]+words(2)+text[min(at+random.IntN(4), len(text)):])
	}
}

func FuzzPlainReply(f *testing.F) {
	for _, text := range usualReplies(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		agrees(t, text)
		writesAlike(t, text, text, text)
	})
}

func TestEachByteIsJudgedInEachPlace(t *testing.T) {
	const length = 32 + 8 // one of each stride
	for c := range 256 {
		for _, others := range []string{"\n", " ", "~"} {
			for at := range length {
				text := []byte(strings.Repeat(others, length))
				text[at] = byte(c)
				want := at / 8 * 8
				if c == '\n' || c >= ' ' && c <= '~' {
					want = length
				}
				if got := printableStart(text); got != want {
					t.Errorf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}
