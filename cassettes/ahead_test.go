package cassettes_test

import (
	"context"
	"fmt"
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
