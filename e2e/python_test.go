package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A venv is a virtual environment that has the release's wheel.
type venv struct{ bin string }

// installWheel installs the wheel beside an interpreter that has the modules.
func installWheel(t *testing.T, modules ...string) venv {
	t.Helper()
	wheels, _ := filepath.Glob(filepath.Join(release(t), "pytest_retake-*.whl")) // the pattern is valid
	dir := t.TempDir()
	v := venv{filepath.Join(dir, "bin")}
	for _, words := range [][]string{
		{python(t, modules...), "-m", "venv", "--without-pip", "--system-site-packages", dir},
		append([]string{v.program("python"), "-m", "pip", "install", "--isolated", "--no-index", "--disable-pip-version-check"}, wheels...),
	} {
		if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", words, err, out)
		}
	}
	return v
}

func (v venv) program(name string) string { return filepath.Join(v.bin, name) }

// A pythonProject runs the wheel's retake, and Python, with nothing on PATH.
type pythonProject struct {
	*project
	python string
}

// project returns a project that holds a folder of testdata.
func (v venv) project(t *testing.T, testdata string) pythonProject {
	t.Helper()
	p := pythonProject{&project{t: t, dir: t.TempDir(), binary: v.program("retake")}, v.program("python")}
	p.add(testdata)
	return p
}

// run runs a command with no wrapper, and demands its exit code.
func (p pythonProject) run(code int, env []string, command ...string) result {
	p.t.Helper()
	return (&project{t: p.t, dir: p.dir, binary: command[0]}).retake(code, env, command[1:]...)
}

// pytestCommand returns the command that runs tests, in the order of their files unless args give a seed.
func (p pythonProject) pytestCommand(args ...string) []string {
	if !strings.Contains(strings.Join(args, " "), "randomly") {
		args = append([]string{"-pno:randomly"}, args...)
	}
	return append([]string{p.python, "-m", "pytest", "-q", "-pno:cacheprovider"}, args...)
}

func (p pythonProject) pytest(code int, env []string, args ...string) result {
	p.t.Helper()
	return p.run(code, env, p.pytestCommand(args...)...)
}

// localModel serves a handler on loopback, and returns the variables of a user whose model it is.
func localModel(t *testing.T, handler http.Handler) []string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return []string{"OPENAI_BASE_URL=" + server.URL + "/v1", "OPENAI_API_KEY=" + planted + "-OPENAI-0123456789"}
}

func TestPythonStepsAndTools(t *testing.T) {
	t.Parallel()
	v := installWheel(t, "pytest_asyncio", "pytest_socket", "freezegun", "pydantic", "httpx", "aiohttp", "openai")

	t.Run("replay what they returned and raised", func(t *testing.T) {
		p := v.project(t, "python-steps")
		p.retake(0, nil, "init", "pytest")
		shown := func(r result) []string { return regexp.MustCompile(`shown: .*`).FindAllString(r.stdout, -1) }
		p.write("live", "")
		live := shown(p.pytest(0, localModel(t, tickets()), "-s", "--retake=record"))
		p.remove("live")
		if again := shown(p.pytest(0, nil, "-s")); len(live) != 9 || !slices.Equal(again, live) {
			t.Errorf("replay showed:\n%s\nthe live run showed:\n%s", strings.Join(again, "\n"), strings.Join(live, "\n"))
		}
		for _, step := range []string{"in_process", "in_thread", "in_pool", "with_httpx", "with_aiohttp"} {
			if filed, _ := filepath.Glob(filepath.Join(p.dir, "cassettes", "*", step+".1", "*.yaml")); len(filed) != 1 {
				t.Errorf("want one request under the step %s, got %q", step, filed)
			}
		}
	})

	t.Run("keep an error's headers but for the account", func(t *testing.T) {
		p := v.project(t, "python-steps")
		limited := localModel(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("OpenAI-Organization", "org-"+planted)
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		p.retake(0, limited, "record", "--", p.python, "limited.py").prints(`wait 7`)
		p.holdsNoKey()
		p.retake(0, nil, "replay", "--", p.python, "limited.py").prints(`wait 7`)
	})

	t.Run("fail a recording that could not be replayed", func(t *testing.T) {
		p := v.project(t, "python-steps")
		p.retake(1, nil, "record", "--", p.python, "unstorable.py", "result").says(`connect.*its result is or holds a Connection`)
		p.retake(1, nil, "record", "--", p.python, "unstorable.py", "argument").says(`count.*ignore=\["db"\]`)
	})

	t.Run("only run outside retake", func(t *testing.T) {
		p := v.project(t, "python-steps")
		p.write("live", "")
		p.pytest(0, localModel(t, tickets())).prints(`9 passed`)
		if _, err := os.Stat(filepath.Join(p.dir, "cassettes")); err == nil {
			t.Error("with no cassettes: setting, something was recorded")
		}
	})
}

func TestLangGraphWithSQLite(t *testing.T) {
	t.Parallel()
	release(t)
	isolated(t, func() {
		p := installWheel(t, "langgraph", "langchain_openai").project(t, "langgraph")
		env := localModel(t, script(func(results []string) turn {
			if len(results) == 0 {
				return turn{calls: []toolCall{{"find_order", object{"number": 1041}}}}
			}
			return turn{text: "I found " + results[0]}
		}))
		const fill = `import sqlite3; sqlite3.connect("shop.db").executescript("create table orders as select 1041 number, 'late' status")`
		p.run(0, nil, p.python, "-c", fill)
		replay := func(code int, env []string, flags ...string) result {
			t.Helper()
			return p.retake(code, env, slices.Concat([]string{"replay"}, flags, []string{"--", p.python, "graph.py"})...)
		}

		live := p.retake(0, env, "record", "--", p.python, "graph.py").prints(`sent: I found Order\(number=1041, status='late'\)`)
		p.holdsNoKey()
		p.remove("shop.db")
		p.remove("tool-ran")
		replay(0, nil, "--fail-unused").same(live)

		replay(5, []string{"PROMPT=Be kind."}).says(`recorded: "Be brief."\s+now: +"Be kind."`)
		replay(5, []string{"CUSTOMER=Bob"}).says(`is_vip(?s:.*)recorded: "Ann"\s+now: +"Bob"`)
		replay(0, nil, "--step-output", "is_vip=true").prints(`escalated`)
		replay(0, nil, "--fault", "think.1=429").same(live)
		p.remove("cassettes/find_order.1.json")
		replay(5, nil).says(`find_order`)
		if _, ran := p.files(".")["tool-ran"]; ran {
			t.Error("a tool ran in replay")
		}
	})
}

func TestPythonExample(t *testing.T) {
	t.Parallel()
	release(t)
	isolated(t, func() {
		p := installWheel(t, "openai", "pytest_socket").project(t, "../../examples/python")
		p.pytest(0, nil).prints(`2 passed`).says(`0 misses`)
	})
}
