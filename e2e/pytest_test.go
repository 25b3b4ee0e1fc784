package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// inProcess runs pytest as an IDE does, so that retake has to run beside it.
const inProcess = `import pytest, sys; sys.exit(pytest.main(["-q", "-pno:randomly", "-pno:cacheprovider", *sys.argv[1:]]))`

func TestPytestPlugin(t *testing.T) {
	t.Parallel()
	v := installWheel(t, "xdist", "pytest_randomly", "pytest_rerunfailures")
	// recorded returns a project that has recorded a file of tests, and the variables to do so again.
	recorded := func(t *testing.T, file string) (pythonProject, []string) {
		t.Helper()
		p, live := v.project(t, "plugin"), localModel(t, tickets())
		p.retake(0, nil, "init", "pytest")
		p.pytest(0, live, "--retake=record", file)
		p.holdsNoKey()
		return p, live
	}
	const orders, server, killed = "tests/test_orders.py", "tests/test_server.py", "tests/test_killed.py"

	t.Run("replays however it is started", func(t *testing.T) {
		p, _ := recorded(t, orders)
		for seed, spread := range []string{"load", "loadgroup"} {
			p.pytest(0, nil, orders, "-n2", "--dist", spread, fmt.Sprint("--randomly-seed=", seed)).prints(`6 passed, 1 xfailed`)
		}
		p.pytest(0, nil, orders+"::test_third").says(`retake: 3 hits, 0 misses`)
		p.replay(0, p.pytestCommand(orders)...)
		p.replay(5, p.pytestCommand(orders, "--retake=record")...).says(`--retake=record contradicts`)
		p.pytest(5, nil, orders, "-k", "nothing").prints(`7 deselected`)

		inside, outside := p, p
		inside.project = &project{t: t, dir: filepath.Join(p.dir, "tests")}
		inside.run(0, nil, p.python, "-c", inProcess, "--confcutdir=..", "test_orders.py").says(`0 misses`)
		outside.project = &project{t: t, dir: filepath.Dir(p.dir)}
		outside.pytest(0, nil, filepath.Join(filepath.Base(p.dir), orders)).says(`0 misses`)
	})

	t.Run("serves each worker what all of them set up", func(t *testing.T) {
		p, everywhere := v.project(t, "plugin"), []string{"tests/test_workers.py", "-n2", "--dist=each"}
		p.retake(0, nil, "init", "pytest")
		p.pytest(0, localModel(t, tickets()), append(everywhere, "--retake=record")...)
		p.pytest(0, nil, everywhere...).says(`retake: 6 hits, 0 misses, 2 calls`)
	})

	t.Run("tells each worker's set-up the same while recording", func(t *testing.T) {
		const file = "tests/test_told.py"
		p := v.project(t, "plugin")
		p.retake(0, nil, "init", "pytest")
		live := localModel(t, tickets())
		for _, env := range [][]string{live, append(live, "FIRST_TRY_FAILS=yes")} {
			p.pytest(0, env, file, "-n2", "--reruns=1", "--retake=record")
			p.pytest(0, nil, file).prints(`6 passed`).says(`retake: 10 hits, 0 misses`)
		}
	})

	t.Run("tells apart shared fixtures of one name", func(t *testing.T) {
		p, _ := recorded(t, "tests/namesakes")
		p.pytest(0, nil, "tests/namesakes", "--randomly-seed=1").prints(`8 passed`)
	})

	t.Run("replays async clients that outlive their event loop", func(t *testing.T) {
		const file = "tests/test_loops.py"
		p, live := recorded(t, file)
		p.pytest(0, nil, file, "-k", "second").says(`retake: 2 hits, 0 misses`)
		p.pytest(0, []string{"AGENT=shop-sdk"}, file).says(`retake: 4 hits, 0 misses`)

		// Without the package, the proxy has only the clients' own headers to go by.
		alone := p.pytestCommand("-pno:retake", file)
		p.retake(0, live, append([]string{"record", "--"}, alone...)...).says(`retake: 4 exchanges`)
		p.replay(0, alone...).says(`retake: 4 hits, 0 misses`)
	})

	t.Run("gives each of equal requests that are sent at once its own reply", func(t *testing.T) {
		p, _ := recorded(t, "tests/test_lanes.py")
		p.pytest(0, []string{"REVERSED=yes"}, "tests/test_lanes.py").prints(`3 passed`)
	})

	t.Run("removes a key that a test loads", func(t *testing.T) {
		p, live := v.project(t, "plugin"), localModel(t, tickets())
		p.retake(0, nil, "init", "pytest")
		p.pytest(0, append(live, "VAULT_REPLY="+loadedKey, "LATIN_1=caf\xe9"), "--retake=record", "tests/test_loaded.py")
		p.holdsNoKey()
		p.pytest(0, nil, "tests/test_loaded.py")
	})

	t.Run("shows a miss as its test's failure", func(t *testing.T) {
		p, _ := recorded(t, orders)
		for _, command := range [][]string{p.pytestCommand(orders, "-n2"), {p.python, "-c", inProcess, orders}} {
			p.run(1, []string{"ORDER=1177"}, command...).
				prints(`_ test_hides_errors _+\n(.*\n)?retake: .*no recording for GET (?s:.*)1041(?s:.*)1177`).
				prints(`FAILED \S+test_known_bug`).prints(`FAILED \S+test_skips_on_errors`).prints(`3 failed, 4 passed`)
		}
	})

	t.Run("publishes each test's take alone", func(t *testing.T) {
		p, live := recorded(t, orders)
		p.changesOnly(func() { p.pytest(0, live, "--retake=record", orders+"::test_second") }, "second")
		p.changesOnly(func() {
			p.pytest(1, append(live, "RETAKE_MODE=record", "BREAK=test_second"), orders, "-k", "first or second or bug")
		}, "first", "bug")
		p.changesOnly(func() { p.pytest(1, append(live, "BREAK=test_third"), "--retake=record", orders+"::test_third") })
		p.changesOnly(func() { p.pytest(0, append(live, "BREAK=test_known_bug"), "--retake=record", orders, "-k", "bug") })
		p.changesOnly(func() { p.pytest(0, live, "--retake=record", "--setup-only", orders) })
		p.changesOnly(func() { p.pytest(0, live, "--retake=missing", orders) })
		p.pytest(0, nil, orders)
	})

	t.Run("records one test against the set-up that others were recorded with", func(t *testing.T) {
		const file = "tests/test_threads.py"
		p, service := v.project(t, "plugin"), &threadService{}
		live := localModel(t, service.handler())
		p.retake(0, nil, "init", "pytest")
		p.pytest(0, live, "--retake=record", file)
		for _, only := range [][]string{{file + "::test_run[two]"}, {file, "-k", "two"}, {file, "--deselect", file + "::test_run[one]"}} {
			p.changesOnly(func() {
				p.pytest(0, live, append(only, "--retake=record")...).says(`"::thread\[0\].*" keeps its replies`)
			}, "two")
			p.pytest(0, nil, file).prints(`2 passed`)
		}
		p.changesOnly(func() { p.pytest(0, live, "--retake=record", file) }, "one", "two", "thread", unscoped)
		service.open.Range(func(id, _ any) bool {
			t.Errorf("the thread %s was never deleted", id)
			return true
		})
	})

	t.Run("gives a dev server the running test's scope", func(t *testing.T) {
		p, live := recorded(t, server)
		p.pytest(0, nil, server, "-k", "help")
		p.changesOnly(func() { p.pytest(0, live, "--retake=record", server, "-k", "cart") }, "cart")
		p.pytest(0, nil, server, "-n2", "--randomly-seed=1").says(`3 hits, 0 misses`)
	})

	t.Run("loses nothing when it is killed", func(t *testing.T) {
		p, live := recorded(t, killed)
		for _, command := range [][]string{p.pytestCommand(killed), {p.python, "-c", inProcess, killed}} {
			p.changesOnly(func() { p.killedRun(append(live, "RETAKE_MODE=record"), command) }, "before", "login")
			p.pytest(0, nil, killed)
		}
	})

	t.Run("does nothing with no cassettes setting", func(t *testing.T) {
		p, live := v.project(t, "plugin"), localModel(t, tickets())
		p.write("retake.yaml", "block: [ads.test]\n")
		if r := p.pytest(0, live, orders); r.stderr != "" || strings.Contains(r.stdout, "retake") {
			t.Errorf("retake spoke:\n%s%s", r.stdout, r.stderr)
		}
		p.pytest(4, live, orders, "--retake=record").says(`retake init`)
	})
}

