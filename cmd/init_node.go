package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsconfig"
	"github.com/retake/retake/internal/leaf/plain"
)

const (
	npmPackage  = "@retake/retake"
	npmManifest = "package.json"
)

// A nodeSetUp is one run of init in a Node project.
type nodeSetUp struct {
	*app
	// manifest is the text of package.json, or of an empty one.
	manifest string
	// left holds what the user still has to do.
	left []string
}

func (a *app) startVitest() (string, error) {
	return a.startNode("npx vitest run", func(n *nodeSetUp) error {
		return n.configure("vitest", firstConfig("vitest.config", "vite.config"))
	})
}

func (a *app) startPlaywright() (string, error) {
	return a.startNode("npx playwright test", func(n *nodeSetUp) error {
		return n.configure("playwright", firstConfig("playwright.config"))
	})
}

func (a *app) startJest() (string, error) {
	return a.startNode("npx jest", func(n *nodeSetUp) error {
		own := firstConfig("jest.config")
		if inManifest := gjson.Get(n.manifest, "jest"); inManifest.IsObject() {
			own = npmManifest
		} else if inManifest.Type == gjson.String {
			own = inManifest.Str
		}
		return n.configure("jest", own)
	})
}

func (a *app) startNodeTest() (string, error) {
	return a.startNode("npm test", (*nodeSetUp).preloadInScripts)
}

// startNode sets up a runner, whose command is try, with edit.
func (a *app) startNode(try string, edit func(*nodeSetUp) error) (string, error) {
	manifest, err := readJSONObject(npmManifest)
	if err != nil {
		return "", err
	}
	if err := a.nameCassettes(); err != nil {
		return "", err
	}
	n := &nodeSetUp{app: a, manifest: manifest}
	if !isInstalled(npmPackage) {
		n.left = append(n.left, "install the package, without which the tests cannot start:\n  npm install --save-dev "+npmPackage)
	}
	if err := edit(n); err != nil {
		return "", err
	}
	record := "run: RETAKE_MODE=record " + try
	if len(n.left) == 0 {
		return "next, " + record, nil
	}
	return "not done yet; " + strings.Join(append(n.left, record), "\nthen "), nil
}

