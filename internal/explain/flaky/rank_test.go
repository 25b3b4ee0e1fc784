package flaky_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/explain/internal/sample"
)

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
			var takes []*conversation.Recording
			for _, answers := range tt.takes {
				takes = append(takes, sample.Chain(strings.Fields(tt.verbs), strings.Fields(answers)...))
			}
			ranking, got := flaky.Rank(takes), ""
			for _, s := range ranking.Steps {
				if s.Blamed() {
					got += fmt.Sprintf("%s%v %v %d; ", s.ID, s.Failures, s.Derailed, s.Distinct)
				}
			}
			got += fmt.Sprint(ranking.Samples())
			if got != tt.want {
				t.Errorf("got %q, want %q\n%s", got, tt.want, sample.Text(ranking.Lines()))
			}
		})
	}
}
