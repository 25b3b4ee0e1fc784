package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/explain/internal/sample"
	"github.com/retake/retake/internal/leaf/sheet"
)

const (
	uuidA = "0b6f3c1e-5a2d-4e7b-9c10-2f4a6b8d0e11"
	uuidB = "7d9e1f20-3b4c-4d5e-8f60-718293a4b5c6"
)

// outline writes each difference as its name, its verdict, its cause and its paths.
func outline(c *diff.Comparison) string {
	var lines []string
	for _, d := range c.Differences {
		parts := []string{d.Name + " " + string(d.Verdict)}
		if d.After != "" {
			parts[0] += " after " + d.After
		}
		for _, change := range slices.Concat(d.Input, d.Output) {
			if d.Verdict != diff.Added && d.Verdict != diff.Removed {
				parts = append(parts, change.Path)
			}
		}
		lines = append(lines, strings.Join(parts, ", "))
	}
	return strings.Join(lines, "; ")
}

func TestCompare(t *testing.T) {
	const crm = "https://crm.test/leads"
	for _, tt := range []struct {
		name         string
		old, updated []sample.Call
		want         string
	}{
		{
			"chunking and order",
			[]sample.Call{sample.Chat("s", "", "A").Streamed("Hel", "lo"), sample.Chat("s", "Bye", "B")},
			[]sample.Call{sample.Chat("s", "", "B").Streamed("By", "e"), sample.Chat("s", "", "A").Streamed("H", "ello")}, "",
		},
		{
			"ids and times in a prompt and its echo",
			[]sample.Call{sample.Chat("Now 2026-01-01T10:00:00Z", "Filed "+uuidA+" at 2026-01-01T10:00:00Z", "File "+uuidA)},
			[]sample.Call{sample.Chat("Now 2026-03-04T11:22:33Z", "Filed "+uuidB+" at 2026-03-04T11:22:33Z", "File "+uuidB)}, "",
		},
		{
			"an id that a service issued",
			[]sample.Call{sample.Post(crm, `{}`, `{"id":"L-1001","created":1767261600}`), sample.Post(crm+"/L-1001", `{"ref":"req_a1B2c3D4e5F6g7H8i9"}`, `{"ok":true}`)},
			[]sample.Call{sample.Post(crm, `{}`, `{"created":1772622153,"id":"L-2002"}`), sample.Post(crm+"/L-2002", `{"ref":"req_z9Y8x7W6v5U4t3S2r1"}`, `{"ok":true}`)}, "",
		},
		{"the layout of JSON", []sample.Call{sample.Chat("s", `{"a":1,"b":2}`, "Q")}, []sample.Call{sample.Chat("s", `{ "b": 2, "a": 1 }`, "Q")}, ""},
		{
			"a time that the model chose",
			[]sample.Call{sample.Chat("s", "Meet 2026-01-01 10:00", "When?")}, []sample.Call{sample.Chat("s", "Meet 2026-01-01 11:00", "When?")}, "#1 m diverged, reply",
		},
		{
			"an id that the model chose",
			[]sample.Call{sample.Chat("s", uuidA, uuidA+" or "+uuidB)}, []sample.Call{sample.Chat("s", uuidB, uuidA+" or "+uuidB)}, "#1 m diverged, reply",
		},
		{
			"an id that the program chose, and a number that is no time",
			[]sample.Call{sample.Post(crm, `{"leadId":"L-1001"}`, `{"phone":2125550100}`)}, []sample.Call{sample.Post(crm, `{"leadId":"L-1002"}`, `{"phone":2125550199}`)},
			"#1 POST " + crm + " edited, body.leadId, response.phone",
		},
		{
			"a later turn does not repeat the difference",
			[]sample.Call{sample.Chat("s", "A", "Q"), sample.Chat("s", "B", "Q", "A", "On"), sample.Chat("s", "C", "Q", "A", "On", "B", "On")},
			[]sample.Call{sample.Chat("s", "X", "Q"), sample.Chat("s", "B", "Q", "X", "On"), sample.Chat("s", "Y", "Q", "X", "On", "B", "On")},
			"#1 m diverged, reply; #3 m followed after #1 m, reply",
		},
		{
			"a prompt that quotes a changed reply",
			[]sample.Call{sample.Chat("s", "billing", "Classify it"), sample.Chat("s", "Desk 1", "Route this billing ticket")},
			[]sample.Call{sample.Chat("s", "outage", "Classify it"), sample.Chat("s", "Desk 2", "Route this outage ticket")},
			"#1 m diverged, reply; #2 m followed after #1 m, user, reply",
		},
		{
			"an edited prompt pairs by what is left, in any order",
			[]sample.Call{sample.Chat("Be terse.", "4", "Tide at Leith"), sample.Chat("Be terse.", "6", "Tide at Dover")},
			[]sample.Call{sample.Chat("Be chatty.", "6", "Tide at Dover"), sample.Chat("Be chatty.", "Four", "Tide at Leith")},
			"#1 m edited, system; #2 m edited, system, reply",
		},
		{
			"added and removed",
			[]sample.Call{sample.Chat("s", "A", "Q"), sample.Post(crm, `{}`, `{}`)}, []sample.Call{sample.Chat("s", "A", "Q"), sample.Chat("s", "A", "Q")},
			"#2 m added; #2 POST " + crm + " removed",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := sample.Must(diff.Compare(sample.Record(t, 1, tt.old...), sample.Record(t, 2, tt.updated...), diff.Options{}))
			if got := outline(c); got != tt.want {
				t.Errorf("got %q, want %q\n%s", got, tt.want, printed(c))
			}
			if silent := printed(c)+c.Markdown() == ""; silent != (tt.want == "") {
				t.Errorf("silent: %v", silent)
			}
		})
	}
}

// editedPrompts returns n calls, and the same in reverse with an edited system prompt.
func editedPrompts(tb testing.TB, n int) (old, updated *conversation.Recording) {
	tb.Helper()
	var before, after []sample.Call
	for i := range n {
		before = append(before, sample.Chat("Sort the ticket.\nBe terse.", fmt.Sprint("desk ", i), fmt.Sprint("Ticket ", i)))
		after = append(after, sample.Chat("Sort the ticket.\nBe kind.", fmt.Sprint("desk ", i), fmt.Sprint("Ticket ", i)))
	}
	slices.Reverse(after)
	return sample.Record(tb, 1, before...), sample.Record(tb, 2, after...)
}

func TestCompareTenThousand(t *testing.T) {
	const n = 10_000
	old, updated := editedPrompts(t, n)
	c := sample.Must(diff.Compare(old, updated, diff.Options{}))
	mispaired := slices.IndexFunc(c.Differences, func(d *diff.Difference) bool { return len(d.Input) != 1 || len(d.Output) != 0 })
	if len(c.Differences) != n || mispaired >= 0 {
		t.Errorf("got %d differences, and the first that is mispaired is %d", len(c.Differences), mispaired)
	}
}

func BenchmarkCompare(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			old, updated := editedPrompts(b, n)
			for b.Loop() {
				sample.Must(diff.Compare(old, updated, diff.Options{}))
			}
		})
	}
}

func printed(c *diff.Comparison) string {
	var s sheet.Sheet
	c.Print(&s)
	return sample.Text(s.Lines)
}
