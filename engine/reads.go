package engine

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

// This file finds what a step reads from outside its workflow: variables and scripts.
// The ledger has a digest of each, so that a resumed run knows when one has changed.

const variablePrefix = "env."

// variableRefs returns the places where the task reads a variable.
func variableRefs(t *spec.Task) (refs []*expr.Ref) {
	for _, field := range []any{t.Verbs, t.With, t.When, t.ForEach, t.Loop} {
		for _, template := range expr.Templates(field) {
			refs = append(refs, template.Refs()...)
		}
	}
	return slices.DeleteFunc(refs, func(ref *expr.Ref) bool { return ref.Root != "env" })
}

// isSecret reports whether a variable is a credential, or holds one.
func (r *run) isSecret(name string) bool {
	return scrub.IsCredentialVariable(name) || r.session.Scrubber().Text(r.env[name]) != r.env[name]
}

// variablesRead returns a digest of each variable that the task reads. A secret has
// none: a new key is no reason to do a step again.
func (t *task) variablesRead() map[string]string {
	reads := map[string]string{}
	for _, ref := range t.variables {
		if name, _ := ref.Name(0); !t.instance.isSecret(name) {
			reads[variablePrefix+name] = spec.Hash(t.instance.env[name])
		}
	}
	return reads
}

// noteScripts adds the program's scripts to what the step has read.
func (a *try) noteScripts(p program) {
	reads := map[string]string{}
	maps.Copy(reads, a.Reads)
	base, _ := filepath.Abs(a.task.instance.root.dir()) // which fails only with no working folder
	for _, path := range scriptsOf(p.words, p.dir) {
		path, _ = filepath.Abs(path)
		name, err := filepath.Rel(base, path)
		if digest := scriptDigest(path); err == nil && digest != "" {
			reads["./"+filepath.ToSlash(name)] = digest
		}
	}
	a.Reads = reads
}

// scriptDigest returns "" for a file that cannot be read.
func scriptDigest(path string) string {
	content, err := files.ReadText(path)
	if err != nil {
		return ""
	}
	return spec.Hash(string(withoutReturns(content)))
}

// withoutReturns makes a text the same for either kind of line end.
func withoutReturns(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r"), nil) }

// scriptsOf returns the paths of the scripts that a command names. Other files are left
// out, since steps write those.
func scriptsOf(words []string, dir string) (paths []string) {
	for _, path := range namesIn(words) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if !slices.Contains(paths, path) && isScript(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// namesIn returns the parts of a command that may name a file that it reads.
func namesIn(words []string) []string {
	isBreak := func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&()<=", c) }
	tokens := strings.FieldsFunc(strings.Join(words, " "), isBreak)
	var written []string
	for i, token := range tokens {
		switch {
		case i > 0 && (strings.HasSuffix(tokens[i-1], ">") || tokens[i-1] == "-o"):
			written = append(written, token)
		case i > 0 && tokens[i-1] == "-m": // a Python module
			tokens[i] = strings.ReplaceAll(token, ".", "/") + ".py"
		}
	}
	names := slices.Concat(tokens, words) // a whole word may hold a space
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(written, name) })
}

func hasScriptExtension(path string) bool {
	return slices.Contains(strings.Fields(".sh .bash .py .js .mjs .cjs .ts .mts .rb .pl .php .go .ps1 .jq .awk"), filepath.Ext(path))
}

// isScript reports whether a file is source code, by its name or its first line.
func isScript(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var start [2]byte
	_, _ = f.Read(start[:]) // a shorter file has no such line
	return hasScriptExtension(path) || string(start[:]) == "#!"
}

// changedRead returns the name of something that a step of the earlier run read and that
// is different now, or "". What this run lacks altogether counts as unchanged.
func (r *run) changedRead(old *ledger.Step) string {
	for _, name := range names(old.Reads) {
		var now string
		if variable, ok := strings.CutPrefix(name, variablePrefix); !ok {
			now = scriptDigest(filepath.Join(r.root.dir(), name))
		} else if value, set := r.env[variable]; set {
			now = spec.Hash(value)
		}
		if now != "" && now != old.Reads[name] {
			return name
		}
	}
	return ""
}
