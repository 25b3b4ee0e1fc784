package scrub_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

func TestAStreamIsScrubbedAlikeWithAnyLineEnd(t *testing.T) {
	stream := testkit.Delta(shaped[:9]) + "id: 1\n" + testkit.Delta(shaped[9:]) + testkit.Done
	clean := string(scrubber().Body("text/event-stream", []byte(stream)))
	if !scrub.HoldsStandIn([]byte(clean)) {
		t.Fatalf("the secret is still in %q", clean)
	}
	for _, end := range []string{"\r", "\r\n"} {
		body, want := strings.ReplaceAll(stream, "\n", end), strings.ReplaceAll(clean, "\n", end)
		if got := scrubber().Body("text/event-stream", []byte(body)); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := scrubber().Value(body); got != want {
			t.Errorf("as a value, got %s, want %q", jsonval.Compact(got), want)
		}
	}
}
