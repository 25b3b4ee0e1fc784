package inspect_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/explain/inspect"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
)

type object = map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newPolicy() *match.Policy { return must(match.NewPolicy(match.Settings{}, nil)) }

// An exchange is a request and a reply in brief.
type exchange struct{ url, request, reply string }

// chat returns a call to a model. Its messages alternate, starting with the user's.
func chat(system, reply string, messages ...string) exchange {
	list := []object{{"role": "system", "content": system}}
	for i, text := range messages {
		list = append(list, object{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return exchange{
		"https://model.test/v1/chat/completions", string(jsonval.Compact(object{"model": "m", "messages": list})),
		string(jsonval.Compact(object{"id": reply, "choices": []object{{"message": object{"content": reply}, "finish_reason": "stop"}}})),
	}
}

// streamed returns the call with its reply sent in pieces.
func (e exchange) streamed(pieces ...string) exchange {
	e.request, e.reply = `{"stream":true,`+e.request[1:], ""
	for _, piece := range pieces {
		e.reply += fmt.Sprintf("data: {\"created\":%d,\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", len(piece), piece)
	}
	e.reply += "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n"
	return e
}

// record writes exchanges as one cassette, recorded on that day, and reads it back.
// JSON is YAML, and quick to write.
func record(tb testing.TB, day int, exchanges ...exchange) *inspect.Recording {
	tb.Helper()
	var list []object
	for i, e := range exchanges {
		list = append(list, object{
			"recorded_at": time.Date(2026, 1, day, 0, 0, i, 0, time.UTC),
			"request":     object{"method": http.MethodPost, "url": e.url, "body": e.request},
			"response":    object{"code": http.StatusOK, "body": e.reply, "duration": "900ms", "chunks": fmt.Sprintf("100:1 300:%d", len(e.reply))},
		})
	}
	path := filepath.Join(tb.TempDir(), "calls.yaml")
	if err := os.WriteFile(path, jsonval.Indent(object{"version": 2, "interactions": list}), 0o600); err != nil {
		tb.Fatal(err)
	}
	return must(inspect.Open(path, newPolicy()))
}

func text(lines []inspect.Line) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}

func TestInterleavedConversationsShowEachMessageOnce(t *testing.T) {
	got := text(record(t, 1,
		chat("It is noon.", "A1", "QA"), chat("It is noon.", "B1", "QB").streamed("B", "1"),
		chat("It is one.", "A2", "QA", "A1", "more"), chat("It is noon.", "B2", "QB", "B1, shortened", "more"),
	).Lines())
	for _, want := range []string{
		"#2 m · 200 · 900 ms · first token at 300 ms · stop\n",
		"  continues #1\n  system\n  │ It is one.\n  user\n  │ more\n  assistant\n  │ A2\n",
		"  continues #2\n  assistant\n  │ B1, shortened\n  user\n  │ more\n  assistant\n  │ B2\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want\n%s\nin\n%s", want, got)
		}
	}
}

// TestCorpus imports what other projects recorded from real providers.
func TestCorpus(t *testing.T) {
	files, _ := filepath.Glob("../../../../shared/corpus/*/[0-9][0-9][0-9].*")
	if len(files) == 0 {
		t.Skip("there is no corpus beside the repository")
	}
	var all []store.Imported
	calls := 0
	for _, file := range files {
		for _, e := range must(convert.ReadFile(file)).Exchanges {
			if _, ok := provider.ReadRequest(e.Request.URL, e.Request.Body); ok {
				calls++
			}
			e.Scope = filepath.Base(file)[:3]
			all = append(all, e)
		}
	}
	dir := t.TempDir()
	must(must(store.OpenFolder(dir, newPolicy())).Import(all, store.ImportOptions{}))
	r := must(inspect.Open(dir, newPolicy()))
	for _, scope := range r.Steps {
		only, _ := r.Only(scope.ID)
		shown := text(only.Lines())
		for _, e := range scope.Attempts[0].Exchanges {
			if e.Turn == nil {
				continue
			}
			calls--
			reply := e.Turn.Reply
			said := append([]string{reply.Reasoning, reply.Text, e.Error}, reply.Attachments...)
			for _, c := range reply.Calls {
				said = append(said, "assistant calls "+c.Name)
			}
			if strings.TrimSpace(strings.Join(said, "")) == "" {
				t.Errorf("%s #%d has no reply", scope.ID, e.Number)
			}
			for line := range strings.Lines(strings.Join(said, "\n")) {
				if !strings.Contains(shown, strings.TrimSpace(line)) {
					t.Errorf("%s #%d does not show %q", scope.ID, e.Number, line)
				}
			}
		}
	}
	if calls != 0 {
		t.Errorf("%d calls to models are not shown as conversations", calls)
	}
	if page := must(inspect.Page(r, nil)); strings.Contains(string(page)+text(r.Lines()), "PLANTED") {
		t.Error("a planted secret is shown")
	}
	if c := must(inspect.Compare(r, must(inspect.Open(dir, newPolicy())))); len(c.Differences) > 0 {
		t.Errorf("the corpus differs from itself:\n%s", text(c.Lines()))
	}
}