// configure edits a runner's own configuration file, or writes one if own is empty. It
// also edits those that the project's scripts give to the runner.
func (n *nodeSetUp) configure(runner, own string) error {
	var paths []string
	if own != "" {
		paths = append(paths, own)
	} else if err := n.save(runner+".config.mjs", fmt.Sprintf(newConfig, npmPackage+"/"+runner)); err != nil {
		return err
	}
	flag := regexp.MustCompile(`\b` + runner + `\b[^&|;]*?\s(?:--config|-c)[ =]["']?([^\s"'&|;]+\.(?:[cm]?[jt]s|json))\b`)
	for _, script := range gjson.Get(n.manifest, "scripts").Map() {
		for _, found := range flag.FindAllStringSubmatch(script.Str, -1) {
			paths = append(paths, filepath.Clean(found[1]))
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if err := n.editConfig(runner, path); err != nil {
			return err
		}
	}
	n.warnOfPackages(runner)
	return nil
}

// warnOfPackages names the configurations in a monorepo's packages, which a runner
// that is started there reads in place of the root's.
func (n *nodeSetUp) warnOfPackages(runner string) {
	for _, folders := range []string{"*", "*/*"} {
		paths, _ := filepath.Glob(folders + "/" + runner + ".config.*") // the pattern is valid
		for _, path := range paths {
			text, _ := os.ReadFile(path) // one that cannot be read is named
			if isOwnFile(path) && !strings.Contains(string(text), npmPackage) {
				n.print(plain.Warning, "tests that are started in %s use its own %s, and call live services; run init there too", filepath.Dir(path), filepath.Base(path))
			}
		}
	}
}

const newConfig = "import { withRetake } from %q;\n\nexport default withRetake({});\n"

func (n *nodeSetUp) editConfig(runner, path string) error {
	if filepath.Ext(path) == ".json" {
		return n.editJestJSON(path)
	}
	module := npmPackage + "/" + runner
	text, _ := os.ReadFile(path) // one that cannot be read is left to the user
	source := string(text)
	if strings.Contains(source, module) {
		n.print(plain.Faint, "kept %s", path)
		return nil
	}
	if runner == "jest" && regexp.MustCompile(`(?m)^[^/\n]*\btest(Runner|Sequencer)\b`).MatchString(source) {
		n.leaveJestSettings(path)
		return nil
	}
	if edited, ok := jsconfig.Wrap(source, "withRetake", module); ok && isOwnFile(path) {
		return n.save(path, edited)
	}
	n.left = append(n.left, fmt.Sprintf("in %s, wrap what is exported:\n  import { withRetake } from %q;\n  export default withRetake(config);", path, module))
	return nil
}

// jestSettings are those that withRetake sets, for a configuration that is JSON.
func jestSettings() [][2]string {
	return [][2]string{{"testSequencer", npmPackage + "/jest-sequencer"}, {"testRunner", npmPackage + "/jest-runner"}}
}

func (n *nodeSetUp) editJestJSON(path string) error {
	document, err := readJSONObject(path)
	if err != nil {
		return err
	}
	edited := document
	for _, setting := range jestSettings() {
		keys := []string{setting[0]}
		if filepath.Base(path) == npmManifest {
			keys = []string{"jest", setting[0]}
		}
		if own := gjson.Get(document, strings.Join(keys, ".")); own.Exists() && own.Str != setting[1] || !isOwnFile(path) {
			n.leaveJestSettings(path)
			return nil
		}
		edited = jsconfig.Set(edited, setting[1], keys...)
	}
	return n.save(path, edited)
}

func (n *nodeSetUp) leaveJestSettings(path string) {
	lines := []string{"in " + path + ", give jest these settings; a sequencer of your own can extend retake's:"}
	for _, setting := range jestSettings() {
		lines = append(lines, fmt.Sprintf("  %q: %q,", setting[0], setting[1]))
	}
	n.left = append(n.left, strings.Join(lines, "\n"))
}

// preloadInScripts edits the scripts that run node:test, which has no configuration file.
func (n *nodeSetUp) preloadInScripts() error {
	const preload = "--require " + npmPackage + "/node-test"
	testFlag := regexp.MustCompile(`(\b(?:node|tsx)\s(?:[^&|;]*?\s)??)(--test(?:\s|$))`)
	scripts, manifest, found := gjson.Get(n.manifest, "scripts"), n.manifest, false
	if scripts.Exists() && !scripts.IsObject() {
		return usagef(`the "scripts" of %s are not an object; mend that, and run init again`, npmManifest)
	}
	for name, script := range scripts.Map() {
		found = found || testFlag.MatchString(script.Str)
		if testFlag.MatchString(script.Str) && !strings.Contains(script.Str, preload) {
			manifest = jsconfig.Set(manifest, testFlag.ReplaceAllString(script.Str, "${1}"+preload+" ${2}"), "scripts", name)
		}
	}
	if test := scripts.Get("test").Str; test == "" || strings.Contains(test, "no test specified") { // as npm init writes it
		manifest = jsconfig.Set(manifest, "node "+preload+" --test", "scripts", "test")
	} else if !found {
		n.left = append(n.left, "in "+npmManifest+", have the test script run:\n  node "+preload+" --test")
	}
	if err := n.save(npmManifest, manifest); err != nil {
		return err
	}
	n.print(plain.Warning, "a bare `node --test`, as an IDE runs it, calls live services unless the test file starts with:\n  import %q;", npmPackage+"/node-test")
	return nil
}

// save writes a file, unless it already holds the text.
func (n *nodeSetUp) save(path, text string) error {
	old, err := os.ReadFile(path)
	if string(old) == text {
		n.print(plain.Faint, "kept %s", path)
		return nil
	}
	verb := "edited"
	if err != nil {
		verb = "wrote"
	}
	if err := files.Write(path, []byte(text)); err != nil {
		return cannotSetUp(err)
	}
	n.print(plain.Normal, "%s %s", verb, path)
	return nil
}

// firstConfig returns the file with one of the stems that a runner would read, or "".
func firstConfig(stems ...string) string {
	for _, stem := range stems {
		for _, extension := range []string{".ts", ".js", ".mts", ".mjs", ".cts", ".cjs", ".json"} {
			if _, err := os.Stat(stem + extension); err == nil && (extension != ".json" || stem == "jest.config") {
				return stem + extension
			}
		}
	}
	return ""
}

// isOwnFile reports whether a path names a file of the project, and not one that it shares or has installed.
func isOwnFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil && filepath.IsLocal(path) && !strings.Contains(path, "node_modules")
}

// readJSONObject returns a file's text, or an empty object if there is no such file.
func readJSONObject(path string) (string, error) {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "{}\n", nil
	case err != nil:
		return "", failf(exitFailed, "%w", err)
	}
	if bare := strings.TrimPrefix(string(text), "\ufeff"); !gjson.Valid(bare) || !gjson.Parse(bare).IsObject() {
		return "", usagef("%s is not a JSON object; mend it, and run init again", path)
	}
	return string(text), nil
}

// isInstalled reports whether Node would find an npm package from the working folder.
func isInstalled(name string) bool {
	dir, _ := os.Getwd() // with none, the search starts and ends at "."
	for {
		if _, err := os.Stat(filepath.Join(dir, "node_modules", name)); err == nil {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
		dir = filepath.Dir(dir)
	}
}
