package suite

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// ErrSharedFixtures marks the error for tests that would overwrite each other's recordings.
var ErrSharedFixtures = errors.New("cannot share a fixtures folder")

// sharers returns the other tests that use the test's fixtures folder.
func (t *Test) sharers(all []*Test) []*Test {
	return slices.DeleteFunc(slices.Clone(all), func(other *Test) bool { return other == t || t.Fixtures == "" || other.folder != t.folder })
}

// borrows reports whether the test replays another's recordings whatever their input, and so
// has none of its own.
func (t *Test) borrows(all []*Test) bool {
	allowsStale := func(t *Test) bool { return t.scenario.written.AllowStale }
	return allowsStale(t) && slices.ContainsFunc(t.sharers(all), func(other *Test) bool { return !allowsStale(other) })
}

// checkSharing returns an error if recording the test could overwrite what another needs.
func (t *Test) checkSharing(all []*Test) error {
	for _, other := range t.sharers(all) {
		if other.Path != t.Path {
			return fmt.Errorf("%s and %s %w, %s; give each workflow a name and a folder of its own", t.Path, other.Path, ErrSharedFixtures, t.Fixtures)
		}
		if t.borrows(all) || other.borrows(all) {
			continue
		}
		mine, _ := t.scenario.Options() // a mistake is reported when the test runs
		theirs, _ := other.scenario.Options()
		if step := t.scenario.workflow.Conflict(mine, theirs); step != "" {
			return fmt.Errorf("%s: scenarios %q and %q %w, since they may give step %q different inputs; give each its own, as in `fixtures: %s-%s`",
				t.Path, t.Scenario, other.Scenario, ErrSharedFixtures, step, filepath.ToSlash(filepath.Clean(other.scenario.written.Fixtures)), other.Scenario)
		}
	}
	return nil
}

// realPath returns one spelling for all the paths of a folder, which need not exist.
func realPath(path string) string {
	if path == "" {
		return ""
	}
	path, _ = filepath.Abs(path) // which fails only with no working folder
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
