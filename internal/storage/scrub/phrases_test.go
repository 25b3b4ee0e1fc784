package scrub_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

func TestKeysInPhrasesPairsAndCookies(t *testing.T) {
	for _, text := range lines(`
my API key is §.
Your new access token is: **§**
Incorrect API key provided: §.
| api_key | § |
headers.set('Authorization', 'Token §')
setApiKey("§")
> Cookie: theme=dark; sid=§
Set-Cookie: sessionid=§; Path=/; Domain=www.example.com
> Cookie: ` + strings.Repeat("theme=dark; ", 100) + `sid=§
> Cookie: visits=1,2012-02-28; sid=§
{"set-cookie":"theme=dark; HttpOnly, sid=§"}
{'set-cookie': 'theme=dark; Expires=Wed, 21 Oct 2026 07:28:00 GMT, sid=§'}
{"headers":{"set-cookie":["sid=§; Path=/"]}}
{"cookies":[{"name":"sid","value":"§"}]}
{"cookies":{"sessionid":"§"}}
[["x-api-key","§"]]
{"value":"§","name":"API_KEY"}`) {
		sent, want := strings.Replace(text, "§", drawn, 1), strings.Replace(text, "§", gone, 1)
		if got := scrub.Bare(scrubber().Text(sent)); got != want {
			t.Errorf("%s became %s", sent, got)
		}
		if !jsonval.Valid([]byte(sent)) {
			continue
		}
		value, err := jsonval.Parse([]byte(sent))
		testkit.Check(t, err)
		if got := string(jsonval.Compact(scrubber().Value(value))); strings.Contains(got, drawn) {
			t.Errorf("as a value, %s became %s", sent, got)
		}
	}
}

func TestPhrasesWithoutKeysAreUnchanged(t *testing.T) {
	for _, text := range lines(`
the API key is misconfigured, and the next page token is §
getSecret("prod/db-main-2") and fields = ("password", "passwordHashV2Salt")
| order_id | § |
the cookie was baked in batch=§
flour, cookies, batch=§; oven=2
{"required":["api_key","sha256Fingerprint"]}
{"cookies":[{"name":"theme","value":"solarized-dark"}]}`) {
		text = strings.ReplaceAll(text, "§", drawn)
		if got := scrubber().Text(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestWhatMayBeAnIDCounts(t *testing.T) {
	const digest = "5f0c1e9a77b2d431c8e03b6a9d47f21e0b5a8c3d"
	s := scrubber()
	for _, value := range []string{digest, "cus_" + drawn, drawn + ".png"} {
		if _, got, _ := strings.Cut(scrubber().URL("/o?key="+value), "="); !scrub.IsID(got) {
			t.Errorf("?key=%s became %s", value, got)
		}
	}
	if _, got, _ := strings.Cut(s.Header("Cookie", "tenant="+drawn), "="); !scrub.IsID(got) {
		t.Errorf("a tenant's cookie became %s", got)
	}
	if got := s.Header("Cookie", "session_locale=en"); got != "session_locale=en" {
		t.Errorf("a session's locale became %s", got)
	}
}

func TestAKeyIsNamedByItsOwnEvent(t *testing.T) {
	const key = "Zk3vQ9xT7bLm2WpR8sYd4NcH"
	for _, first := range []string{`{"header":["Accept","text/plain"]}`, `{"header":["X-Trace","` + key + `"]}`} {
		stream := "data: " + first + "\n\ndata: {\"header\":[\"X-Api-Key\",\"" + key + "\"]}\n\n"
		if got := scrub.New(scrub.Options{}, nil).Body("text/event-stream", []byte(stream)); strings.Contains(string(got), key) {
			t.Errorf("after %s the key stays:\n%s", first, got)
		}
	}
}

func TestALabelReachesPastAnInnerObject(t *testing.T) {
	const key = "Zk3vQ9xT7bLm2WpR8sYd4NcH"
	s := scrub.New(scrub.Options{}, nil)
	if text := `{"inner":{"name":"API_KEY"},"value":"` + key + `"}`; s.Text(text) != text {
		t.Errorf("an inner object's label named an outer value: %s", s.Text(text))
	}
	if got := s.Text(`{"name":"API_KEY","tags":{"name":"billing"},"value":"` + key + `"}`); strings.Contains(got, key) {
		t.Errorf("the key stays: %s", got)
	}
}
