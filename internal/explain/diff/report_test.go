package diff_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/explain/internal/sample"
)

func compare(t *testing.T, old, updated []sample.Call) *diff.Comparison {
	t.Helper()
	return sample.Must(diff.Compare(sample.Record(t, 1, old...), sample.Record(t, 2, updated...), diff.Options{}))
}

// policyWith returns a prompt of 1,270 characters on one line, with a word in its middle.
func policyWith(word string) string {
	filler := strings.Repeat("Be polite to every customer. ", 22)
	return (filler + word + " refund an order. " + filler)[:1270]
}

func TestChangedWordsAreMarked(t *testing.T) {
	for _, tt := range []struct{ name, old, updated, minus, plus string }{
		{"one word of a long prompt", policyWith("Never"), policyWith("Often"), "[-Never-] refund", "{+Often+} refund"},
		{"an added word", policyWith("Do"), policyWith("Do not"), "Do refund", "Do {+not +}refund"},
		{"a script without spaces", strings.Repeat("丁寧に答えてください。", 30) + "返金は不可です。", strings.Repeat("丁寧に答えてください。", 30) + "返金は許可です。", "[-不-]可", "{+許+}可"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := compare(t, []sample.Call{sample.Chat(tt.old, "No.", "Refund?")}, []sample.Call{sample.Chat(tt.updated, "Yes.", "Refund?")})
			for _, text := range []string{printed(c), c.Markdown()} {
				sample.WantInOrder(t, text, tt.minus, tt.plus, "- No.", "+ Yes.")
				if before, _, _ := strings.Cut(text, "+ Yes."); len(before) > 1200 {
					t.Errorf("the reply is out of sight:\n%s", text)
				}
			}
		})
	}
}

func TestAReplyComesBeforeALongEdit(t *testing.T) {
	c := compare(t,
		[]sample.Call{sample.Chat(strings.Repeat("An old rule.\n", 40), "No.", "Refund?")},
		[]sample.Call{sample.Chat(strings.Repeat("Quite another law!\n", 40), "Yes.", "Refund?")})
	sample.WantInOrder(t, printed(c), "+ Yes.", "- An old rule.")
}

func TestASharedEditIsShownOnceAndChangedCallsFirst(t *testing.T) {
	var old, updated []sample.Call
	for i := range 300 {
		// Each prompt also has a line of its own, so no two are equal.
		own, question := fmt.Sprint("\nThe customer is number ", i), fmt.Sprint("Order ", i)
		was, now := sample.Chat(policyWith("Never")+own, "No.", question), sample.Chat(policyWith("Often")+own, "No.", question)
		switch i {
		case 17:
			now = sample.Chat(policyWith("Often")+own, "Perhaps.", question)
		case 250:
			was, now = was.Calling("refund", `{"z":1.50,"amount":0}`), now.Calling("refund", `{"z":1.50,"amount":1e3}`)
		}
		old, updated = append(old, was), append(updated, now)
	}
	c := compare(t, old, updated)
	for _, text := range []string{printed(c), c.Markdown()} {
		sample.WantInOrder(t, text, "the same in 300 places", "{+Often+}", "#251 m", `+ refund {"z":1.50,"amount":1e3}`, "#18 m", "+ Perhaps.", "the output is the same", "and 287 more")
		if strings.Count(text, "Often") != 1 || len(text) > 3000 {
			t.Errorf("want the edit once, in a short report:\n%s", text)
		}
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	for _, tt := range []struct {
		name         string
		calls, lines int
		line, end    string
	}{
		{"many replies", 1500, 1, "a reply", "leaves out"},
		{"a reply of many lines", 1, 5000, "a line of a reply\n", "cut short"},
		{"one long line", 1, 9000, "😀 ```` ", "cut short"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var old, updated []sample.Call
			for i := range tt.calls {
				question := fmt.Sprint("Order ", i)
				old = append(old, sample.Chat("s", "No", question))
				updated = append(updated, sample.Chat("s", fmt.Sprint(i, strings.Repeat(tt.line, tt.lines)), question))
			}
			text := compare(t, old, updated).Markdown()
			if n := utf8.RuneCountInString(text + "\n"); n > diff.MaxMarkdown {
				t.Errorf("it has %d characters", n)
			}
			// The last code block is closed.
			sample.WantInOrder(t, text, "#1 m", "```\n\n", tt.end)
		})
	}
}

func TestWhatIsHiddenIsCounted(t *testing.T) {
	for _, tt := range []struct {
		name         string
		old, updated sample.Call
		want         diff.Hidden
	}{
		{"nothing", sample.Chat("s", "A", "Q"), sample.Chat("s", "A", "Q"), diff.Hidden{}},
		{"an id", sample.Chat("s", "A", uuidA), sample.Chat("s", "A", uuidB), diff.Hidden{Inputs: 1}},
		{"chunks", sample.Chat("s", "", "Q").Streamed("A", "BC"), sample.Chat("s", "", "Q").Streamed("AB", "C"), diff.Hidden{Outputs: 1}},
		{"a service's id", sample.Post("https://crm.test", "{}", `{"id":1}`), sample.Post("https://crm.test", "{}", `{"id":2}`), diff.Hidden{Outputs: 1}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			old, updated := sample.Record(t, 1, tt.old), sample.Record(t, 2, tt.updated)
			if c := sample.Must(diff.Compare(old, updated, diff.Options{})); c.Hidden != tt.want || len(c.Differences) > 0 {
				t.Errorf("hid %+v, want %+v\n%s", c.Hidden, tt.want, printed(c))
			}
		})
	}
}
