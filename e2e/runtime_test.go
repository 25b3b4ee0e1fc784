package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// binDir holds the programs that the tests build.
var binDir string

func TestMain(m *testing.M) {
	if binDir = os.Getenv(isolatedVar); binDir != "" {
		m.Run()
		return
	}
	var err error
	if binDir, err = os.MkdirTemp("", "retake-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binDir) //nolint:errcheck // the results stand either way
	m.Run()
}

var (
	retakeBinary = goProgram("retake", "-C", "..", "./cmd/retake")
	racingBinary = goProgram("retake-race", "-C", "..", "-race", "./cmd/retake")
	goagent      = goProgram("goagent", "./goagent")
	forbid       = goProgram("forbid", "./forbid")
	directClient = goProgram("direct", "./direct")
)

// goProgram returns a function that builds a Go program on its first call. The last
// of args is the package.
func goProgram(name string, args ...string) func(*testing.T) string {
	build := sync.OnceValues(func() ([]byte, error) {
		if os.Getenv(isolatedVar) != "" {
			return nil, nil // the test's parent built it, where modules can be fetched
		}
		last := len(args) - 1
		words := append(append([]string{"build"}, args[:last]...), "-o", filepath.Join(binDir, name), args[last])
		return exec.Command("go", words...).CombinedOutput()
	})
	return func(t *testing.T) string {
		t.Helper()
		if out, err := build(); err != nil {
			t.Fatalf("build %s: %v\n%s", name, err, out)
		}
		return filepath.Join(binDir, name)
	}
}

func absent(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is absent, and CI is set", what)
	}
	t.Skipf("%s is absent; .ci/run installs it", what)
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		absent(t, name)
	}
	return path
}

func abs(t *testing.T, elem ...string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// shared returns the path of a file in the folder of models and real cassettes
// beside the checkout, which not every checkout has.
func shared(t *testing.T, name string) string {
	t.Helper()
	path := abs(t, "..", "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skip(err)
	}
	return path
}

// runtimes returns the program on PATH, and those that a variable lists.
func runtimes(t *testing.T, name, variable string) []string {
	t.Helper()
	return append([]string{tool(t, name)}, filepath.SplitList(os.Getenv(variable))...)
}

// pythons returns the interpreters that have the modules, and at least one.
func pythons(t *testing.T, modules ...string) []string {
	t.Helper()
	const check = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
	paths := slices.DeleteFunc(runtimes(t, "python3", "RETAKE_E2E_PYTHONS"), func(path string) bool {
		return exec.Command(path, append([]string{"-c", check}, modules...)...).Run() != nil
	})
	if len(paths) == 0 {
		absent(t, "one of the Python modules "+strings.Join(modules, ", "))
	}
	return paths
}

// python returns an interpreter that has the modules.
func python(t *testing.T, modules ...string) string {
	t.Helper()
	return pythons(t, modules...)[0]
}

// nodeFile returns the path of a file in the npm project of SDKs and test runners.
func nodeFile(t *testing.T, name string) string {
	t.Helper()
	return npmFile(t, "node", name)
}

// npmFile returns the path of a file in one of testdata's npm projects.
func npmFile(t *testing.T, dir, name string) string {
	t.Helper()
	if _, err := os.Stat(abs(t, "testdata", dir, "node_modules")); err != nil {
		absent(t, "testdata/"+dir+"/node_modules")
	}
	return abs(t, "testdata", dir, name)
}

// nodeWhere returns a node whose version meets a condition, such as "major >= 22".
func nodeWhere(t *testing.T, condition string) string {
	t.Helper()
	check := "const major = parseInt(process.versions.node); process.exit(" + condition + " ? 0 : 1)"
	for _, node := range runtimes(t, "node", "RETAKE_E2E_NODES") {
		if exec.Command(node, "-e", check).Run() == nil {
			return node
		}
	}
	absent(t, "a node with "+condition)
	return ""
}

// eachNode runs test with every node, since they differ in how they find a proxy.
func eachNode(t *testing.T, test func(t *testing.T, node string)) {
	t.Helper()
	for _, node := range runtimes(t, "node", "RETAKE_E2E_NODES") {
		version, err := exec.Command(node, "--version").Output()
		if err != nil {
			t.Fatalf("%s: %v", node, err)
		}
		t.Run(strings.TrimSpace(string(version)), func(t *testing.T) {
			t.Parallel()
			test(t, node)
		})
	}
}
