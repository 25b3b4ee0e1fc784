package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/retake/retake"
	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/internal/testkit/testserver"
	"github.com/retake/retake/ledger"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func load(tb testing.TB, text string) *engine.Workflow {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "flow.retake.yaml")
	if err := os.WriteFile(path, []byte("retake: v1\nworkflow: flow\nmodel: openai/m\n"+text), 0o666); err != nil {
		tb.Fatal(err)
	}
	w, err := engine.Load(path)
	if err != nil {
		tb.Fatal(err)
	}
	return w
}

func serve(tb testing.TB) (*testserver.Server, []string) {
	tb.Helper()
	server := testserver.Start()
	tb.Cleanup(server.Close)
	return server, []string{"OPENAI_BASE_URL=" + server.URL + "/v1", "API=" + server.URL}
}

// transcript returns all that a replay reports. Its code step "jitter" takes a
// different time on each run, to shake the schedule.
func transcript(t *testing.T, w *engine.Workflow, fixtures string) (string, *engine.Result) {
	t.Helper()
	var out strings.Builder
	result, _ := w.Run(t.Context(), engine.Options{
		Fixtures: fixtures, Environ: []string{},
		OnEvent: func(e ledger.Event) { fmt.Fprintln(&out, e) },
		Funcs:   jitter(),
		Transport: testkit.Transport(func(req *http.Request) (*http.Response, error) {
			t.Errorf("a replay called %s", req.URL)
			return nil, errors.New("offline")
		}),
	})
	if result == nil {
		t.Fatal("the replay was refused")
	}
	result.Ahead = nil // the one part that may differ
	return out.String() + string(jsonval.Compact(result.Ledger)), result
}

func jitter() map[string]engine.Func {
	return map[string]engine.Func{"jitter": func(_ context.Context, s engine.Step) (any, error) {
		time.Sleep(rand.N(300 * time.Microsecond))
		return s.Input, nil
	}}
}

func replaysAlike(t *testing.T, w *engine.Workflow, fixtures string) *engine.Result {
	t.Helper()
	first, result := transcript(t, w, fixtures)
	for range 99 {
		if again, _ := transcript(t, w, fixtures); again != first {
			t.Fatalf("one replay gave\n%s\nand another\n%s", first, again)
		}
	}
	return result
}

func TestParallelBranchesReplayAlike(t *testing.T) {
	t.Parallel()
	w := load(t, `
tasks:
  - { id: jitter, for_each: [1, 2, 3], exec: { command: unused, stdin: "${{ item }}", schema: {} } }
  - { id: left, infer: { prompt: "left at ${{ now }}" } }
  - { id: right, infer: { prompt: "right ${{ tasks.jitter.output }}" } }
  - { id: middle, http: { url: "${{ env.API }}/middle" } }
  - { id: join, infer: { prompt: "${{ tasks.left.output }} ${{ tasks.right.output }} ${{ keys(tasks.middle.output) }}" } }
outputs: { joined: "${{ tasks.join.output }}" }
`)
	_, env := serve(t)
	dir := t.TempDir()
	live, err := w.Run(t.Context(), engine.Options{LiveAgents: true, Record: dir, Environ: env, Funcs: jitter()})
	if err != nil {
		t.Fatal(err)
	}
	if got := replaysAlike(t, w, dir).Outputs["joined"]; got != "answer 4" || got != live.Outputs["joined"] {
		t.Errorf("replayed %v after recording %v, want answer 4", got, live.Outputs["joined"])
	}
}

func TestFailingItemReplaysAlike(t *testing.T) {
	t.Parallel()
	for failFast, items := range map[bool]int{true: 32, false: 50} {
		t.Run(fmt.Sprint("fail_fast=", failFast), func(t *testing.T) {
			t.Parallel()
			w := load(t, fmt.Sprintf(`
tasks:
  - { id: jitter, exec: { command: unused } }
  - id: each
    for_each: ${{ 0..49 }}
    fail_fast: %v
    retry: { max_attempts: 2, backoff_ms: 1000 }
    infer: { prompt: "item <${{ item }}>" }
`, failFast))
			server, env := serve(t)
			for _, flaky := range []string{"<3>", "<20>", "<45>"} {
				server.Queue(flaky, testserver.Reply{Status: http.StatusBadRequest})
			}
			server.Queue("<31>", testserver.Reply{Status: http.StatusBadRequest, Always: true})
			dir := t.TempDir()
			if _, err := w.Run(t.Context(), engine.Options{LiveAgents: true, Record: dir, Environ: env, FastRetries: true, Funcs: jitter()}); err == nil {
				t.Fatal("the recording did not fail")
			}
			result := replaysAlike(t, w, dir)
			if e := result.Error; e.Code != ledger.ModelError || e.StepID != "each[31]" {
				t.Errorf("the run failed with %v at %s, want MODEL_ERROR at each[31]", e, e.StepID)
			}
			if got := len(result.Steps) - 2; got != items || result.Steps["each[20]"].Attempt != 2 {
				t.Errorf("the ledger has %d items, and item 20 took %d attempts; want %d and 2", got, result.Steps["each[20]"].Attempt, items)
			}
		})
	}
}