// A threadService makes, uses and deletes threads, each with a new id.
type threadService struct{ open sync.Map }

func (s *threadService) handler() http.Handler {
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, exists bool, thread string) {
		w.Header().Set("Content-Type", "application/json")
		if !exists {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `{"id": "run_%s", "thread_id": %q}`, rand.Text(), thread)
	}
	mux.HandleFunc("POST /v1/threads", func(w http.ResponseWriter, _ *http.Request) {
		id := "thread_" + rand.Text()
		s.open.Store(id, true)
		fmt.Fprintf(w, `{"id": %q}`, id)
	})
	mux.HandleFunc("POST /v1/threads/{id}/runs", func(w http.ResponseWriter, r *http.Request) {
		_, exists := s.open.Load(r.PathValue("id"))
		answer(w, exists, r.PathValue("id"))
	})
	mux.HandleFunc("DELETE /v1/threads/{id}", func(w http.ResponseWriter, r *http.Request) {
		_, existed := s.open.LoadAndDelete(r.PathValue("id"))
		answer(w, existed, r.PathValue("id"))
	})
	return mux
}

// killedRun runs a command that kills itself, and returns when all that it started has ended.
func (p pythonProject) killedRun(env, command []string) {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), tool(p.t, "sh"), append([]string{"-c", `KILL=$$ exec "$@"`, "sh"}, command...)...)
	cmd.Dir, cmd.Env = p.dir, env
	// retake inherits this pipe, so it stays open for as long as a retake lives.
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.t.Fatal(err)
	}
	said, _ := io.ReadAll(stderr) // only to explain a failure
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != -1 {
		p.t.Fatalf("want pytest to be killed, got %v\n%s", err, said)
	}
}

