package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/inspect"
	"github.com/retake/retake/ledger"
)

// run returns a take of a chain of steps named a, b, c and so on, each asked about the
// answer before it. An answer of "!" breaks the schema, and "429" is that status.
// A verb of "exec" makes a step with no recorded input.
func run(verbs []string, answers ...string) *inspect.Recording {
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
			step.Input = object{"prompt": prompt}
		}
		step.Error = map[string]*ledger.Error{"!": {Code: ledger.SchemaMismatch}, "429": {Code: ledger.ModelError, Status: 429}}[answers[i]]
		if step.Error != nil {
			step.Status, l.Status = ledger.Failed, ledger.Failed
		}
		step.Attempts = []ledger.Attempt{{Ms: 100, Error: step.Error}}
		l.Steps[task.ID], prompt = step, answers[i]
	}
	return must(inspect.FromLedger(l, "", newPolicy()))
}

func TestRank(t *testing.T) {
	for _, tt := range []struct {
		name, verbs string
		takes       []string
		// want lists each blamed step with its failures, derailments and distinct
		// answers, and then the bad and the good take.
		want string
	}{
		{"steady", "infer infer", []string{"x y", "x y"}, "0 0"},
		{"a varying answer", "infer infer", []string{"x y", "x y", "p q"}, "a[] [] 2; 3 1"},
		{"a failure outranks variety", "infer infer", []string{"x y", "x !", "x y", "p q", "r s"}, "b[2] [] 2; a[] [] 3; 2 1"},
		{"a failure on an odd input", "infer infer infer", []string{"x y z", "p q !", "x y z"}, "a[] [2] 2; 2 1"},
		{"a rate limit on an odd input", "infer infer", []string{"x y", "p 429", "x y"}, "b[2] [] 1; a[] [] 2; 2 1"},
		{"a schema break when no input repeats", "infer infer", []string{"p y", "q !", "r y"}, "b[2] [] 1; a[] [] 3; 2 1"},
		{"code that chokes on one wording", "infer exec", []string{"p y", "q !", "r y"}, "a[] [2] 3; 2 1"},
		{"code that fails by itself", "infer exec", []string{"x y", "x !", "x y"}, "b[2] [] 2; 2 1"},
		{"a step that always fails", "infer infer", []string{"x !", "p !"}, "b[1 2] [] 1; a[] [] 2; 1 0"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var takes []*inspect.Recording
			for _, answers := range tt.takes {
				takes = append(takes, run(strings.Fields(tt.verbs), strings.Fields(answers)...))
			}
			ranking, got := inspect.Rank(takes), ""
			for _, s := range ranking.Steps {
				if s.Blamed() {
					got += fmt.Sprintf("%s%v %v %d; ", s.ID, s.Failures, s.Derailed, s.Distinct)
				}
			}
			if got += fmt.Sprint(ranking.Samples()); got != tt.want {
				t.Errorf("got %q, want %q\n%s", got, tt.want, text(ranking.Lines()))
			}
		})
	}
}
