package engine

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/files"
)

// This file finds what a command depends on by reading it: its scripts, the project's own
// modules that those import, and the variables that any of them name.

// namesIn returns the parts of a command that may name a file that it reads.
func namesIn(words []string) []string {
	isBreak := func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&()<=", c) }
	tokens := strings.FieldsFunc(strings.Join(words, " "), isBreak)
	var written []string
	for i, token := range tokens {
		switch {
		case i > 0 && (strings.HasSuffix(tokens[i-1], ">") || tokens[i-1] == "-o"):
			written = append(written, token)
		case i > 0 && tokens[i-1] == "-m":
			tokens[i] = modulePath(token) + ".py"
		}
	}
	names := slices.Concat(tokens, words) // a whole word may hold a space
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(written, name) })
}

// modulePath turns a Python module's name, such as "..lib.db", into a path.
func modulePath(module string) string {
	name := strings.TrimLeft(module, ".")
	return strings.Repeat("../", max(0, len(module)-len(name)-1)) + strings.ReplaceAll(name, ".", "/")
}

// scriptsOf returns the text of each script that a command names or that those import, by
// its path. Other files are left out, since steps write those.
func scriptsOf(words []string, dir string) map[string][]byte {
	const most = 200
	scripts, queue := map[string][]byte{}, namesIn(words)
	for i, name := range queue {
		if !filepath.IsAbs(name) {
			queue[i] = filepath.Join(dir, name)
		}
	}
	for ; len(queue) > 0 && len(scripts) < most; queue = queue[1:] {
		path := queue[0]
		if _, seen := scripts[path]; seen || !isScript(path) {
			continue
		}
		if text, err := files.ReadText(path); err == nil {
			scripts[path] = text
			queue = append(queue, importsOf(path, text, dir)...)
		}
	}
	return scripts
}

var importPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		"python": regexp.MustCompile(`(?m)^[ \t]*(?:from ([\w.]+) )?import \(?([\w., ]*)`),
		"js":     regexp.MustCompile(`(?:from|import|require)\s*\(?["'](\.\.?/[^"']+)`),
		"shell":  regexp.MustCompile(`(?m)^[ \t]*(?:\.|source) +["']?([\w./-]+)`),
	}
})

// importsOf returns the paths at which the modules of a script may lie, if it runs in dir.
func importsOf(script string, text []byte, dir string) (paths []string) {
	beside := filepath.Dir(script)
	add := func(base, name string, endings ...string) {
		for _, ending := range endings {
			paths = append(paths, filepath.Join(base, name+ending))
		}
	}
	switch filepath.Ext(script) {
	case ".py":
		for _, match := range importPatterns()["python"].FindAllStringSubmatch(string(text), -1) {
			for _, name := range append(strings.Fields(strings.ReplaceAll(match[2], ",", " ")), "") {
				module := filepath.Join(modulePath(match[1]), modulePath(name))
				add(beside, module, ".py", "/__init__.py")
				add(dir, module, ".py", "/__init__.py")
			}
		}
	case ".js", ".mjs", ".cjs", ".ts", ".mts":
		for _, match := range importPatterns()["js"].FindAllStringSubmatch(string(text), -1) {
			add(beside, strings.TrimSuffix(match[1], ".js"), "", ".js", ".ts", "/index.js", "/index.ts")
		}
	default:
		for _, match := range importPatterns()["shell"].FindAllStringSubmatch(string(text), -1) {
			add(dir, match[1], "")
		}
	}
	return paths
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

// variableUse matches $NAME, process.env.NAME, os.environ["NAME"], os.getenv("NAME") and their like.
var variableUse = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\$\{?|(?i:env|environ|environ\.get)(?:\.|[(\[]["']))([A-Z][A-Z0-9_]+)\b`)
})

// variablesIn returns the variables that code names, but for those that describe the
// machine or the terminal, which change while the work stays the same.
func variablesIn(code string) (names []string) {
	ofSession := strings.Fields("CI COLUMNS DISPLAY HOME HOSTNAME LANG LOGNAME NODE_OPTIONS OLDPWD PATH PWD PYTHONPATH SHELL SHLVL TEMP TERM TMP TMPDIR USER VIRTUAL_ENV")
	families := strings.Fields("BASH LC RETAKE SSH SSL XDG")
	for _, match := range variableUse().FindAllStringSubmatch(code, -1) {
		name := match[1]
		firstWord, _, _ := strings.Cut(name, "_")
		if !slices.Contains(ofSession, name) && !slices.Contains(families, firstWord) && !strings.HasSuffix(name, "_PROXY") {
			names = append(names, name)
		}
	}
	return names
}