func TestPytestRefusesDirectConnectionsWithNoGuard(t *testing.T) {
	t.Parallel()
	release(t)
	isolated(t, func() {
		p := installWheel(t, "pytest_randomly").project(t, "plugin")
		p.retake(0, nil, "init", "pytest")
		p.run(1, localModel(t, tickets()), p.python, "-c", inProcess, "tests/test_direct.py").prints(`retake: .*api\.shop\.test`)
	})
}

// The oldest Python and pytest run the package from the checkout, and the first version's files too.
func TestPytestFromACheckout(t *testing.T) {
	t.Parallel()
	all := pythons(t, "pytest")
	oldest := all[len(all)-1]
	p := pythonProject{newProject(t), oldest}
	p.write("test_one.py", `import os, urllib.request
def test_one():
    print(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"]).read())
`)
	pytest := filepath.Join(filepath.Dir(oldest), "pytest")
	checkout := []string{"PYTHONPATH=" + abs(t, "..", "sdk", "python"), "PYTHONDONTWRITEBYTECODE=1", "PATH=" + filepath.Dir(p.binary)}

	p.add("pytest-released")
	p.retake(0, localModel(t, tickets()), "record", "--", pytest)
	p.retake(0, nil, "init", "pytest")
	p.run(0, checkout, pytest).says(`retake: 1 hit, 0 misses`)
	p.remove("conftest.py")
	p.remove("retake_scope.py")
	p.run(0, checkout, pytest).says(`retake: 1 hit, 0 misses`)
}
