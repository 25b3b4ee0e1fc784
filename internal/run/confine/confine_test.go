package confine_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/retake/retake/internal/run/confine"
	"github.com/retake/retake/internal/testkit"
)

func TestACommandCannotChangeAFilesMode(t *testing.T) {
	perl, err := exec.LookPath("perl") // it calls the C library's chmod, which chmod(1) does not
	if err != nil || !confine.Available() {
		t.Skip("this needs Perl and Landlock")
	}
	path := filepath.Join(t.TempDir(), "kept")
	testkit.Check(t, os.WriteFile(path, nil, 0o600))
	cmd := exec.Command(perl, "-e", "chmod 0666, shift or die $!", path)
	cmd.Stderr = io.Discard
	runErr := confine.Run(cmd, nil)
	info, err := os.Stat(path)
	testkit.Check(t, err)
	if runErr == nil || info.Mode() != 0o600 {
		t.Errorf("the mode is %v, and the error %v", info.Mode(), runErr)
	}
}
