package engine

import (
	"bytes"
	"maps"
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

// The ledger names a variable "env.NAME" if an expression read it, and "$NAME" if a program's
// text only mentions it.
const variablePrefix, mentionPrefix = "env.", "$"

// variableRefs returns the places where some fields of a task read a variable.
func variableRefs(fields ...any) (refs []*expr.Ref) {
	for _, field := range fields {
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

// noteVariables adds a digest of some variables to what the step has read. A secret has
// none: a new key is no reason to do a step again.
func (s *step) noteVariables(refs []*expr.Ref) {
	reads := map[string]string{}
	maps.Copy(reads, s.Reads) // which the items of a task share
	for _, ref := range refs {
		if name, _ := ref.Name(0); !s.run.isSecret(name) {
			reads[variablePrefix+name] = spec.Hash(s.run.env[name])
		}
	}
	s.Reads = reads
}

// noteReads adds the program's scripts to what the step has read, and the variables that
// those and its command name. The address of a server is not among them.
func (a *stepAttempt) noteReads(p program) {
	r := a.run
	reads := map[string]string{}
	maps.Copy(reads, a.Reads)
	base, _ := filepath.Abs(r.root.dir()) // which fails only with no working folder
	variables := variablesIn(strings.Join(p.words, " "))
	for path, text := range scriptsOf(p.words, p.dir) {
		path, _ = filepath.Abs(path)
		if name, err := filepath.Rel(base, path); err == nil {
			reads["./"+filepath.ToSlash(name)] = textDigest(text)
		}
		variables = append(variables, variablesIn(string(text))...)
	}
	for _, name := range variables {
		if _, isOwn := p.env[name]; !isOwn && !r.isSecret(name) && !isURL(r.env[name]) {
			reads[mentionPrefix+name] = spec.Hash(r.env[name])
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
	return textDigest(content)
}

func textDigest(text []byte) string { return spec.Hash(string(withoutReturns(text))) }

// withoutReturns makes a text the same for either kind of line end.
func withoutReturns(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r"), nil) }

// changedRead returns the name of something that a step of the earlier run read and that
// is different now, or "". What this run lacks altogether counts as unchanged, and so does a
// mentioned variable in a run that is offline, where nothing real follows from it.
func (r *run) changedRead(old *ledger.Step) string {
	for _, name := range sortedKeys(old.Reads) {
		var now string
		switch {
		case strings.HasPrefix(name, variablePrefix):
			now = r.variableDigest(strings.TrimPrefix(name, variablePrefix))
		case !strings.HasPrefix(name, mentionPrefix):
			now = scriptDigest(filepath.Join(r.root.dir(), name))
		case r.live():
			now = r.variableDigest(strings.TrimPrefix(name, mentionPrefix))
		}
		if now != "" && now != old.Reads[name] {
			return name
		}
	}
	return ""
}

// variableDigest returns "" for a variable that is not set.
func (r *run) variableDigest(name string) string {
	if value, set := r.env[name]; set {
		return spec.Hash(value)
	}
	return ""
}
