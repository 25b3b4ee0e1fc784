package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A nodeRunner has a suite in testdata/runners, whose tests check.cjs describes.
type nodeRunner struct {
	name, folder string
	// plain is what a user types. The rest are arguments for node.
	plain    []string
	shuffled func(seed int) []string
	// only runs the tests whose names match. They are in the file "alone", and run one at a time.
	only func(pattern string) []string
	// embedded runs that file in the way of an editor, so that retake must run beside it.
	embedded []string
	// scopes is how many scopes the suite records.
	scopes int
	// failure matches the report of the test "first" as it fails with a miss.
	failure string
}

const (
	vitestScript     = "node_modules/vitest/vitest.mjs"
	jestScript       = "node_modules/jest/bin/jest.js"
	playwrightScript = "node_modules/@playwright/test/cli.js"
	nodeTestPreload  = "--require=@retake/retake/node-test"
	missReport       = `retake: no recording for GET https://api\.shop\.test/ticket\?page=2`
)

var nodeRunners = []nodeRunner{
	{
		name: "vitest", folder: "vitest", plain: []string{"npx", "vitest", "run"}, scopes: 16,
		shuffled: func(seed int) []string {
			workers := []string{"--maxWorkers=2"}
			if seed == 2 { // one process runs both files
				workers = []string{"--maxWorkers=1", "--no-isolate"}
			}
			return append([]string{vitestScript, "run", "--sequence.shuffle", fmt.Sprint("--sequence.seed=", seed)}, workers...)
		},
		only: func(pattern string) []string {
			return []string{vitestScript, "run", "--pool=threads", "--maxWorkers=1", "-t", pattern}
		},
		embedded: []string{"ide.cjs", vitestScript, "run", "alone", "--pool=threads"},
		failure:  `FAIL +alone.test.mjs > first\nError: ` + missReport,
	},
	{
		name: "jest", folder: "jest", plain: []string{"npx", "jest"}, scopes: 11,
		shuffled: func(seed int) []string {
			return []string{jestScript, "--maxWorkers=2", "--workerIdleMemoryLimit=8GB", "--randomize", fmt.Sprint("--seed=", seed)}
		},
		only:     func(pattern string) []string { return []string{jestScript, "alone", "-t", pattern} },
		embedded: []string{"ide.cjs", jestScript, "alone", "--runInBand"},
		failure:  `● first\s+` + missReport,
	},
	{
		name: "node:test", folder: "node", plain: []string{"npm", "test"}, scopes: 11,
		shuffled: func(seed int) []string {
			files := []string{"alone.test.mjs", "together.test.mjs"}
			return []string{nodeTestPreload, "--test", "--test-concurrency=2", files[seed%2], files[1-seed%2]}
		},
		only: func(pattern string) []string {
			return []string{nodeTestPreload, "--test", "--test-reporter=spec", "--test-name-pattern=" + pattern, "alone.test.mjs"}
		},
		embedded: []string{"--inspect=127.0.0.1:0", nodeTestPreload, "alone.test.mjs"},
		failure:  `✖ first \(.*\n +\[Error: ` + missReport,
	},
	{
		name: "playwright", folder: "playwright", plain: []string{"npx", "playwright", "test"}, scopes: 9,
		shuffled: func(seed int) []string {
			return []string{playwrightScript, "test", "--workers=2", "--fully-parallel", fmt.Sprint("--shuffle=", seed)}
		},
		only:     func(pattern string) []string { return []string{playwrightScript, "test", "alone", "-g", pattern} },
		embedded: []string{"ide.cjs", playwrightScript, "test", "alone"},
		failure:  `› first ─*\s+Error: ` + missReport,
	},
}

func TestNodeRunners(t *testing.T) {
	t.Parallel()
	for _, r := range nodeRunners {
		t.Run(r.folder, func(t *testing.T) { withRelease(t, func() { r.setUp(t, tool(t, "node")).check() }) })
	}
	// This one's hooks are into Node itself.
	t.Run("node24", func(t *testing.T) {
		withRelease(t, func() {
			s := nodeRunners[2].setUp(t, nodeWhere(t, "major >= 24"))
			s.recordsAndReplays()
			s.replays(0, nil, s.plain) // Node looks for test files among the recordings too
			s.showsMisses()
		})
	})
}

// A nodeSuite is a runner's suite in a project.
type nodeSuite struct {
	nodeRunner
	*npmProject
	net *internet
	// hanging gets a value when a test has asked for /hang, which is never answered.
	hanging chan struct{}
}

func (r nodeRunner) setUp(t *testing.T, node string) *nodeSuite {
	t.Helper()
	s := &nodeSuite{nodeRunner: r, hanging: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	mux.Handle("/", tickets())
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, req *http.Request) {
		s.hanging <- struct{}{}
		<-req.Context().Done()
	})
	s.net = newInternet(t, mux)
	s.npmProject = newNPMProject(t, node, "runners/common", "runners/"+r.folder)
	s.run(0, nil, npmRetake, "init", r.name).prints(`next, run: RETAKE_MODE=record ` + strings.Join(r.plain, " "))
	return s
}

func (s *nodeSuite) check() {
	s.doesNothingUnset()
	s.recordsAndReplays()
	s.recordsTestByTest()
	s.showsMisses()
	s.runsEmbedded()
	s.outlivesNoRunner()
}

func (s *nodeSuite) live(more ...string) []string {
	return slices.Concat(s.net.env(), []string{"RETAKE_MODE=record", "VAULT_REPLY=" + loadedKey, "CHROMIUM=" + tool(s.t, "chromium")}, more)
}

func node(args []string) []string { return append([]string{"node"}, args...) }

