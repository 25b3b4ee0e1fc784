package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/retake/retake/ledger"
)

func stepUpdate(id string, step ledger.Step) *ledger.Ledger {
	return &ledger.Ledger{RunID: "run", Steps: map[string]*ledger.Step{id: &step}, Effects: map[string]map[string]string{id: {"key": string(step.Status)}}}
}

func add(t *testing.T, p *Progress, update *ledger.Ledger) []byte {
	t.Helper()
	if err := p.Add(update); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(p.Copy)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestProgressStaysPlainJSON(t *testing.T) {
	t.Chdir(t.TempDir())
	p := &Progress{Copy: "copy.json"}
	for n := range 40 {
		id := fmt.Sprintf("pay[%d]", n)
		for _, step := range []ledger.Step{{Status: ledger.Failed, InDoubt: true}, {Status: ledger.Completed, Output: strings.Repeat("x\n", 1500)}} {
			var l ledger.Ledger
			if err := json.Unmarshal(add(t, p, stepUpdate(id, step)), &l); err != nil {
				t.Fatal(err)
			}
			if got := l.Steps[id]; len(l.Steps) != n+1 || got.InDoubt != step.InDoubt || got.Output != step.Output || l.Effects[id]["key"] != string(step.Status) {
				t.Fatalf("after %s: %d steps, and it is %+v", id, len(l.Steps), got)
			}
		}
	}
}

func TestAKillDuringAnUpdateLosesNoStep(t *testing.T) {
	t.Chdir(t.TempDir())
	p := &Progress{Copy: "copy.json"}
	add(t, p, stepUpdate("a", ledger.Step{Status: ledger.Completed}))
	text := bytes.Clone(add(t, p, stepUpdate("b", ledger.Step{Status: ledger.Failed, InDoubt: true})))
	edits, fit := editsFor(&p.steps, map[string]*ledger.Step{"b": {Status: ledger.Completed, Output: "paid"}})
	if !fit || len(edits) != 2 {
		t.Fatalf("%d edits", len(edits))
	}
	for n, e := range edits {
		for i, c := range e.text {
			text[e.at+i] = c
			if err := os.WriteFile("killed.json", text, 0o600); err != nil {
				t.Fatal(err)
			}
			l, err := ledger.Read("killed.json")
			if err != nil {
				t.Fatal(err)
			}
			isWritten := n > 0 || i == len(e.text)-1
			if b := l.Steps["b"]; l.Steps["a"] == nil || b == nil || b.InDoubt == isWritten || (b.Output == "paid") != isWritten {
				t.Fatalf("after byte %d of edit %d: %+v", i, n, l.Steps)
			}
		}
	}
}
