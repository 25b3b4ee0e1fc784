package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// An agent is a program in testdata/agents/project, and the model that it talks to.
type agent struct {
	file  string
	model script
	// hosts are the real hosts that it calls.
	hosts []string
	// prints matches its output, which is alike on all runs.
	prints string
	// traces is whether it sends traces to its model's host.
	traces bool
}

const shipped = `^Shipped <lamp> and <desk>\. ` + answer + `\n$`

var agents = map[string]agent{
	"langgraph":     {file: "langgraph.mjs", model: shopkeeper, prints: shipped},
	"openai-agents": {file: "openai-agents.mjs", model: shopkeeper, prints: shipped, hosts: []string{"api.openai.com"}, traces: true},
	"codex":         {file: "codex.sh", model: coder, prints: `^They are in <project>/orders\.txt\. ` + answer + `\n$`},
}

func TestAgentsReplayElsewhereOnAnotherDay(t *testing.T) {
	t.Parallel()
	for name, a := range agents {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			isolated(t, func() { a.check(t) })
		})
	}
}

func (a agent) check(t *testing.T) {
	t.Helper()
	command := a.command(t)
	var traces atomic.Int32
	u := serve(t, a.handler(&traces), a.hosts...)
	p, env := laptop.checkOut(t, filepath.Join("testdata", "agents", "project"))
	live := p.retake(0, append(env, u.env()...), slices.Concat([]string{"record"}, u.flags(), command)...).prints(a.prints)
	u.Close()
	p.holdsNoKey()
	if sent := traces.Load() > 0; sent != a.traces {
		t.Errorf("traces reached the upstream: %v, want %v", sent, a.traces)
	}
	for path, content := range p.files("cassettes") {
		if telemetry.MatchString(content) {
			t.Errorf("%s is a recording of telemetry", path)
		}
	}

	// Each of these agents makes ids, so there is always a rule to learn.
	replay := append([]string{"replay"}, command...)
	p, env = runner.checkOut(t, p.dir)
	p.retake(5, env, slices.Insert(slices.Clone(replay), 1, "--learn")...)
	rules := p.files(".")["retake.yaml"]
	t.Logf("learnt:\n%s", rules)
	for range 20 {
		p, env = runner.checkOut(t, p.dir)
		p.retake(0, env, replay...).same(live)
	}

	p.write("prompt.txt", strings.Replace(p.files(".")["prompt.txt"], "Never", "Always", 1))
	p.retake(5, env, replay...).says(`(?s)recorded: .*Never.*now: .*Always`)
	p.retake(5, env, slices.Insert(slices.Clone(replay), 1, "--learn")...)
	if now := p.files(".")["retake.yaml"]; now != rules {
		t.Errorf("an edit to the prompt taught a rule:\n%s", now)
	}
}

var telemetry = regexp.MustCompile(`url: \S+(/traces/ingest|/otlp/)`)

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func freshAnswer() string { return "answer " + rand.Text()[:8] + " ✓" }

// shopkeeper makes two orders at once, and then ships both by the ids that it was given.
func shopkeeper(results []string) turn {
	if len(results) == 0 {
		return turn{calls: []toolCall{{"create_order", object{"item": "lamp"}}, {"create_order", object{"item": "desk"}}}}
	}
	lamp, desk := uuid.FindString(results[0]), uuid.FindString(results[1])
	if len(results) == 2 {
		return turn{calls: []toolCall{{"ship_order", object{"id": lamp}}, {"ship_order", object{"id": desk}}}}
	}
	if !strings.Contains(results[2], "lamp") || !strings.Contains(results[3], "desk") {
		return turn{text: fmt.Sprint("Shipping failed: ", results)}
	}
	return turn{text: fmt.Sprintf("Shipped %s and %s. %s", lamp, desk, freshAnswer())}
}

var ordersFile = regexp.MustCompile(`/\S+/orders\.txt`)

// coder finds a file with the shell, and then reads it by its full path.
func coder(results []string) turn {
	if len(results) == 0 {
		return turn{calls: []toolCall{{"exec_command", object{"cmd": "realpath orders.txt"}}}}
	}
	path := ordersFile.FindString(results[0])
	if len(results) == 1 {
		return turn{calls: []toolCall{{"exec_command", object{"cmd": "cat " + path}}}}
	}
	if !strings.Contains(results[1], "lamp\ndesk") {
		return turn{text: fmt.Sprint("Reading failed: ", results)}
	}
	return turn{text: fmt.Sprintf("They are in %s. %s", path, freshAnswer())}
}

func (a agent) command(t *testing.T) []string {
	t.Helper()
	node := nodeWhere(t, "major >= 22")
	if strings.HasSuffix(a.file, ".sh") {
		return []string{tool(t, "sh"), a.file, node}
	}
	return []string{node, a.file}
}

func (a agent) handler(traces *atomic.Int32) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", a.model)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"models":[]}`)
	})
	mux.HandleFunc("POST /v1/traces/ingest", func(w http.ResponseWriter, _ *http.Request) {
		traces.Add(1)
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}

// A machine is where a project is checked out.
type machine struct{ home, project, zone string }

// The zones are 26 hours apart, so the two never agree on the date.
var (
	laptop = machine{home: "home/ada", project: "home/ada/shop", zone: "Etc/GMT+12"}
	runner = machine{home: "users/runner", project: "builds/team/checkout-2", zone: "Etc/GMT-14"}
)

// checkOut copies a project to m, and returns it with the variables of a user there.
func (m machine) checkOut(t *testing.T, from string) (p *project, env []string) {
	t.Helper()
	p = newProject(t)
	home := filepath.Join(p.dir, m.home)
	p.dir = filepath.Join(p.dir, m.project)
	if err := os.MkdirAll(home, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(p.dir, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(npmFile(t, "agents", "node_modules"), filepath.Join(p.dir, "node_modules")); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
	return p, []string{"HOME=" + home, "TZ=" + m.zone, "PATH=/usr/bin:/bin"}
}
