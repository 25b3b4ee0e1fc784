package scrub_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

const (
	shaped = "sk-PLANTED0123456789abcdefgh"
	gone   = scrub.Marker

	formType = "application/x-www-form-urlencoded"
)

func scrubber() *scrub.Scrubber {
	return scrub.New(scrub.Options{Fields: []string{"ssn"}}, []string{"CRM_TOKEN=" + testkit.Key})
}

func TestWhatIsRemoved(t *testing.T) {
	pem := "-----BEGIN RSA PRIVATE" + " KEY-----\n" + strings.Repeat("PLANTED0", 16) + "\n-----END RSA PRIVATE KEY-----"
	part := func(content string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"api_key\"\r\n\r\n" + content + "\r\n--b--\r\n"
	}
	for name, c := range map[string]struct{ contentType, body, want string }{
		"a variable's value":  {"", "use " + testkit.Key + " now", "use " + gone + " now"},
		"escaped for JSON":    {"", `{"a": "` + strings.ReplaceAll(testkit.Key, "/", `\/`) + `"}`, `{"a": "` + gone + `"}`},
		"in unicode escapes":  {"", `["\u0050` + testkit.Key[1:] + `"]`, `["` + gone + `"]`},
		"escaped for a URL":   {"", "see /x?q=" + url.QueryEscape(testkit.Key), "see /x?q=" + gone},
		"a webhook's path":    {"", "post to https://hooks.slack.com/services/T0/B0/PLANTED0123456789.", "post to https://hooks.slack.com/services/" + gone + "."},
		"in base64":           {"", base64.RawStdEncoding.EncodeToString([]byte(testkit.Key)), base64.StdEncoding.EncodeToString([]byte(gone))},
		"in base64 in a path": {"", "/files/" + base64.StdEncoding.EncodeToString([]byte("a "+testkit.Key+"!!")), "/files/" + base64.StdEncoding.EncodeToString([]byte("a "+gone+"!!"))},
		"as a member's name":  {"", `{"` + testkit.Key + `":1}`, `{"` + gone + `":1}`},
		"in binary data":      {"", "\xff\x00" + testkit.Key + "\xfe", "\xff\x00" + gone + "..............\xfe"},
		"a shape in a prompt": {"", `{"content":"my key is\n` + shaped + `."}`, `{"content":"my key is\n` + gone + `."}`},
		"a Google key":        {"", "AIza" + strings.Repeat("Z9", 17) + "x", gone},
		"a JWT":               {"", "t eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln", "t " + gone},
		"a private key":       {"", "pem: " + pem + "\n", "pem: " + gone + "\n"},
		"a Bearer token":      {"", "curl -H 'Authorization: Bearer PLANTED0123456789'", "curl -H 'Authorization: Bearer " + gone + "'"},
		"a long token":        {"", "Bearer " + strings.Repeat("PLANTED0123456789", 250) + ".", "Bearer " + gone + "."},
		"an assignment":       {"", "api_key = PLANTED0123456789\n", "api_key = " + gone + "\n"},
		"a short field":       {"", `{"access_token": "x1", "expires_in": 60}`, `{"access_token": "` + gone + `", "expires_in": 60}`},
		"another spelling":    {"", `{"a":[{"clientSecret":"x1"}]}`, `{"a":[{"clientSecret":"` + gone + `"}]}`},
		"an added field":      {"", `{"ssn":123}`, `{"ssn":"` + gone + `"}`},
		"JSON in a string":    {"", `{"arguments":"{\"password\":\"x\"}"}`, `{"arguments":"{\"password\":\"` + gone + `\"}"}`},
		"JSON cut short":      {"", `{"id_token":"x1","text":"` + shaped, `{"id_token":"` + gone + `","text":"` + gone},
		"a field's echo":      {"", `{"echo":"PLANTED0123456789","api_key":"PLANTED0123456789"}`, `{"echo":"` + gone + `","api_key":"` + gone + `"}`},
		"a form":              {formType, "user=a+b&password=x", "user=a+b&password=" + gone},
		"a part":              {"multipart/form-data; boundary=b", part("x1"), part(gone)},
		"a frame's header":    {"", testkit.Frame("bad key "+testkit.Key, "{}"), scrub.Bare(testkit.Frame("bad key "+scrubber().Text(testkit.Key), "{}"))},
		"a stream's comment":  {"text/event-stream", ": " + shaped + "\n\ndata: {}\n\n", ": " + gone + "\n\ndata: {}\n\n"},
	} {
		if got := scrub.Bare(string(scrubber().ForService().Body(c.contentType, []byte(c.body)))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	s := scrub.New(scrub.Options{}, []string{"SHORT_KEY=hunter2", "CACHE_KEY=build-2030-01-01-linux", "HOME=/home/someone/projects"})
	s.LearnHeader(testkit.Header("Idempotency-Key: 0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa", "Cookie: theme=dark-and-high-contrast"))
	for _, text := range []string{
		`{"max_tokens": 1024, "next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "key": "0123456789abcdef0123", "token": "the"}`,
		`{"properties": {"password": {"type": "string"}}, "api_key": null, "refresh_token": ""}`,
		`{"id": "chatcmpl-C5YBuzgDBkyemahVCox4pY4NXekMb",   "n": 1.0e+2, "s": "\u00e9\/"}`,
		"Set api_key=your-api-key-goes-here or password = getpass.getpass2030prompt()",
		"A risk-assessment-framework-2030, sk-learn-compatible-estimators and a Bearer of-very-bad-tidings-indeed",
		strings.Repeat("password=", 200_000),
		"hunter2 build-2030-01-01-linux /home/someone/projects 0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa dark-and-high-contrast",
	} {
		if got := string(s.Body("", []byte(text))); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		"https://a.test/v1?key=PLANTED0123456789&pageToken=abc&q=a%20b": "https://a.test/v1?key=" + gone + "&pageToken=abc&q=a%20b",
		"https://me:pw@a.test/v1":                                "https://a.test/v1",
		"https://a.test/bot" + url.PathEscape(testkit.Key) + "/": "https://a.test/bot" + gone + "/",
		"https://a.test/cb#access_token=x1&state=1":              "https://a.test/cb#access_token=" + gone + "&state=1",
		"https://a.test/f?X-Amz-Signature=1f&partNumber=2":       "https://a.test/f?X-Amz-Signature=" + gone + "&partNumber=2",
	} {
		if got := scrub.Bare(scrubber().URL(address)); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}

func TestHeadersTeachTheirCredentials(t *testing.T) {
	const secret = "PLANTED0123456789"
	for _, line := range []string{
		"Authorization: Bearer " + secret, "x-api-key: " + secret, "X-Goog-Api-Key: " + secret, "Private-Token: " + secret,
		"Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+secret)),
		"Authorization: AWS4-HMAC-SHA256 Credential=" + secret + "/20300101/us-east-1, Signature=0",
		"Cookie: a=1; sid=" + secret, "Set-Cookie: sid=" + secret + "; Path=/",
	} {
		s := scrub.New(scrub.Options{}, []string{"USED_KEY=" + secret, "UNUSED_KEY=another-0123456789"})
		unaware := scrub.New(scrub.Options{}, nil)
		s.LearnHeader(testkit.Header(line))
		unaware.LearnHeader(testkit.Header(line))
		sent, _ := s.Variables()
		if got := scrub.Bare(unaware.Text("it is " + secret)); got != "it is "+gone || !slices.Equal(sent, []string{"USED_KEY"}) {
			t.Errorf("after %q the text is %q, and the variables are %v", line, got, sent)
		}
	}
}

// streams holds each framing's way to send a piece of text, and where it stands
// in an event's data.
var streams = map[string]struct {
	event func(text string) string
	open  string
}{
	"OpenAI": {event: testkit.Delta},
	"OpenAI tool call": {event: func(text string) string {
		return `data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":1,"function":{"arguments":"` + text + `"}}]}}]}` + "\n\n" + testkit.Delta("")
	}},
	"Anthropic": {event: func(text string) string {
		return "event: content_block_delta\r\n" + `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"` + text + `"}}` + "\r\n\r\n"
	}},
	"Ollama": {event: func(text string) string { return `{"message":{"content":"` + text + `"},"done":false}` + "\n" }},
	"Gemini array": {open: "[", event: func(text string) string {
		return `{"candidates":[{"content":{"parts":[{"text":"` + text + `"}]}}]},` + "\n"
	}},
	"Bedrock converse": {event: func(text string) string {
		return testkit.Frame("contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"`+text+`"}}`)
	}},
	"Bedrock invoke": {event: func(text string) string {
		return testkit.Frame("chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(`{"index":0,"delta":{"text":"`+text+`"}}`))+`"}`)
	}},
}

func TestASecretSplitAcrossEventsIsRemoved(t *testing.T) {
	for name, stream := range streams {
		for _, secret := range []string{testkit.Key, shaped} {
			for size := 1; size <= len(secret); size++ {
				// The marker lands in the event where the secret starts, and every other
				// byte stays, with any checksums made good.
				text, body, want := "it is "+secret+", you see", stream.open, stream.open
				start, end := len("it is "), len("it is "+secret)
				for from := 0; from < len(text); from += size {
					to := min(from+size, len(text))
					piece := text[min(from, start):min(to, start)]
					if from <= start && start < to {
						piece += scrubber().Text(secret)
					}
					body += stream.event(text[from:to])
					want += stream.event(piece + text[max(from, end):max(to, end)])
				}
				if got := string(scrubber().Body("", []byte(body))); got != want {
					t.Fatalf("%s in pieces of %d:\n got %q\nwant %q", name, size, got, want)
				}
			}
		}
	}
}

func TestASplitSecretIsRemovedAfterEqualEvents(t *testing.T) {
	for name, stream := range streams {
		for repeats := range 8 {
			start := stream.open + strings.Repeat(stream.event("        "), repeats)
			body := start + stream.event(shaped[:10]) + stream.event(shaped[10:])
			want := start + stream.event(scrubber().Text(shaped)) + stream.event("")
			if got := string(scrubber().Body("", []byte(body))); got != want {
				t.Errorf("%s after %d equal events:\n got %q\nwant %q", name, repeats, got, want)
			}
		}
	}
}

func TestLinesAmidAnEventsData(t *testing.T) {
	for body, want := range map[string]string{
		"data: a\nid: " + testkit.Key + "\ndata: b\n\n":                   "data: a\nid: " + gone + "\ndata: b\n\n",
		"data: a\nevent: word\ndata: " + testkit.Key + "\n\n":             "data: a\ndata: " + gone + "\nevent: word\n\n",
		"data: a\n: " + testkit.Key + "\ndata: " + shaped + "\nid: 1\n\n": "data: a\ndata: " + gone + "\n: " + gone + "\nid: 1\n\n",
	} {
		if got := scrub.Bare(string(scrubber().Body("", []byte(body)))); got != want {
			t.Errorf("%q became %q, want %q", body, got, want)
		}
	}
}

func checkScrubbing(t interface{ Fatalf(string, ...any) }, contentType string, body []byte) {
	s, original := scrubber(), bytes.Clone(body)
	once := s.Body(contentType, body)
	switch twice := s.Body(contentType, once); {
	case !bytes.Equal(body, original):
		t.Fatalf("the client's own bytes were changed to %q", body)
	case !bytes.Equal(once, twice):
		t.Fatalf("once gives %q, and twice %q", once, twice)
	case json.Valid(body) && bytes.HasPrefix(body, []byte("{")) && contentType == "" && !json.Valid(once):
		t.Fatalf("%q is no longer JSON", once)
	case bytes.Contains(once, []byte(testkit.Key)):
		t.Fatalf("%q holds the key", once)
	}
	address := s.URL("https://a.test/" + string(body))
	if twice := s.URL(address); twice != address && scrubber().URL(address) != address {
		t.Fatalf("once gives %q, and twice %q", address, twice)
	}
}

func TestScrubbingTwiceEqualsScrubbingOnce(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		testkit.Key, testkit.Key[:9], testkit.Key[9:], shaped, shaped[:5], gone, "PLANTED0123456789", "password", "api_key", "key", "Bearer ",
		"=", "&", "?", ":", " ", "\n", `"`, `\`, "{", "}", "[", ",", "%20", "é", "x",
	})
	texts := rapid.Map(rapid.SliceOfN(pieces, 0, 12), func(pieces []string) string { return strings.Join(pieces, "") })
	quote := func(text string) string { quoted, _ := json.Marshal(text); return string(quoted) }
	testkit.Property(t, func(t *rapid.T) {
		a, b := texts.Draw(t, "a"), texts.Draw(t, "b")
		object := fmt.Sprintf("{%s:%s}", quote(a), quote(b))
		for _, body := range []string{a + b, object, `{"nested":` + quote(object) + "}"} {
			checkScrubbing(t, "", []byte(body))
		}
		checkScrubbing(t, formType, []byte(a+"="+b))
		for _, stream := range streams {
			inner := func(text string) string { return strings.TrimSuffix(quote(text)[1:], `"`) }
			checkScrubbing(t, "", []byte(stream.open+stream.event(inner(a))+stream.event(inner(b))))
		}
	})
}

func FuzzScrub(f *testing.F) {
	f.Add("", []byte(`{"password":"x","a":"{\"api_key\":\"`+testkit.Key+`\"}"}`))
	f.Add(formType, []byte("a="+url.QueryEscape(testkit.Key)+"&password=1"))
	f.Add("multipart/form-data; boundary=b", []byte("--b\r\nContent-Disposition: form-data; name=\"ssn\"\r\n\r\n1\r\n--b--"))
	f.Add("text/event-stream", []byte("id: "+testkit.Key+"\ndata: a\nevent: "+testkit.Key+"\ndata: "+shaped+"\n\n"))
	f.Add("", []byte(testkit.Frame(testkit.Key, "{}")))
	for _, stream := range streams {
		f.Add("", []byte(stream.open+stream.event(testkit.Key[:9])+stream.event(testkit.Key[9:])))
	}
	f.Fuzz(func(t *testing.T, contentType string, body []byte) { checkScrubbing(t, contentType, body) })
}

// FuzzEvents holds the framing to what scrubbing relies on: no byte is lost, and
// an event can be given new data.
func FuzzEvents(f *testing.F) {
	f.Add("text/event-stream", []byte("\ufeff: hi\r\ndata:a\ndata\ndata: b\n\nevent: x"))
	for _, stream := range streams {
		f.Add("", []byte(stream.open+stream.event("a")+stream.event("b")))
	}
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		provider.ProgressOf(contentType, body)
		provider.UsageOf(contentType, body)
		events := provider.Events(contentType, body)
		var joined []byte
		for _, e := range events {
			if joined = append(joined, e.Raw...); len(e.Data) > 0 && len(e.WithData([]byte("{}"))) == 0 {
				t.Fatalf("%q takes no new data", e.Raw)
			}
		}
		if events != nil && !bytes.Equal(joined, body) {
			t.Fatalf("the events add up to %q", joined)
		}
	})
}
