package cmd_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "github.com/retake/retake"
	module = root + "/"
)

// layers lists the packages from the top down. Each stands for its sub-packages
// too, and any that is not listed is a leaf.
var layers = [][]string{
	{"cmd", "bench"},
	{"internal/explain", "internal/testkit"},
	{"engine", "record", "replay", root},
	{"internal/run"},
	{"fixtures"},
	{"cassettes"},
	{"internal/storage"},
	{"ledger"},
}

func placeOf(pkg string) (layer int, family string) {
	for i, families := range layers {
		for _, family := range families {
			if pkg == family || strings.HasPrefix(pkg, family+"/") {
				return i, family
			}
		}
	}
	return len(layers), "leaves"
}

func goList(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestImportsRunDownwards(t *testing.T) {
	imports := 0
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, root+"/...")) {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], module)
		layer, family := placeOf(pkg)
		for _, path := range paths[1:] {
			imported, own := strings.CutPrefix(path, module)
			if below, other := placeOf(imported); own && other != family {
				imports++
				if below <= layer {
					t.Errorf("%s imports %s, which is not below it", pkg, imported)
				}
			}
		}
	}
	if imports == 0 {
		t.Error("found no imports")
	}
}

func TestTransportsStandAlone(t *testing.T) {
	deps := strings.Fields(goList(t, "-deps", module+"record", module+"replay/..."))
	if !slices.Contains(deps, module+"cassettes") {
		t.Fatalf("not the dependencies: %v", deps)
	}
	for _, dep := range deps {
		for _, heavy := range []string{module + "engine", "cobra", "jsonschema", "expr-lang"} {
			if strings.Contains(dep, heavy) {
				t.Errorf("importing record or replay compiles %s", dep)
			}
		}
	}
}
