package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A suite's tests all send the same requests. While recording, each notes its
// replies under seen/; in replay it demands the same again.
type suite struct {
	// run returns the command that runs it with workers, in the order of a seed.
	run func(seed int) []string
	// only holds the arguments that pick the test named "second".
	only []string
	// scopes is how many scopes it records.
	scopes int
}

func (s suite) check(p *project) {
	t := p.t
	t.Helper()
	u := serve(t, tickets())
	p.record(u, s.run(0)...)
	before, scopes := p.files("cassettes"), map[string]bool{}
	for path := range before {
		if strings.HasSuffix(path, ".yaml") {
			scopes[filepath.Dir(path)] = true
		}
	}
	if len(scopes) != s.scopes || scopes["."] {
		t.Fatalf("want %d scopes and nothing outside them, got %q", s.scopes, slices.Sorted(maps.Keys(scopes)))
	}

	p.record(u, append(s.run(0), s.only...)...).says(`0 new, [1-9] replaced`)
	for path, content := range p.files("cassettes") {
		if changed := content != before[path]; changed != strings.Contains(path, "second") {
			t.Errorf("after one test was recorded again, %s changed: %v", path, changed)
		}
	}

	u.Close()
	for seed := 1; seed <= 20; seed++ {
		p.replay(0, append([]string{"--fail-unused", "--all"}, s.run(seed)...)...).says(`retake: \d+ hits, 0 misses`)
	}
}

func TestPytestWithXdist(t *testing.T) {
	t.Parallel()
	python := python(t, "xdist", "pytest_randomly", "httpx", "httpx2", "requests", "aiohttp")
	p := newProject(t)
	p.add("pytest")
	p.add("pytest-released")
	suite{
		run: func(seed int) []string {
			return []string{python, "-m", "pytest", "--import-mode=importlib", "-n2", "-p", "no:cacheprovider", fmt.Sprint("--randomly-seed=", seed)}
		},
		only: []string{"-k", "second"}, scopes: 12,
	}.check(p)
}

func TestVitestWithWorkers(t *testing.T) {
	t.Parallel()
	node, vitest := tool(t, "node"), nodeFile(t, "node_modules/vitest/vitest.mjs")
	p := newProject(t)
	p.add("vitest")
	p.add("vitest-released")
	link(t, nodeFile(t, "node_modules"), filepath.Join(p.dir, "node_modules"))
	suite{
		run: func(seed int) []string {
			pool := []string{"--pool=forks", "--pool=threads"}[seed%2]
			return []string{node, vitest, "run", pool, "--maxWorkers=2", "--no-cache", "--sequence.shuffle", fmt.Sprint("--sequence.seed=", seed)}
		},
		only: []string{"alone", "-t", "second"}, scopes: 10,
	}.check(p)
}
