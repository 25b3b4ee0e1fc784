package session

import (
	"fmt"
	"maps"
	"strings"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/store"
)

// CheckWholeSuite returns an error if the run seems to have been of only some tests, so that
// pruning would remove recordings that the others need. A scope shows whether its test ran,
// but for unscoped recordings the only sign is that more are unused than used.
func (s *Session) CheckWholeSuite(unused store.Places) error {
	unscoped := maps.Clone(unused)
	maps.DeleteFunc(unscoped, func(file string, _ []int) bool { return strings.Contains(file, "/") })
	removed, kept := unscoped.Count(), s.player.UsedUnscoped()
	if removed <= kept {
		return nil
	}
	return fmt.Errorf("that would remove %s and keep %d, as after a run of only some tests", plain.Count(removed, "unscoped recording"), kept)
}