func TestFailFastReportsTheLowestIndex(t *testing.T) {
	t.Parallel()
	w := load(t, `tasks: [{ id: each, for_each: [0, 1, 2, 3], exec: { command: unused, stdin: "${{ item }}" } }]`)
	lastCancelled, lastStarted := make(chan struct{}), make(chan struct{})
	result, _ := w.Run(t.Context(), engine.Options{Funcs: map[string]engine.Func{"each": func(ctx context.Context, s engine.Step) (any, error) {
		switch s.Input {
		case 1: // it outlasts the failure of 2, and must be let finish
			<-lastCancelled
			return nil, errors.Join(errors.New("one"), ctx.Err())
		case 2:
			<-lastStarted
			return nil, errors.New("two")
		case 3:
			close(lastStarted)
			<-ctx.Done()
			close(lastCancelled)
		}
		return "", nil
	}}})
	if e := result.Error; e.Message != "one" || result.Steps["each[2]"] != nil || result.Steps["each[0]"].Status != ledger.Completed {
		t.Errorf("the run failed with %v, and has steps %v", e, result.Steps)
	}
}

func TestMaxParallel(t *testing.T) {
	t.Parallel()
	w := load(t, `tasks: [{ id: each, for_each: "${{ 1..40 }}", max_parallel: 3, exec: { command: unused } }]`)
	var running atomic.Int64
	full := make(chan struct{})
	_, err := w.Run(t.Context(), engine.Options{Funcs: map[string]engine.Func{"each": func(_ context.Context, s engine.Step) (any, error) {
		defer running.Add(-1)
		if running.Add(1) > 3 {
			return nil, errors.New("more than three at once")
		}
		if s.ID == "each[2]" { // which is reached only if the first two are running beside it
			close(full)
		}
		<-full
		return "", nil
	}}})
	if err != nil {
		t.Error(err)
	}
}

func TestLongestForEach(t *testing.T) {
	t.Parallel()
	w := load(t, fmt.Sprintf(`
tasks: [{ id: each, for_each: "${{ 1..%d }}", value: "${{ index }}" }]
outputs: { last: "${{ tasks.each.output[-1] }}" }`, engine.MaxItems))
	result, err := w.Run(t.Context(), engine.Options{})
	if err != nil || result.Outputs["last"] != engine.MaxItems-1 {
		t.Errorf("got %v, %v", result.Outputs, err)
	}
}

func TestRetriedParentKeepsEachOfItsChildsAttempts(t *testing.T) {
	t.Parallel()
	w := load(t, `
tasks: [{ id: parent, workflow: { name: child }, retry: { max_attempts: 2 } }]
outputs: { said: "${{ tasks.parent.output.said }}" }`)
	child := `{ retake: v1, workflow: child, tasks: [{ id: ask, infer: { model: openai/m, prompt: hello } }], outputs: { said: "${{ tasks.ask.output }}" } }`
	if err := os.WriteFile(filepath.Join(filepath.Dir(w.Path()), "other.retake.yaml"), []byte(child), 0o666); err != nil {
		t.Fatal(err)
	}
	server, env := serve(t)
	server.Queue("hello", testserver.Reply{Status: http.StatusBadRequest})
	dir := t.TempDir()
	if _, err := w.Run(t.Context(), engine.Options{LiveAgents: true, Record: dir, Environ: env}); err != nil {
		t.Fatal(err)
	}
	result, err := w.Run(t.Context(), engine.Options{Fixtures: dir})
	if err != nil || result.Outputs["said"] != "answer 2" || result.Steps["parent"].Attempt != 2 {
		t.Errorf("got %v after %d attempts, with error %v", result.Outputs, result.Steps["parent"].Attempt, err)
	}
}

