package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

var buildRelease = sync.OnceValues(func() ([]byte, error) {
	if os.Getenv(isolatedVar) != "" {
		return nil, nil // the test's parent built it, where modules can be fetched
	}
	cmd := exec.Command("../.ci/release", "v0.0.0-e2e", runtime.GOOS+"/"+runtime.GOARCH)
	cmd.Env = append(os.Environ(), "RETAKE_DIST="+filepath.Join(binDir, "dist"))
	return cmd.CombinedOutput()
})

// release returns the folder of this platform's release files, which its first call
// builds. A test that is [isolated] calls it before that too.
func release(t *testing.T) string {
	t.Helper()
	if out, err := buildRelease(); err != nil {
		t.Fatalf(".ci/release: %v\n%s", err, out)
	}
	return filepath.Join(binDir, "dist")
}
