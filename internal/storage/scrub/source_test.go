package scrub_test

import (
	"bytes"
	"flag"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

var sources = flag.String("sources", "", "pass all source files under these folders through the scrubber, and log each change")

// eachSource visits the source files and manuals under dir.
func eachSource(tb testing.TB, dir string, visit func(path string, text []byte)) {
	tb.Helper()
	kinds := strings.Fields(".go .py .js .mjs .cjs .ts .md")
	testkit.Check(tb, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !slices.Contains(kinds, filepath.Ext(path)) {
			return err
		}
		text, err := os.ReadFile(path)
		if err == nil && len(text) < 256<<10 && utf8.Valid(text) {
			visit(path, text)
		}
		return err
	}))
}

// secretsInSources are the secrets that Go's own tests do hold. The cookie is in a captured request.
var secretsInSources = []string{"a private key", `the cookie "CrmSession"`}

func TestSourceCodeInAModelsReplyIsLeftAlone(t *testing.T) {
	dirs := filepath.SplitList(*sources)
	if len(dirs) == 0 {
		for dir := range strings.FieldsSeq("net/http net/url net/smtp crypto/tls crypto/rsa database go encoding/json encoding/xml os/user") {
			dirs = append(dirs, filepath.Join(build.Default.GOROOT, "src", dir))
		}
	}
	for _, dir := range dirs {
		files, size, changed := 0, 0, 0
		eachSource(t, dir, func(path string, text []byte) {
			files, size = files+1, size+len(text)
			s := scrubber()
			reply := jsonval.Compact(map[string]any{"choices": []any{map[string]any{"message": map[string]any{"content": string(text)}}}})
			clean := s.Body("application/json", reply)
			if bytes.Equal(clean, reply) {
				return
			}
			changed++
			for _, span := range scrub.FindStandIns(string(clean)) {
				standIn := clean[span.Start:span.End]
				value, _ := s.Reveal(string(standIn))
				if why := strings.Join(s.Reasons(standIn), ""); *sources != "" {
					t.Logf("%s: %s: %.60q", path, why, value)
				} else if !slices.Contains(secretsInSources, why) {
					t.Errorf("%s lost %q, as %s", path, value, why)
				}
			}
		})
		t.Logf("%s: %d of %d files changed, of %d MB", dir, changed, files, size>>20)
	}
}
