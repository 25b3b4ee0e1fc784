package conversation_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/explain/internal/sample"
	"github.com/retake/retake/internal/explain/page"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

func TestInterleavedConversationsShowEachMessageOnce(t *testing.T) {
	got := sample.Show(sample.Record(t, 1,
		sample.Chat("It is noon.", "A1", "QA"), sample.Chat("It is noon.", "B1", "QB").Streamed("B", "1"),
		sample.Chat("It is one.", "A2", "QA", "A1", "more"), sample.Chat("It is noon.", "B2", "QB", "B1, shortened", "more"),
	))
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
		for _, e := range sample.Must(convert.ReadFile(file)).Exchanges {
			if _, ok := provider.ReadRequest(e.Request.URL, e.Request.Body); ok {
				calls++
			}
			e.Scope = filepath.Base(file)[:3]
			all = append(all, e)
		}
	}
	dir := t.TempDir()
	sample.Must(sample.Must(store.OpenFolder(dir, sample.Policy())).Import(all, store.ImportOptions{}))
	r := sample.Must(conversation.Open(dir, sample.Policy()))
	for _, scope := range r.Steps {
		only, _ := r.Only(scope.ID)
		shown := sample.Show(only)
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
	var html strings.Builder
	testkit.Check(t, page.Write(&html, r, nil))
	if strings.Contains(html.String()+sample.Show(r), "PLANTED") {
		t.Error("a planted secret is shown")
	}
	if c := sample.Must(diff.Compare(r, sample.Must(conversation.Open(dir, sample.Policy())), diff.Options{})); len(c.Differences) > 0 {
		t.Errorf("the corpus differs from itself:\n%s", c.Markdown())
	}
}
