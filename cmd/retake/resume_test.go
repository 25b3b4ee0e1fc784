//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/ledger"
)

// Each step posts to its own id. The padding makes the ledger large enough to be appended to.
const payments = `retake: v1
workflow: payments
vars: { padding: "" }
tasks:
  - { id: first, http: { url: "${{ env.API }}/first", method: POST } }
  - { id: each, depends_on: first, for_each: [0, 1, 2, 3, 4, 5], max_parallel: 3, http: { url: "${{ env.API }}/each[${{ item }}]", method: POST } }
  - { id: aside, depends_on: first, http: { url: "${{ env.API }}/aside", method: POST } }
  - { id: last, depends_on: [each, aside], http: { url: "${{ env.API }}/last", method: POST } }
`

const paymentSteps = 9

// A bank counts the payments of each step, and kills the run at one of them.
type bank struct {
	mu     sync.Mutex
	paid   map[string]int
	run    *os.Process
	killIn int // payments
}

func (b *bank) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.paid[strings.TrimPrefix(r.URL.Path, "/")]++
	b.killIn--
	if b.killIn == 0 {
		_ = b.run.Kill() // it may have been killed already
	}
}

// runOnce runs the workflow in dir, and waits until the server has all that it sent.
func (b *bank) runOnce(t *testing.T, dir string, killIn int, args []string) *ledger.Ledger {
	t.Helper()
	server := httptest.NewServer(b)
	defer server.Close()
	run := exec.Command(os.Args[0], append([]string{"run", "payments.yaml", "--platform", "live", "--ledger-out", "ledger.json"}, args...)...)
	// The server is reached as a proxy, so that the workflow's URL is the same in every run.
	run.Dir, run.Env = dir, append(os.Environ(), "RUN_AS_RETAKE=1", "GORACE=atexit_sleep_ms=0", "API=http://bank.test", "HTTP_PROXY="+server.URL, "http_proxy="+server.URL, "NO_PROXY=", "no_proxy=")
	b.mu.Lock()
	err := run.Start()
	b.run, b.killIn = run.Process, killIn
	b.mu.Unlock()
	testkit.Check(t, err)
	_ = run.Wait() // the ledger says how it ended
	l, err := ledger.Read(filepath.Join(dir, "ledger.json"))
	testkit.Check(t, err)
	return l
}

func TestAKilledRunResumesWithNoEffectTwice(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		random, dir, b := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), &bank{paid: map[string]int{}}
		testkit.Check(t, os.WriteFile(filepath.Join(dir, "payments.yaml"), []byte(payments), 0o666))
		input := fmt.Sprintf(`{"padding": %q}`, strings.Repeat("so ", int(seed%2)*50_000))
		testkit.Check(t, os.WriteFile(filepath.Join(dir, "input.json"), []byte(input), 0o666))
		resume := []string{"--from-run", "ledger.json"}
		l := b.runOnce(t, dir, 1+random.IntN(paymentSteps), []string{"--input", "@input.json"})
		for l.Status != ledger.Completed {
			if l = b.runOnce(t, dir, 0, resume); l.Error == nil || l.Error.Code != ledger.EffectInDoubt {
				t.Fatalf("seed %d: resuming a killed run gave %v, want a step in doubt", seed, l.Error)
			}
			// The user asks the bank about each step in doubt.
			answers := resume
			for id, step := range l.AllSteps() {
				if step.InDoubt && b.paid[id] > 0 {
					answers = append(answers, "--step-output", id+"=null")
				} else if step.InDoubt {
					answers = append(answers, "--redo", id)
				}
			}
			l = b.runOnce(t, dir, 1+random.IntN(paymentSteps), answers)
		}
		for id, n := range b.paid {
			if n != 1 {
				t.Errorf("seed %d: %s paid %d times", seed, id, n)
			}
		}
		if len(b.paid) != paymentSteps {
			t.Errorf("seed %d: only %v paid", seed, b.paid)
		}
	}
}
