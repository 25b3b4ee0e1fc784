package cassettes_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/rig"
)

func TestAReplyReadAheadIsGivenOutOnce(t *testing.T) {
	folder := open(t, rig.Recorded(t, rig.OK("hello", "first"), rig.OK("goodbye", "second")))
	folder.ReadAhead(t.Context())
	for _, wantHeld := range []int{2, 1, 1} {
		held := folder.HeldAhead()
		if got := replies(t, folder, post("hello")); held != wantHeld || !slices.Equal(got, []string{"first"}) {
			t.Errorf("held %d replies and answered %q, want %d and first", held, got, wantHeld)
		}
	}
}

func TestReadingAheadStops(t *testing.T) {
	// Each takes 2 MiB: once as a file, and once parsed.
	var exchanges []cassettes.Exchange
	for i := range 6 {
		exchanges = append(exchanges, rig.OK(fmt.Sprint("prompt ", i), strings.Repeat("a", 1<<20)))
	}
	dir := rig.Recorded(t, exchanges...)
	ended, end := context.WithCancel(t.Context())
	end()
	for name, c := range map[string]struct {
		ctx   context.Context
		asked bool
		want  int
	}{
		"at its limit":             {t.Context(), false, 4},
		"at the first request":     {t.Context(), true, 0},
		"at the end of its caller": {ended, false, 0},
	} {
		folder := open(t, dir)
		if c.asked {
			replies(t, folder, post("prompt 0"))
		}
		if folder.ReadAhead(c.ctx); folder.HeldAhead() != c.want {
			t.Errorf("%s: holds %d replies, want %d", name, folder.HeldAhead(), c.want)
		}
	}
}

func TestAReplyThatInflatesIsNotReadAhead(t *testing.T) {
	dir := rig.Recorded(t, rig.OK("hello", "first"))
	path, content := rig.Only(t, dir)
	body := strings.Repeat("a", 9<<20)
	encoded := "body: !!binary " + base64.StdEncoding.EncodeToString([]byte(rig.Compress(t, "gzip", body))) + "\n    headers: {Content-Encoding: [gzip]}\n    "
	before, _, _ := strings.Cut(content, "body: first")
	_, after, _ := strings.Cut(content, "status: ")
	rig.Check(t, os.WriteFile(path, []byte(before+encoded+"status: "+after), 0o666))
	folder := open(t, dir)
	folder.ReadAhead(t.Context())
	if held := folder.HeldAhead(); held != 0 || !slices.Equal(replies(t, folder, post("hello")), []string{body}) {
		t.Errorf("held %d replies, or then answered wrongly", held)
	}
}
