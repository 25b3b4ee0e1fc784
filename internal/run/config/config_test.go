package config_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

func project(t *testing.T, settings string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(dir, config.FileName), []byte(settings), 0o666))
	return dir
}

func TestSettingsAreFoundAbove(t *testing.T) {
	deep := filepath.Join(project(t, "\ufeffmax_body: 2MiB\r\n\r\npass: [a.test]\r\n"), "a", "b")
	testkit.Check(t, os.MkdirAll(deep, 0o777))
	c, err := config.Find(deep)
	testkit.Check(t, err)
	if c.MaxBody != 2<<20 || len(c.Pass) != 1 || !c.Pass[0].Match(&url.URL{Host: "a.test"}) {
		t.Errorf("the settings are %+v", c)
	}
}

func TestEveryMistakeIsPlaced(t *testing.T) {
	_, err := config.Find(project(t, "max_body: lots\nmatch: {mask: ['(']}\nkeep_header: []\n"))
	testkit.Holds(t, fmt.Sprint(err), "retake.yaml:1:11: expected a size", "retake.yaml:2:8: match.mask", "retake.yaml:3:1: ", "keep_headers")
}

func TestAddRulesKeepsTheRestOfTheFile(t *testing.T) {
	const rules = "  rules:\n  - url: a.test/v1\n    mask: [uuid]\n"
	for before, after := range map[string]string{
		"":         "match:\n" + rules,
		"# ours\n": "# ours\n\nmatch:\n" + rules,
		"match:\n": "match:\n" + rules,
		"# ours\npass: [a.test] # why\nmatch:\n  mask: [crlf]\n": "# ours\npass: [a.test] # why\nmatch:\n  mask: [crlf]\n" + rules,
	} {
		dir := project(t, before)
		c, err := config.Find(dir)
		testkit.Check(t, err)
		testkit.Check(t, c.AddRules([]match.Limited{{URL: "a.test/v1", Rule: match.Rule{Mask: []string{"uuid"}}}}))
		if got := testkit.Files(t, dir, "*")[config.FileName]; got != after {
			t.Errorf("%q became %q, want %q", before, got, after)
		}
	}
}
