package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A refunder makes test_refund.py flaky in a way that does not depend on chance: its model
// denies the second refund that it is asked about. It is also the shop.
type refunder struct {
	// say answers a request with a word or, if that is empty, with anything.
	say              func(w http.ResponseWriter, r *http.Request, body []byte, word string)
	decisions, posts atomic.Int64
}

func (s *refunder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut request gets an answer that nobody reads
	switch {
	case r.URL.Path == "/tickets":
		s.posts.Add(1)
	case !bytes.Contains(body, []byte("Decide:")):
		s.say(w, r, body, "")
	case s.decisions.Add(1) == 2:
		s.say(w, r, body, "deny")
	default:
		s.say(w, r, body, "refund")
	}
}

// checkHunt goes from a flaky test to a regression test. pytest loads only the plugins in flags.
func checkHunt(t *testing.T, model *refunder, flags ...string) {
	t.Helper()
	server := httptest.NewServer(model)
	defer server.Close()
	p := newProject(t)
	p.add("hunt")
	offline := []string{"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "PYTHONPATH=" + abs(t, "..", "sdk", "python")}
	env := slices.Concat(offline, []string{"OPENAI_BASE_URL=" + server.URL + "/v1", "OPENAI_API_KEY=" + llamaKey})
	pytest := append([]string{"--", python(t, "pytest", "openai", "httpx"), "-m", "pytest", "-q", "-pno:cacheprovider", "-k", "refund"}, flags...)
	live := append([]string{"--route", "SHOP_URL=" + server.URL}, pytest...)
	retake := func(code int, words string, command []string) result {
		t.Helper()
		return p.retake(code, env, append(strings.Fields(words), command...)...)
	}

	retake(0, "flaky --runs 4 --record takes", live).
		prints(`^4 takes · 3 completed · 1 failed \(take 2\)`).prints(`retake replay --cassettes takes/2 `).says(`assert 'deny' in`)
	retake(0, "bisect takes/2", live).prints(`^culprit: call 2 of 2.*\n.*\n  │ deny\n.*\n  │ refund\n`)
	retake(0, "fork takes/2 --at 2 --reply escalate --record try", live).says(`1 model call replayed, 1 supplied, 0 live`)
	if posts := model.posts.Load(); posts != 1 {
		t.Errorf("the shop had %d POSTs, want 1", posts)
	}
	p.holdsNoKey()

	server.Close()
	replay := append([]string{"replay", "--cassettes", "takes/2"}, pytest...)
	p.retake(1, offline, replay...).says(`3 hits, 0 misses`)
	p.write("fixed", "")
	p.retake(0, offline, replay...)
}

func TestHuntWithPytest(t *testing.T) {
	t.Parallel()
	checkHunt(t, &refunder{say: func(w http.ResponseWriter, _ *http.Request, _ []byte, word string) {
		if word == "" {
			word = "in short, " + rand.Text()[:8]
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, dialects["openai.models.test"].text, word)
	}}, "-pretake.pytest_plugin")
}

func TestHuntWithLlama(t *testing.T) {
	t.Parallel()
	env, _ := startLlama(t)
	address, err := url.Parse(strings.TrimSuffix(strings.TrimPrefix(env[0], "OPENAI_BASE_URL="), "/v1"))
	if err != nil {
		t.Fatal(err)
	}
	llama := httputil.NewSingleHostReverseProxy(address)
	// The model's weights are random, so a grammar holds it to the word.
	checkHunt(t, &refunder{say: func(w http.ResponseWriter, r *http.Request, body []byte, word string) {
		grammar := "[a-z]{6}"
		if word != "" {
			grammar = `"` + word + `"`
		}
		body = fmt.Appendf(nil, `{"grammar":%q,%s`, "root ::= "+grammar, body[1:])
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		llama.ServeHTTP(w, r)
	}})
}

func TestSuppliedReplies(t *testing.T) {
	t.Parallel()
	const reply = `{"content": "Let me \"look\".\n", "tool_calls": [{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "weather", "arguments": {}}]}`
	const parsed = `["Let me \"look\".\n", [["weather", {"city": "Oslo"}], ["weather", {}]]]`
	for api, module := range map[string]string{"chat": "openai", "responses": "openai", "anthropic": "anthropic", "gemini": "google.genai"} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			// No model answers, so whatever the SDK reads is retake's.
			u := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusBadRequest)
				_ = json.NewEncoder(w).Encode(object{"error": object{"message": "closed"}}) // the client may have left
			}))
			p, agent := newProject(t), []string{"--", python(t, module), abs(t, "testdata", "hunt", "supplied.py"), api}
			p.record(u, agent...)
			for at, label := range map[string]string{"1": "plain", "2": "stream"} {
				p.retake(0, u.env(), slices.Concat([]string{"fork", "cassettes", "--at", at, "--reply", reply}, u.flags(), agent)...).
					prints(`(?m)^` + label + ` ` + regexp.QuoteMeta(parsed) + `$`)
			}
		})
	}
}
