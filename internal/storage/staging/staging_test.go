package staging_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/testkit"
)

// stage returns a take that sets each file, or removes it if its content is empty.
func stage(t *testing.T, dir string, files map[string]string) *staging.Area {
	t.Helper()
	staged := staging.New(dir)
	for name, content := range files {
		var data []byte
		if content != "" {
			data = []byte(content)
		}
		testkit.Check(t, staged.Stage(name, data))
	}
	return staged
}

func want(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	if got := testkit.Files(t, dir, "*.txt"); !maps.Equal(got, files) {
		t.Errorf("the folder holds %v, want %v", got, files)
	}
}

func TestAPublicationCutShortIsFinishedByTheNextReader(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(t, stage(t, dir, map[string]string{"a.txt": "old", "b.txt": "old", "sub/c.txt": "old"}).Publish())
	testkit.Check(t, stage(t, dir, map[string]string{"a.txt": "new", "b.txt": "new", "sub/c.txt": ""}).Close())

	// The state after the commit and one move.
	homes, err := filepath.Glob(filepath.Join(dir, staging.WorkDir, "take-*"))
	testkit.Check(t, err)
	committed := filepath.Join(dir, staging.WorkDir, "publishing")
	testkit.Check(t, os.Rename(homes[0], committed))
	testkit.Check(t, os.Rename(filepath.Join(committed, "files", "a.txt"), filepath.Join(dir, "a.txt")))

	testkit.Check(t, staging.Recover(dir))
	want(t, dir, map[string]string{"a.txt": "new", "b.txt": "new"})
}

func TestAcceptTakesTheNewestAndDiscardTheRest(t *testing.T) {
	dir := t.TempDir()
	for _, content := range []string{"first", "second", "third"} {
		testkit.Check(t, stage(t, dir, map[string]string{"a.txt": content}).Close())
	}
	if _, older, err := staging.Accept(dir, false); older != 2 || err != nil {
		t.Errorf("Accept leaves %d, with error %v", older, err)
	}
	if n, err := staging.Discard(dir); n != 2 || err != nil {
		t.Errorf("Discard deletes %d, with error %v", n, err)
	}
	want(t, dir, map[string]string{"a.txt": "third"})
	if _, _, err := staging.Accept(dir, false); !errors.Is(err, staging.ErrNone) {
		t.Errorf("the last Accept gives %v", err)
	}
}

func TestSwapYieldsToAnotherWriter(t *testing.T) {
	dir := t.TempDir()
	writer := staging.New(dir)
	defer writer.Close()
	for _, c := range []struct {
		old, content []byte
		swapped      bool
	}{{nil, []byte("one"), true}, {nil, []byte("refused"), false}, {[]byte("stale"), nil, false}, {[]byte("one"), []byte("two"), true}} {
		if swapped, err := writer.Swap("a.txt", c.old, c.content); swapped != c.swapped || err != nil {
			t.Errorf("swapping %q for %q gives %v and %v", c.old, c.content, swapped, err)
		}
	}
	want(t, dir, map[string]string{"a.txt": "two"})
	testkit.Nowhere(t, dir, "refused")
}

func TestATakeCannotLeaveItsFolder(t *testing.T) {
	parent := t.TempDir()
	writer := staging.New(filepath.Join(parent, "cassettes"))
	defer writer.Close()
	if _, err := writer.Swap("../out.txt", nil, []byte("x")); err == nil {
		t.Error("the swap was allowed")
	}
	want(t, parent, map[string]string{})
}

func TestDiscardSparesATakeThatIsBeginning(t *testing.T) {
	dir := t.TempDir()
	var discarding sync.WaitGroup
	defer discarding.Wait()
	recording, stop := context.WithCancel(t.Context())
	defer stop()
	discarding.Go(func() {
		for recording.Err() == nil {
			_, _ = staging.Discard(dir) // it finds none
		}
	})
	for range 100 {
		take := stage(t, dir, map[string]string{"a.txt": "new"})
		testkit.Check(t, take.Unstage("a.txt"))
		testkit.Check(t, take.Close())
	}
}
