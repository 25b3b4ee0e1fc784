// Package sample makes small recordings for tests.
package sample

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/ledger"
)

// An Object is a JSON object.
type Object = map[string]any

// Must returns v, and panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Policy returns the default policy.
func Policy() *match.Policy { return Must(match.NewPolicy(match.Settings{}, nil)) }

// A Call is a request and a reply in brief.
type Call struct{ url, request, reply string }

// Chat returns a call to a model. Its messages alternate, starting with the user's.
func Chat(system, reply string, messages ...string) Call {
	list := []Object{{"role": "system", "content": system}}
	for i, text := range messages {
		list = append(list, Object{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return Call{
		"https://model.test/v1/chat/completions", string(jsonval.Compact(Object{"model": "m", "messages": list})),
		string(jsonval.Compact(Object{"id": reply, "choices": []Object{{"message": Object{"content": reply}, "finish_reason": "stop"}}})),
	}
}

// Streamed returns the call with its reply sent in pieces.
func (e Call) Streamed(pieces ...string) Call {
	e.request, e.reply = `{"stream":true,`+e.request[1:], ""
	for _, piece := range pieces {
		e.reply += fmt.Sprintf("data: {\"created\":%d,\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", len(piece), piece)
	}
	e.reply += "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n"
	return e
}

// Calling returns the call with a reply that calls a tool.
func (e Call) Calling(tool, arguments string) Call {
	e.reply = fmt.Sprintf(`{"choices":[{"message":{"tool_calls":[{"id":"c","function":{"name":%q,"arguments":%q}}]},"finish_reason":"tool_calls"}]}`, tool, arguments)
	return e
}

// Record writes exchanges as one cassette, recorded on that day, and reads it back.
// JSON is YAML, and quick to write.
func Record(tb testing.TB, day int, exchanges ...Call) *conversation.Recording {
	tb.Helper()
	var list []Object
	for i, e := range exchanges {
		list = append(list, Object{
			"recorded_at": time.Date(2026, 1, day, 0, 0, i, 0, time.UTC),
			"request":     Object{"method": http.MethodPost, "url": e.url, "body": e.request},
			"response":    Object{"code": http.StatusOK, "body": e.reply, "duration": "900ms", "chunks": fmt.Sprintf("100:1 300:%d", len(e.reply))},
		})
	}
	path := filepath.Join(tb.TempDir(), "calls.yaml")
	if err := os.WriteFile(path, jsonval.Indent(Object{"version": 2, "interactions": list}), 0o600); err != nil {
		tb.Fatal(err)
	}
	return Must(conversation.Open(path, Policy()))
}

// Text joins lines as a terminal would.
func Text(lines []sheet.Line) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}

// Chain returns a take of a chain of steps named a, b, c and so on, each asked about the
// answer before it. An answer of "!" breaks the schema, and "429" is that status.
// A verb of "exec" makes a step with no recorded input.
func Chain(verbs []string, answers ...string) *conversation.Recording {
	l := &ledger.Ledger{WorkflowID: "chain", Status: ledger.Completed, Steps: map[string]*ledger.Step{}}
	prompt := "start"
	for i, verb := range verbs {
		task := ledger.Task{ID: string(rune('a' + i)), Verb: verb}
		if i > 0 {
			task.Needs = []string{l.Graph[i-1].ID}
		}
		l.Graph = append(l.Graph, task)
		if i >= len(answers) {
			l.Steps[task.ID] = &ledger.Step{Status: ledger.Skipped, Reason: ledger.Upstream}
			continue
		}
		step := &ledger.Step{Status: ledger.Completed, Source: ledger.Live, Output: answers[i]}
		if verb != "exec" {
			step.Input = Object{"prompt": prompt}
		}
		step.Error = map[string]*ledger.Error{"!": {Code: ledger.SchemaMismatch}, "429": {Code: ledger.ModelError, Status: 429}}[answers[i]]
		if step.Error != nil {
			step.Status, l.Status = ledger.Failed, ledger.Failed
		}
		step.Attempts = []ledger.Attempt{{Ms: 100, Error: step.Error}}
		l.Steps[task.ID], prompt = step, answers[i]
	}
	return Must(conversation.FromLedger(l, "", Policy()))
}

// Post returns a call to a service.
func Post(url, request, reply string) Call { return Call{url, request, reply} }

// Show returns what `retake show` prints.
func Show(r *conversation.Recording) string {
	var s sheet.Sheet
	r.Print(&s)
	return Text(s.Lines)
}

// WantInOrder demands that a text holds each piece, one after another.
func WantInOrder(tb testing.TB, text string, pieces ...string) {
	tb.Helper()
	rest := text
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			tb.Fatalf("want %q, in the order of %q, in:\n%s", piece, pieces, text)
		}
	}
}
