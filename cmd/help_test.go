package cmd_test

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/cmd"
)

// helps returns the help of a command and of each one below it, by their words.
func helps(t *testing.T, words ...string) map[string]string {
	t.Helper()
	var out bytes.Buffer
	if code := cmd.Main(append(slices.Clip(words), "--help"), nil, nil, &out, &out); code != 0 {
		t.Fatalf("%v: exit code %d: %s", words, code, &out)
	}
	all := map[string]string{strings.Join(words, " "): out.String()}
	_, listing, _ := strings.Cut(out.String(), "\nExamples:")
	listing, _, _ = strings.Cut(listing, "\nFlags:")
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`).FindAllStringSubmatch(listing, -1) {
		if name := match[1]; name != "help" && name != "completion" {
			maps.Copy(all, helps(t, append(slices.Clip(words), name)...))
		}
	}
	return all
}

func TestEveryCommandHasAnExample(t *testing.T) {
	all := helps(t)
	if all["step artefact get"] == "" {
		t.Fatal("the commands were not all found")
	}
	for words, help := range all {
		if _, examples, _ := strings.Cut(help, "\nExamples:"); !strings.Contains(examples, "retake "+words) {
			if !strings.HasPrefix(words, "workflows ") { // these are run and test again
				t.Errorf("retake %s --help has no example", words)
			}
		}
	}
}
