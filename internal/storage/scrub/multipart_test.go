package scrub_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/scrub"
)

func TestAMultipartBodyKeepsItsBoundary(t *testing.T) {
	for _, boundary := range []string{"b", "*****", strings.Repeat("-", 71)} {
		body := func(content string) string {
			return "--" + boundary + "\r\nContent-Type: text/plain\r\n\r\n" + content + "\r\n--" + boundary + "--\r\n"
		}
		got := scrubber().Body(`multipart/mixed; boundary="`+boundary+`"`, []byte(body(shaped)))
		if scrub.Bare(string(got)) != body(gone) {
			t.Errorf("got %q, want %q", got, body(gone))
		}
	}
}

func TestTheTextAroundThePartsLosesItsSecrets(t *testing.T) {
	const contentType, parts = "multipart/mixed; boundary=b", "--b\r\n\r\nhello\r\n--b--\r\n"
	for _, body := range []string{"sent with " + shaped + "\r\n" + parts, parts + "sent with " + shaped} {
		if got := string(scrubber().Body(contentType, []byte(body))); got != parts {
			t.Errorf("%q became %q", body, got)
		}
	}
	const harmless = "This is a MIME message.\r\n" + parts + "The end."
	if got := string(scrubber().Body(contentType, []byte(harmless))); got != harmless {
		t.Errorf("%q became %q", harmless, got)
	}
}

func TestAnEncodedPartLosesItsSecrets(t *testing.T) {
	const key, contentType = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV", "multipart/mixed; boundary=b"
	body := func(encoding, content string) string {
		return "--b\r\nContent-Transfer-Encoding: " + encoding + "\r\n\r\n" + content + "\r\n--b--\r\n"
	}
	s := scrub.New(scrub.Options{}, []string{"SHOP_API_KEY=" + key})
	for _, c := range []struct{ encoding, content, before string }{
		{"quoted-printable", "caf=C3=a9 " + key[:10] + "=\r\n" + key[10:], "café "},
		{"Quoted-Printable", "\x01 =? =5A" + key[1:20] + "= \n" + key[20:], "\x01 =? "},
		{"quoted-printable", shaped[:12] + "=\r\n" + shaped[12:], ""},
	} {
		got := s.Body(contentType, []byte(body(c.encoding, c.content)))
		if want := body("binary", c.before+gone); scrub.Bare(string(got)) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, secret := range []string{key, shaped} {
		encoded := base64.StdEncoding.EncodeToString([]byte("key " + secret))
		got := s.Body(contentType, []byte(body("base64", encoded[:22]+"\r\n"+encoded[22:])))
		if want := s.Body(contentType, []byte(body("base64", encoded))); string(got) != string(want) || strings.Contains(string(got), encoded) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	const hexKey = "4f9c2e7a1b8d3605f7e2a9c4"
	s.LearnVariable("CRM_TOKEN", hexKey)
	if got := s.Body(contentType, []byte(body("quoted-printable", "k="+hexKey))); strings.Contains(string(got), hexKey[2:]) {
		t.Errorf("a part that is not encoded as it says became %q", got)
	}
	harmless := body("quoted-printable", "caf=C3=A9 au=\r\n lait")
	if got := string(s.Body(contentType, []byte(harmless))); got != harmless {
		t.Errorf("%q became %q", harmless, got)
	}
}
