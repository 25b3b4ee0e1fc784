package cmd_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// pages returns the text of the README and of each page under docs, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

// TestDocsTranscripts runs each page's console blocks in a copy of the examples:
// in the folder that the page says they run in, or else at the top. Each line of
// output that a block shows must be in what its command prints, timings and … aside. A command that
// fails says so with a comment, "# exit N".
func TestDocsTranscripts(t *testing.T) {
	dir := t.TempDir()
	setUp, err := os.ReadFile("testdata/docs-setup.txt")
	if err != nil {
		t.Fatal(err)
	}
	for path, text := range pages(t) {
		script := ""
		for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(block[1]) {
				script += transcribe(strings.TrimSuffix(line, "\n")) + "\n"
			}
		}
		if script == "" {
			continue
		}
		if place := regexp.MustCompile(`this page run in \[(examples/[\w-]*)\]`).FindStringSubmatch(text); place != nil {
			script = "cd " + place[1] + "\n" + script
		}
		if err := os.WriteFile(filepath.Join(dir, strings.TrimSuffix(filepath.Base(path), ".md")+".txtar"), []byte(string(setUp)+script), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, scriptParams(t, dir))
}

func transcribe(line string) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	command, isCommand := strings.CutPrefix(line, "$ ")
	command, code, fails := strings.Cut(strings.Replace(command, "go run ./cmd/retake", "retake", 1), "# exit ")
	switch {
	case !isCommand:
		return "stdout " + quote(regexp.MustCompile(`( · )?\d+ ms|…`).ReplaceAllLiteralString(regexp.QuoteMeta(line), ".*"))
	case strings.HasPrefix(command, "cd "):
		return command
	case !fails:
		code = "0"
	}
	return fmt.Sprintf("exits %s sh -c %s", code, quote(command+" 2>&1"))
}

// TestDocsNameRealFlags covers the commands that cannot be run, such as those
// around a user's own program.
func TestDocsNameRealFlags(t *testing.T) {
	all, checked := helps(t), 0
	for path, text := range pages(t) {
		for _, use := range regexp.MustCompile("(?m)(?:`|^|\\$ |run: )retake ([a-z]+)( [^`\n#|]*)?").FindAllStringSubmatch(text, -1) {
			help, known := all[use[1]]
			if !known { // such as a sentence that starts with the name
				if strings.HasPrefix(use[0], "`") && use[1] != "completion" && use[1] != "workflow" {
					t.Errorf("%s: there is no command %q", path, use[1])
				}
				continue
			}
			if use[1] == "test" {
				help += all["run"]
			}
			own, _, _ := strings.Cut(use[2], " -- ")
			for _, flag := range regexp.MustCompile(` --[a-z-]+`).FindAllString(own, -1) {
				checked++
				if !strings.Contains(help, flag+" ") {
					t.Errorf("%s: retake %s has no flag%s", path, use[1], flag)
				}
			}
		}
	}
	if checked < 20 {
		t.Errorf("found only %d flags", checked)
	}
	for words := range all {
		if !strings.Contains(words, " ") && !strings.Contains(pages(t)["../docs/commands.md"], "`retake "+words) {
			t.Errorf("docs/commands.md lacks retake %s", words)
		}
	}
}

func TestDocsLinks(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(link[2], "-", "[ -]") + `$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(texts[filepath.ToSlash(target)]) {
				t.Errorf("%s: the link %s leads nowhere", path, link[0])
			}
		}
	}
}
