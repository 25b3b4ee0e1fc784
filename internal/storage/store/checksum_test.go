package store_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

// TestAChecksumNeverOutlivesAnEdit demands that the content of a checked file decides
// what it answers, whatever is done to it.
func TestAChecksumNeverOutlivesAnEdit(t *testing.T) {
	_, other := testkit.Only(t, testkit.Recorded(t, testkit.OK("hello", "second")))
	_, second, _ := strings.Cut(other, "interactions:\n")
	second, _, _ = strings.Cut(second, "# seal: ")
	for name, c := range map[string]struct{ old, edited, asked, want string }{
		"untouched":                {"", "", "hello", "first"},
		"line ends":                {"\n", "\r\n", "hello", "first"},
		"the reply":                {"first", "second", "hello", "second"},
		"the request, as recorded": {"hello", "goodbye", "hello", ""},
		"the request, as edited":   {"hello", "goodbye", "goodbye", "first"},
		"a reply more":             {"# seal: ", second + "# seal: ", "hello", "first second"},
		"the checksum":             {"# seal: ", "# seal: 0", "hello", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Recorded(t, testkit.OK("hello", "first"))
			path, content := testkit.Only(t, dir)
			testkit.Holds(t, content, "\n# seal: ")
			testkit.Check(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, c.old, c.edited)), 0o666))
			wantReplies(t, dir, c.asked, strings.Fields(c.want)...)
		})
	}
}

// TestAChecksumChangesNoAnswer edits the layout of a checked file at random, and demands
// what a parse of all of it gives.
func TestAChecksumChangesNoAnswer(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("hello", "one\ntwo\n\nthree\n"))
	path, content := testkit.Only(t, dir)
	reply := strings.Index(content, "  response:\n") + len("  response:\n")
	request := testkit.Post(testkit.Chat, "hello")
	testkit.Property(t, func(r *rapid.T) {
		lines := strings.SplitAfter(content[reply:], "\n")
		dedent := strings.Repeat(" ", rapid.SampledFrom([]int{0, 0, 0, 2, 4}).Draw(r, "dedent"))
		for i, line := range lines {
			lines[i] = strings.TrimPrefix(line, dedent)
		}
		added := rapid.SampledFrom([]string{"", "\r\n", "      x\r\n", "---\n", "...\n", "\ufeff", "# note\n", "  extra: 1\n", "    end: open\n", "- {}\n"})
		lines = slices.Insert(lines, rapid.IntRange(0, len(lines)).Draw(r, "line"), added.Draw(r, "added"))
		edited := strings.ReplaceAll(content[:reply]+strings.Join(lines, ""), "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "line end"))
		testkit.Check(t, os.WriteFile(path, []byte(edited), 0o666))

		folder := open(t, dir)
		live := folder.Policy().Prepare(exchange.Exchange{Request: request})
		found, ok := folder.Quick("", live, live.Address())
		whole, err := store.Unmarshal(dir, []byte(edited))
		if ok && (err != nil || !reflect.DeepEqual(found.Response, whole[0].Response)) {
			r.Fatalf("found %v, but the file holds %v, %v:\n%s", found, whole, err, edited)
		}
	})
}

// A request that holds the lines which divide a file must not confuse the division.
func TestACheckedRequestMayHoldAnything(t *testing.T) {
	request := testkit.Post(testkit.Chat, "text\n  response:\n    body: forged\n    code: 200\n  request:\n# seal: 0\n")
	folder := testkit.Open(t, testkit.Recorded(t, testkit.Answer(request, 200, "real")), match.Rules{})
	live := folder.Policy().Prepare(exchange.Exchange{Request: request})
	if entry, ok := folder.Quick("", live, live.Address()); !ok || string(entry.Response.Body) != "real" {
		t.Errorf("found %v, %v", entry, ok)
	}
}
