package engine

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// CheckTools returns a finding for each tool of the workflow whose program is missing.
func (w *Workflow) CheckTools() error {
	d := yamldoc.NewDecoder(w.path)
	for _, t := range w.spec.Tasks {
		w.checkPrograms(d, t)
	}
	return d.Err()
}

// checkPrograms reports each tool of a task whose program is missing.
func (w *Workflow) checkPrograms(d *yamldoc.Decoder, t *spec.Task) {
	for _, name := range toolsOf(t) {
		if declared := w.tool(name.Text); declared != nil {
			if missing := missingProgram(declared.Command, w.project.settings.Dir); missing != "" {
				d.Errorf(name.Pos, "the tool %q runs %s, which is missing; add it, or correct the command in retake.yaml", name.Text, missing)
			}
		}
	}
}

// shellWords are those that a script may start with, and that need no program.
const shellWords = "! # . : [ [[ alias case cd command echo eval exec exit export false for function if local printf pwd read readonly set shift source test time trap true type ulimit umask unset until wait while"

// missingProgram returns the program that a command starts, or the script that it gives
// that program, if there is no such file. It returns "" for what only a shell can tell.
func missingProgram(c spec.Command, dir string) string {
	words := strings.Fields(c.Script)
	for _, word := range c.Words {
		words = append(words, word.Source)
	}
	for i, word := range words[:min(2, len(words))] {
		path := word
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, word)
		}
		isProgram, isScript := i == 0, i == 1 && hasScriptExtension(word) && !strings.ContainsAny(word, " :")
		var err error
		switch forShell := c.Words == nil; {
		case forShell && strings.ContainsAny(word, "$'\"`*?~=(){};|&<>"):
			return ""
		case forShell && isProgram && slices.Contains(strings.Fields(shellWords), word):
		case isProgram && filepath.Base(word) == word:
			_, err = exec.LookPath(word)
		case isProgram, isScript:
			_, err = os.Stat(path)
		}
		if err != nil {
			return word
		}
	}
	return ""
}
