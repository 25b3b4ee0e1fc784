package setup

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

	"github.com/retake/retake/internal/leaf/jsconfig"
	"github.com/retake/retake/internal/leaf/plain"
)

const (
	npmPackage  = "@retake/retake"
	npmManifest = "package.json"
)

// A nodeProject is a project whose test runner is one of Node's.
type nodeProject struct {
	*project
	// manifest is the text of package.json, or of an empty one.
	manifest string
	// left holds what the user still has to do.
	left []string
}

func (p *project) startVitest() (string, error) {
	return p.startNode("npx vitest run", func(n *nodeProject) error {
		return n.configure("vitest", firstConfig("vitest.config", "vite.config"))
	})
}

func (p *project) startPlaywright() (string, error) {
	return p.startNode("npx playwright test", func(n *nodeProject) error {
		return n.configure("playwright", firstConfig("playwright.config"))
	})
}

func (p *project) startJest() (string, error) {
	return p.startNode("npx jest", func(n *nodeProject) error {
		own := firstConfig("jest.config")
		if inManifest := gjson.Get(n.manifest, "jest"); inManifest.IsObject() {
			own = npmManifest
		} else if inManifest.Type == gjson.String {
			own = inManifest.Str
		}
		return n.configure("jest", own)
	})
}

func (p *project) startNodeTest() (string, error) {
	return p.startNode("npm test", (*nodeProject).preloadInScripts)
}

// startNode does what all runners need, and then calls edit for the rest. command runs the tests.
func (p *project) startNode(command string, edit func(*nodeProject) error) (string, error) {
	manifest, err := readJSONObject(npmManifest)
	if err != nil {
		return "", err
	}
	if err := p.nameCassettes(); err != nil {
		return "", err
	}
	n := &nodeProject{project: p, manifest: manifest}
	if !isInstalled(npmPackage) {
		n.left = append(n.left, "install the package, without which the tests cannot start:\n  npm install --save-dev "+npmPackage)
	}
	if err := edit(n); err != nil {
		return "", err
	}
	record := "run: RETAKE_MODE=record " + command
	if len(n.left) == 0 {
		return "next, " + record, nil
	}
	return "not done yet; " + strings.Join(append(n.left, record), "\nthen "), nil
}

// configure edits a runner's own configuration file, or writes one if own is empty. It
// also edits those that the project's scripts give to the runner.
func (n *nodeProject) configure(runner, own string) error {
	var paths []string
	if own != "" {
		paths = append(paths, own)
	} else if err := n.save(runner+".config.mjs", fmt.Sprintf(newConfig, npmPackage+"/"+runner)); err != nil {
		return err
	}
	// It finds the file in a script such as "vitest run --config unit.config.ts".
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
func (n *nodeProject) warnOfPackages(runner string) {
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

// editConfig adds retake to a configuration file, or notes how the user can.
func (n *nodeProject) editConfig(runner, path string) error {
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

type jestSetting struct{ name, value string }

// jestSettings are those that withRetake sets, for a configuration that is JSON.
func jestSettings() []jestSetting {
	return []jestSetting{{"testSequencer", npmPackage + "/jest-sequencer"}, {"testRunner", npmPackage + "/jest-runner"}}
}

func (n *nodeProject) editJestJSON(path string) error {
	document, err := readJSONObject(path)
	if err != nil {
		return err
	}
	edited := document
	for _, setting := range jestSettings() {
		keys := []string{setting.name}
		if filepath.Base(path) == npmManifest {
			keys = []string{"jest", setting.name}
		}
		current := gjson.Get(document, strings.Join(keys, "."))
		isTaken := current.Exists() && current.Str != setting.value
		if isTaken || !isOwnFile(path) {
			n.leaveJestSettings(path)
			return nil
		}
		edited = jsconfig.Set(edited, setting.value, keys...)
	}
	return n.save(path, edited)
}

func (n *nodeProject) leaveJestSettings(path string) {
	lines := []string{"in " + path + ", give jest these settings; a sequencer of your own can extend retake's:"}
	for _, setting := range jestSettings() {
		lines = append(lines, fmt.Sprintf("  %q: %q,", setting.name, setting.value))
	}
	n.left = append(n.left, strings.Join(lines, "\n"))
}

// preloadInScripts edits the scripts that run node:test, which has no configuration file.
func (n *nodeProject) preloadInScripts() error {
	const preload = "--require " + npmPackage + "/node-test"
	testFlag := regexp.MustCompile(`(\b(?:node|tsx)\s(?:[^&|;]*?\s)??)(--test(?:\s|$))`)
	scripts := gjson.Get(n.manifest, "scripts")
	if scripts.Exists() && !scripts.IsObject() {
		return fmt.Errorf(`the "scripts" of %s are not an object; mend that, and run init again`, npmManifest)
	}
	manifest, found := n.manifest, false
	for name, script := range scripts.Map() {
		if !testFlag.MatchString(script.Str) {
			continue
		}
		found = true
		if !strings.Contains(script.Str, preload) {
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
		return "", &FileError{err}
	}
	if bare := strings.TrimPrefix(string(text), "\ufeff"); !gjson.Valid(bare) || !gjson.Parse(bare).IsObject() {
		return "", fmt.Errorf("%s is not a JSON object; mend it, and run init again", path)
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
