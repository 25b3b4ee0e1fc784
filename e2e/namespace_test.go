package e2e

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// isolatedVar is set in a test binary that runs in a namespace, to its parent's binDir.
const isolatedVar = "RETAKE_E2E_ISOLATED"

// isolated runs test in a network namespace with only loopback, so that nothing it
// starts can reach another machine. It starts the test binary again in there, for t alone.
func isolated(t *testing.T, test func()) {
	t.Helper()
	if os.Getenv(isolatedVar) != "" {
		if links, err := net.Interfaces(); err != nil || len(links) != 1 {
			t.Fatalf("want only loopback, got %v, %v", links, err)
		}
		test()
		return
	}
	unshare := []string{tool(t, "unshare"), "--net", "--mount", "--map-root-user"}
	if exec.Command(unshare[0], append(unshare[1:], "true")...).Run() != nil {
		absent(t, "the right to make a network namespace")
	}
	for _, build := range []func(*testing.T) string{retakeBinary, directClient, forbid} {
		build(t) // in there, no module can be fetched
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), unshare[0], append(unshare[1:],
		"sh", "-c", `"$0" link set lo up && exec "$@"`, tool(t, "ip"), os.Args[0], "-test.v", "-test.run", only)...)
	cmd.Env = append(os.Environ(), isolatedVar+"="+binDir)
	out, err := cmd.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(out), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", out)
	case err == nil && strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Logf("%s", out)
	default:
		t.Fatalf("in the namespace: %v\n%s", err, out)
	}
}