// replays runs a command with no keys, and demands that no connection reaches the servers.
func (s *nodeSuite) replays(code int, env, command []string) result {
	s.t.Helper()
	before := s.net.connections.Load()
	r := s.run(code, append(env, "CHROMIUM="+tool(s.t, "chromium")), command...)
	if made := s.net.connections.Load() - before; made > 0 {
		s.t.Fatalf("a replay of %s made %d live connections\n%s", command, made, r.stderr)
	}
	return r
}

func (s *nodeSuite) doesNothingUnset() {
	settings := s.files(".")["retake.yaml"]
	s.write("retake.yaml", "")
	r := s.run(0, append(s.net.env(), "NODE_EXTRA_CA_CERTS="+s.net.certFile), node(s.only("expected"))...)
	if _, err := os.Stat(filepath.Join(s.dir, "cassettes")); err == nil || strings.Contains(r.stderr, "retake:") || s.net.connections.Load() == 0 {
		s.t.Fatalf("with no cassettes setting, the tests did not simply run live:\n%s", r.stderr)
	}
	s.write("retake.yaml", settings)
}

func (s *nodeSuite) recordsAndReplays() {
	if scopes := s.changes(func() { s.run(0, s.live(), s.plain...) }); len(scopes) != s.scopes {
		s.t.Fatalf("want %d scopes, got %q", s.scopes, scopes)
	}
	for path, content := range s.files("cassettes") {
		if strings.Contains(content, planted) {
			s.t.Errorf("%s holds a key:\n%s", path, content)
		}
	}
	s.replays(0, nil, node(s.shuffled(1))).says(`retake: \d+ hits, 0 misses`)
	s.replays(0, nil, append([]string{npmRetake, "replay", "--fail-unused", "--all", "--"}, node(s.shuffled(2))...))
}

// Both "first" and "second" make their requests through a server that they start, send what their
// file's set-up was told, and leave a request to the background.
func (s *nodeSuite) recordsTestByTest() {
	setUp := s.files("seen")["set-up"]
	s.changesOnly(func() { s.run(0, s.live(), node(s.only("second"))...) }, "second")
	s.changesOnly(func() { s.run(1, s.live("FAIL=first"), node(s.only("first|second"))...) }, "second")
	s.changesOnly(func() { s.run(0, s.live("EARLY=expected"), node(s.only("expected"))...) })
	s.write("seen/set-up", setUp) // the set-up's tool has run live, and its new result was kept aside
	s.replays(0, nil, node(s.only("first|second")))
}

func (s *nodeSuite) showsMisses() {
	r := s.replays(1, []string{"MISS=first"}, node(s.only("first|second")))
	r.match(r.stdout+r.stderr, s.failure)
	s.replays(1, []string{"MISS=expected"}, node(s.only("expected")))
}

func (s *nodeSuite) runsEmbedded() {
	if r := s.run(0, s.live(), node(s.embedded)...).says(`retake: .* replaced`); strings.Contains(r.stderr, "keeps its replies") {
		s.t.Errorf("a run of a whole file did not renew its set-up:\n%s", r.stderr)
	}
	s.replays(0, nil, node(s.embedded)).says(`retake: \d+ hits, 0 misses`)
	r := s.replays(1, []string{"DIRECT=first"}, node(s.embedded))
	r.match(r.stdout+r.stderr, `retake: .*203\.0\.113\.10`)
}

// outlivesNoRunner kills a recording run in its second test.
func (s *nodeSuite) outlivesNoRunner() {
	s.changesOnly(func() {
		cmd := exec.CommandContext(s.t.Context(), filepath.Join(s.path, "node"), s.only("first|second")...)
		cmd.Dir, cmd.Env = s.dir, s.env(s.live("HANG=second", "TMPDIR="+s.t.TempDir()))
		cmd.Stderr = &strings.Builder{} // Wait returns once every process that holds this pipe has ended
		if err := cmd.Start(); err != nil {
			s.t.Fatal(err)
		}
		<-s.hanging
		if err := cmd.Process.Kill(); err != nil {
			s.t.Fatal(err)
		}
		_ = cmd.Wait() // it was killed
	}, "first")
}

func TestVitestPackageWithTheCopiedFile(t *testing.T) {
	withRelease(t, func() {
		p := newNPMProject(t, tool(t, "node"), "vitest", "vitest-released")
		tests, u := []string{"node", vitestScript, "run"}, serve(t, tickets())
		p.run(0, u.env(), slices.Concat([]string{npmRetake, "record"}, u.flags(), []string{"--"}, tests)...)
		u.Close()
		p.run(0, nil, npmRetake, "init", "vitest")
		p.run(0, nil, tests...).says(`retake: \d+ hits, 0 misses`)
		p.remove("retake.setup.mjs")
		p.write("vitest.config.mjs", strings.Replace(p.files(".")["vitest.config.mjs"], `"./retake.setup.mjs"`, "", 1))
		p.run(0, nil, tests...).says(`retake: \d+ hits, 0 misses`)
	})
}

// Before 4.1, vitest has no hook around a test or a describe block.
func TestVitest3(t *testing.T) {
	withRelease(t, func() {
		s := nodeRunners[0].setUp(t, tool(t, "node"))
		s.remove("node_modules/vitest")
		link(t, npmFile(t, "vitest3", "node_modules/vitest"), filepath.Join(s.dir, "node_modules", "vitest"))
		s.plain = []string{"node", vitestScript, "run"}
		s.recordsAndReplays()
		s.recordsTestByTest()
		s.replays(0, nil, node(s.only("together c|later d"))).says(`retake: \d+ hits, 0 misses`).prints(`RUN +v3\.`)
	})
}
