package spec_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/testkit"
)

func TestLimitsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		testkit.AliasBomb():                    "aliases add more than",
		"a: &a [*a]":                           "nest more than",
		"a: " + strings.Repeat("[", 100_000):   "not valid YAML",
		strings.Repeat("#", yamldoc.MaxSize+1): "larger than the limit",
	} {
		if _, err := spec.Parse("file", []byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %.200v; want an error with %q", text, err, want)
		}
	}
}

// FuzzWorkflow demands that any file gives either located findings, or a graph in
// which each task has a verb and follows those it needs.
func FuzzWorkflow(f *testing.F) {
	files, err := filepath.Glob("../../../examples/*/*.retake.yaml")
	if err != nil || len(files) == 0 {
		f.Fatal(files, err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Add([]byte("{retake: v1, workflow: w, tasks: [{id: a, for_each: {items: [1]}, sleep: {}, loop: {}}, ~, 1], vars: {a: {type: {$ref: '#'}}}}"))
	f.Add([]byte("base: &b {id: a, value: 1}\ntasks: [{<<: *b, id: b, depends_on: b}]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		w, err := spec.Parse("file", text, nil)
		if err != nil {
			findings, _ := errors.AsType[yamldoc.Findings](err)
			if len(findings) == 0 || slices.ContainsFunc(findings, func(f yamldoc.Finding) bool { return f.Line < 1 }) {
				t.Errorf("an error with no place: %v", err)
			}
			return
		}
		for i, task := range w.Tasks {
			if task.Verb == "" || slices.ContainsFunc(task.Needs, func(id string) bool { return !slices.Contains(w.IDs()[:i], id) }) {
				t.Errorf("task %q has verb %q and needs %v, in the order %v", task.ID.Text, task.Verb, task.Needs, w.IDs())
			}
		}
	})
}
