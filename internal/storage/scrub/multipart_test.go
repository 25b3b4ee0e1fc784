package scrub_test

import (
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
