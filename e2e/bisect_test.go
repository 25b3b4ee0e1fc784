package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"testing"
)

var gambler = goProgram("gambler", "./gambler")

// A casino is the model and the die of the gambler. It words every reply anew. While it is
// rigged, the reply numbered plant says "gamble", and the die loses.
type casino struct {
	mu           sync.Mutex
	random       *rand.Rand
	plant, calls int
	isRigged     bool
}

func (c *casino) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet {
		roll := c.random.IntN(100)
		if c.isRigged {
			roll, c.isRigged, c.calls = 0, false, 0
		}
		fmt.Fprint(w, roll)
		return
	}
	c.calls++
	text := fmt.Sprint("thought ", c.random.IntN(1e6))
	if c.isRigged && c.calls == c.plant {
		text += ", so gamble"
	}
	fmt.Fprintf(w, dialects["openai.models.test"].text, text)
}

// bisectGambler records a failure with a planted reply, or with none if plant is 0, and
// bisects it with the default budget. It returns the call that was named, or 0.
func bisectGambler(t *testing.T, random *rand.Rand, calls, plant int) (named, spent int) {
	t.Helper()
	model := &casino{random: random, plant: plant, isRigged: true}
	server := httptest.NewServer(model)
	defer server.Close()
	p, env := newProject(t), []string{"OPENAI_BASE_URL=" + server.URL + "/v1"}
	command := []string{"--", gambler(t), strconv.Itoa(calls), strconv.Itoa(70 + random.IntN(31))}
	p.retake(1, env, append([]string{"record", "--cassettes", "take"}, command...)...)
	var finding struct {
		Culprit   struct{ Call int }
		LiveCalls int
	}
	if err := json.Unmarshal([]byte(p.retake(0, env, append([]string{"bisect", "take", "--json"}, command...)...).stdout), &finding); err != nil {
		t.Fatal(err)
	}
	model.mu.Lock()
	defer model.mu.Unlock()
	if finding.LiveCalls != model.calls {
		t.Errorf("bisect counted %d live calls, and the model %d", finding.LiveCalls, model.calls)
	}
	return finding.Culprit.Call, finding.LiveCalls
}

// TestBisectSimulation is seeded. RETAKE_E2E_BISECTIONS sets its number of cases, as for docs/flaky.md.
func TestBisectSimulation(t *testing.T) {
	t.Parallel()
	cases, err := strconv.Atoi(cmp.Or(os.Getenv("RETAKE_E2E_BISECTIONS"), "3"))
	if err != nil {
		t.Fatal(err)
	}
	right, wrong, spent := 0, 0, 0
	for seed := range uint64(cases) {
		random := rand.New(rand.NewPCG(seed, 1))
		calls := 5 + random.IntN(36)
		plant := 1 + random.IntN(calls)
		named, cost := bisectGambler(t, random, calls, plant)
		t.Logf("call %d of %d: named %d, for %d live calls", plant, calls, named, cost)
		spent += cost
		if named == plant {
			right++
		} else if named > 0 {
			wrong++
		}
		if named, _ := bisectGambler(t, random, calls, 0); named > 0 {
			t.Errorf("with no planted reply, call %d of %d was named", named, calls)
		}
	}
	t.Logf("%d right, %d wrong, %d not sure; %d live calls a case", right, wrong, cases-right-wrong, spent/cases)
	if 100*right < 90*cases || 100*wrong >= 3*cases {
		t.Error("want at least 90% right, and under 3% wrong")
	}
}
