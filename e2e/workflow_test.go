package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// recordNote records testdata/workflow from llama.cpp's server and a platform, and
// stops them both.
func recordNote(t *testing.T, flags ...string) (*project, result) {
	t.Helper()
	env, stop := startLlama(t)
	defer stop()
	crm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"receipt":%q}`, rand.Text())
	}))
	defer crm.Close()
	p := newProject(t)
	p.add("workflow")
	args := []string{"run", "note.retake.yaml", "--agents", "live", "--record", "fixtures", "--fast-retries"}
	live := p.retake(0, append(env, "CRM_URL="+crm.URL), append(args, flags...)...)
	p.holdsNoKey()
	return p, live.prints(`"receipt": "\w{26}"`).prints(`"tone": "(warm|cold)"`)
}

// output drops the timeline, whose times and run id differ between live and replay.
func (r result) output() result {
	_, r.stdout, _ = strings.Cut(r.stdout, "\nOutput:\n")
	return r.prints(`"draft"`)
}

func TestWorkflowWithLlama(t *testing.T) {
	t.Parallel()
	p, live := recordNote(t)
	p.retake(0, nil, "run", "note.retake.yaml", "--fixtures", "fixtures").output().same(live.output())
}

func TestScenarioWithLlama(t *testing.T) {
	t.Parallel()
	p, _ := recordNote(t, "--scenario", "recorded")
	p.retake(0, nil, "test", "--scenario", "recorded", "--update")
	p.retake(0, nil, "test", "--scenario", "recorded").prints(`1 passed, 0 failed`)

	p.write("note.retake.yaml", strings.Replace(p.files(".")["note.retake.yaml"], "Write a note.", "Write a poem.", 1))
	p.retake(5, nil, "test", "--scenario", "recorded").prints(`(?s)FIXTURE_STALE.*Write a note.*Write a poem`)
}