func TestFuncToolsRunOnlyWhileRecording(t *testing.T) {
	t.Parallel()
	w := load(t, `
tasks: [{ id: mail, exec: { command: unused } }]
outputs: { sent: "${{ tasks.mail.output }}" }`)
	sent := 0
	send := retake.Tool("send", func(_ context.Context, to string) (string, error) {
		sent++
		return "to " + to, nil
	})
	funcs := map[string]engine.Func{"mail": func(ctx context.Context, _ engine.Step) (any, error) { return send(ctx, "ann") }}
	dir := t.TempDir()
	for _, opts := range []engine.Options{{LivePlatform: true, Record: dir}, {Fixtures: dir}} {
		opts.Funcs = funcs
		if result, err := w.Run(t.Context(), opts); err != nil || result.Outputs["sent"] != "to ann" {
			t.Errorf("got %v, %v", result.Outputs, err)
		}
	}
	if sent != 1 {
		t.Errorf("the tool ran %d times, want 1", sent)
	}
}

func TestFuncTrafficIsRecordedAndRefused(t *testing.T) {
	t.Parallel()
	w := load(t, `
tasks: [{ id: get, exec: { command: unused } }]
outputs: { body: "${{ tasks.get.output }}" }`)
	server, _ := serve(t)
	server.Queue("/thing", testserver.Reply{Text: "real"})
	funcs := map[string]engine.Func{"get": func(_ context.Context, s engine.Step) (any, error) {
		res, err := s.Client.Get(server.URL + "/thing")
		if err != nil {
			return nil, err
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		return string(body), err
	}}
	if result, _ := w.Run(t.Context(), engine.Options{Funcs: funcs}); result.Error == nil || result.Error.Code != ledger.CassetteMissing {
		t.Errorf("offline, the run ended with %v", result.Error)
	}
	dir := t.TempDir()
	for _, opts := range []engine.Options{{LivePlatform: true, Record: dir}, {Fixtures: dir}} {
		opts.Funcs = funcs
		if result, err := w.Run(t.Context(), opts); err != nil || result.Outputs["body"] != "real" {
			t.Errorf("got %v, %v", result.Outputs, err)
		}
	}
	if n := len(server.Requests()); n != 1 {
		t.Errorf("the server had %d requests, want 1", n)
	}
}

func TestRedirectLeavesHeadersBehind(t *testing.T) {
	t.Parallel()
	w := load(t, `tasks: [{ id: get, http: { url: "https://a.test/", headers: { X-Api-Key: k } } }]`)
	var keys []string
	_, err := w.Run(t.Context(), engine.Options{LivePlatform: true, Transport: testkit.Transport(func(req *http.Request) (*http.Response, error) {
		keys = append(keys, req.URL.Host+req.URL.Path+"="+req.Header.Get("X-Api-Key"))
		res := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: http.Header{}}
		if next := map[int]string{1: "/moved", 2: "https://b.test/"}[len(keys)]; next != "" {
			res.StatusCode = http.StatusFound
			res.Header.Set("Location", next)
		}
		return res, nil
	})})
	if got := strings.Join(keys, " "); err != nil || got != "a.test/=k a.test/moved=k b.test/=" {
		t.Errorf("sent %s, with error %v", got, err)
	}
}

func TestPanicFailsTheStep(t *testing.T) {
	t.Parallel()
	w := load(t, `tasks: [{ id: code, exec: { command: unused } }]`)
	_, err := w.Run(t.Context(), engine.Options{Funcs: map[string]engine.Func{"code": func(context.Context, engine.Step) (any, error) { panic("oops") }}})
	if err == nil || err.Error() != "COMMAND_FAILED: the function panicked: oops" {
		t.Errorf("got %v", err)
	}
}

// Under -race, this shows that a step's end does not read what its calls are still writing.
func TestToolsThatOutliveTheirStep(t *testing.T) {
	t.Parallel()
	w := load(t, `tasks: [{ id: code, exec: { command: unused } }]`)
	var background sync.WaitGroup
	running, stop := context.WithCancel(t.Context())
	funcs := map[string]engine.Func{"code": func(ctx context.Context, _ engine.Step) (any, error) {
		started := make(chan struct{})
		start := sync.OnceFunc(func() { close(started) })
		poll := retake.Tool("poll", func(_ context.Context, n int) (int, error) { return n, nil })
		background.Go(func() {
			for n := 0; running.Err() == nil; n++ {
				_, _ = poll(ctx, n) // the run may be over before it is
				start()
			}
		})
		<-started
		return "done", nil
	}}
	result, err := w.Run(t.Context(), engine.Options{LivePlatform: true, Record: t.TempDir(), Funcs: funcs})
	stop()
	background.Wait()
	if err != nil || result.Steps["code"].Output != "done" {
		t.Errorf("got %v, %v", result.Steps["code"], err)
	}
}
