package files_test

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/testkit"
)

func TestWriteKeepsTheMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	name := filepath.Join(t.TempDir(), "private.json")
	testkit.Check(t, os.WriteFile(name, []byte("old"), 0o600))
	testkit.Check(t, files.Write(name, []byte("new")))
	info, err := os.Stat(name)
	testkit.Check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is now %v", info.Mode())
	}
}

func TestWritesThatOverlapDoNotMix(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "report.json")
	testkit.Check(t, files.WriteFrom(name, func(w io.Writer) error {
		testkit.Check(t, files.Write(name, []byte("the first to end")))
		_, err := io.WriteString(w, "the last")
		return err
	}))
	if got := testkit.Files(t, dir, "*"); len(got) != 1 || got["report.json"] != "the last" {
		t.Errorf("the folder holds %q", got)
	}
}
