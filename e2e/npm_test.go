package e2e

import (
	"path/filepath"
	"slices"
	"testing"
)

// npmRetake is what `npx retake` runs.
const npmRetake = "node_modules/.bin/retake"

// An npmProject is a project that has installed the release's npm packages, on a machine with
// Node and no Go. Its test is [isolated].
type npmProject struct {
	*project
	path string // the only folder on PATH
}

// withRelease runs test in a namespace of its own, once the release is built.
func withRelease(t *testing.T, test func()) {
	t.Helper()
	t.Parallel()
	release(t)
	isolated(t, test)
}

// newNPMProject makes a project that runs under node from folders of testdata.
func newNPMProject(t *testing.T, node string, folders ...string) *npmProject {
	t.Helper()
	p := &npmProject{project: &project{t: t, dir: t.TempDir(), binary: tool(t, "env")}, path: t.TempDir()}
	link(t, node, filepath.Join(p.path, "node"))
	for _, name := range []string{"npm", "npx", "sh"} {
		link(t, tool(t, name), filepath.Join(p.path, name))
	}
	p.write("package.json", "{}\n")
	tarballs, _ := filepath.Glob(filepath.Join(release(t), "*.tgz")) // the pattern is valid
	p.run(0, nil, slices.Concat([]string{"npm", "install", "--save-dev", "--offline", "--no-audit"}, tarballs)...)
	p.remove("package.json") // a folder may bring its own, with packages that npm could not fetch
	for _, folder := range folders {
		p.add(folder)
	}

	// The runners and SDKs are linked in, since no registry can be reached.
	installed := npmFile(t, "runners", "node_modules")
	for _, pattern := range []string{"[^.]*", ".bin/*"} {
		entries, _ := filepath.Glob(filepath.Join(installed, pattern)) // the pattern is valid
		for _, entry := range entries {
			link(t, entry, filepath.Join(p.dir, "node_modules", entry[len(installed):]))
		}
	}
	return p
}

func (p *npmProject) env(more []string) []string {
	caches := []string{"NODE_COMPILE_CACHE=" + p.path + "/node-cache", "PWTEST_CACHE_DIR=" + p.path + "/playwright-cache"}
	return slices.Concat([]string{"PATH=" + p.path, "HOME=" + p.path, "NO_COLOR=1", "npm_config_update_notifier=false"}, caches, more)
}

// run runs a command with no wrapper, and demands its exit code.
func (p *npmProject) run(code int, env []string, command ...string) result {
	p.t.Helper()
	return p.retake(code, p.env(env), command...)
}
