package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/testkit"
)

// TestLimitsUnderACap gives retake input that would fill any machine if taken at
// its word. The kernel holds it to a cap on memory, and the test to one on time.
func TestLimitsUnderACap(t *testing.T) {
	const (
		capKiB  = 1 << 20 // reading a file up to its limit takes about 700 MiB
		capTime = 2 * time.Minute
	)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector alone reserves more than the cap")
	}
	var member bytes.Buffer
	zip := gzip.NewWriter(&member)
	_, _ = zip.Write(make([]byte, 8<<20))
	testkit.Check(t, zip.Close())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/inflates" { // to 8 GiB
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bytes.Repeat(member.Bytes(), 1024))
			return
		}
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("endless ", 8<<10))
		}
	}))
	defer server.Close()

	aliases := testkit.AliasBomb()
	deep := strings.Repeat("[", 1<<20)
	flow := func(verb string) string { return "{retake: v1, workflow: w, tasks: [{id: a, " + verb + "}]}" }
	for name, c := range map[string]struct{ file, content, args, want string }{
		"an endless reply":         {"w.yaml", flow("http: {url: '" + server.URL + "'}"), "run w.yaml --platform live --record out", "larger than the limit"},
		"a reply that inflates":    {"w.yaml", flow("http: {url: '" + server.URL + "/inflates'}"), "run w.yaml --platform live --record out", "larger than the limit"},
		"endless output":           {"w.yaml", flow("exec: {command: [cat, /dev/zero]}"), "run w.yaml", "larger than the limit"},
		"an endless input":         {"w.yaml", flow("value: 1"), "run w.yaml --input @/dev/zero", "larger than the limit"},
		"aliases in a workflow":    {"w.yaml", aliases, "check w.yaml", "aliases add more than"},
		"nesting in a workflow":    {"w.yaml", deep, "check w.yaml", "depth"},
		"aliases in a cassette":    {"c.yaml", aliases + "interactions: [{request: {form: {a: *a11}}}]", "scan c.yaml", "damaged"},
		"nesting in a cassette":    {"c.yaml", "interactions: " + deep, "scan c.yaml", "damaged"},
		"aliases in an import":     {"c.yaml", aliases + "interactions: *a11", "import c.yaml", "aliases add more than"},
		"nesting in a fixture":     {"a.1.json", deep, "scan a.1.json", "nested more than 500"},
		"nesting in a step's JSON": {"w.yaml", flow(`exec: {command: "yes [ | head -c 1000000", schema: {}}`), "run w.yaml", "nested more than 500"},
	} {
		t.Run(name, func(t *testing.T) {
			self, err := os.Executable()
			testkit.Check(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), capTime)
			defer cancel()
			cmd := exec.CommandContext(ctx, "sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$0" %s`, capKiB, c.args), self)
			cmd.Dir, cmd.Env = t.TempDir(), []string{"RUN_AS_RETAKE=1", "PATH=" + os.Getenv("PATH")}
			testkit.Check(t, os.WriteFile(filepath.Join(cmd.Dir, c.file), []byte(c.content), 0o666))
			if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte(c.want)) {
				t.Errorf("ended with %v, and said:\n%.600s\nwant a refusal with %q", err, out, c.want)
			}
		})
	}
}
