package similar_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/similar"
)

func TestSet(t *testing.T) {
	for _, c := range []struct {
		a, b, without string
		distance      int
		likeness      float64
	}{
		{"", "", "", 0, 1},
		{"b a b", "a b", "", 0, 1},
		{"c b", "a b", "c", 2, 0.5},
		{"b a", "c", "a b", 3, 0},
	} {
		a, b := similar.NewSet(strings.Fields(c.a)), similar.NewSet(strings.Fields(c.b))
		if a.Distance(b) != c.distance || a.Likeness(b) != c.likeness || !slices.Equal(a.Without(b), strings.Fields(c.without)) {
			t.Errorf("%q and %q: distance %d, likeness %v, without %q", c.a, c.b, a.Distance(b), a.Likeness(b), a.Without(b))
		}
	}
}
