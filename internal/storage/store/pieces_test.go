package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/pretty"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

func pieces(t *testing.T, dir string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, staging.SharedDir, "*"))
	testkit.Check(t, err)
	return found
}

// talk returns the exchanges of a conversation, in which each request repeats those before it.
func talk(turns int) (exchanges []exchange.Exchange) {
	var said []string
	for i := range turns {
		said = append(said, fmt.Sprint("turn ", i, ":"))
		exchanges = append(exchanges, testkit.Answer(conversation(said...), 200, fmt.Sprint("reply ", i)))
	}
	return exchanges
}

func TestAConversationIsStoredOnce(t *testing.T) {
	text := func(turns int) string {
		return strings.Join(slices.Collect(maps.Values(testkit.Files(t, testkit.Recorded(t, talk(turns)...), "*"))), "")
	}
	short, long := text(6), text(60)
	for _, part := range []string{strings.Repeat("Be brief. ", 120), "turn 0:", "turn 59:"} {
		if n := strings.Count(long, part); n != 1 {
			t.Errorf("%.20q is stored %d times", part, n)
		}
	}
	if len(long) > 11*len(short) {
		t.Errorf("6 turns take %d bytes, and 60 take %d", len(short), len(long))
	}
}

func TestARequestComesBackFromItsPieces(t *testing.T) {
	long := strings.Repeat("é\\n\\\" ", 150)
	for _, body := range []string{
		`{"messages":[]  ,"system":"` + long + `"}`,
		"{\"messages\": [\n {\"content\": \"" + long + "\"} ,\n {\"n\": 1.50} \n]\n}\n",
		`{"input":[{"a":"` + long + `"},"text",7,null,{"b":[["` + long + `"]]}],"tools":[{"d":"` + long + `"}]}`,
		`{"messages":[{"content":"` + long + ` @shared/0123456789abcdef.json"},{"content":"...@shared/0123456789abcdef.json"}]}`,
		`[{"messages":[{"content":"` + long + `"},{"content":"` + long + `"}]}]`,
	} {
		entries, err := open(t, testkit.Recorded(t, testkit.OK(body, "ok"))).Entries("")
		testkit.Check(t, err)
		if got := entries[0].Request.Body; !bytes.Equal(pretty.Ugly(got), pretty.Ugly([]byte(body))) {
			t.Errorf("%s came back as %s", body, got)
		}
	}
}

func TestADamagedPieceIsNamedAndRecordingMendsIt(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(text string) string
		want   string
	}{
		"missing":  {nil, "it is missing"},
		"edited":   {func(text string) string { return strings.Replace(text, " ", "  ", 1) }, "has been edited"},
		"emptied":  {func(string) string { return "" }, "has been edited"},
		"conflict": {func(text string) string { return "<<<<<<< HEAD\n" + text + "=======\n>>>>>>> other\n" }, "merge conflict marker"},
	} {
		t.Run(name, func(t *testing.T) {
			exchanges := talk(2)
			dir, last := testkit.Recorded(t, exchanges...), exchanges[1].Request
			for _, piece := range pieces(t, dir) {
				text, err := os.ReadFile(piece)
				testkit.Check(t, errors.Join(err, os.Remove(piece)))
				if c.damage != nil {
					write(t, piece, c.damage(string(text)))
				}
				got := testkit.Send(t, testkit.Player(t, dir), last)
				testkit.Holds(t, fmt.Sprint(got), filepath.Base(piece), c.want)
				testkit.Save(t, open(t, dir), exchanges...)
				if got := replies(t, open(t, dir), last); !slices.Equal(got, []string{"reply 1"}) {
					t.Errorf("recorded again, the replies are %q", got)
				}
			}
		})
	}
}

func TestFilesSurviveWindowsEditors(t *testing.T) {
	exchanges := talk(3)
	dir := testkit.Recorded(t, exchanges...)
	for _, pattern := range []string{"*.json", "*.yaml"} {
		for name, text := range testkit.Files(t, dir, pattern) {
			write(t, filepath.Join(dir, name), "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
		}
	}
	if got := replies(t, open(t, dir), exchanges[2].Request); !slices.Equal(got, []string{"reply 2"}) {
		t.Errorf("the replies are %q", got)
	}
	before := testkit.Files(t, dir, "*")
	if summary := testkit.Save(t, open(t, dir), exchanges...); summary.Unchanged != 3 || !maps.Equal(before, testkit.Files(t, dir, "*")) {
		t.Errorf("the folder changed, and the summary is %+v", summary)
	}
}

func TestPiecesGoAndComeBackWithTheirCassettes(t *testing.T) {
	dir := testkit.Recorded(t, talk(3)...)
	all := pieces(t, dir)
	entries, err := open(t, dir).Entries("")
	testkit.Check(t, err)
	i := slices.IndexFunc(entries, func(e store.Entry) bool { return string(e.Response.Body) == "reply 2" })
	testkit.Check(t, open(t, dir).Prune(store.Places{entries[i].File: nil}))
	if got, want := len(pieces(t, dir)), len(pieces(t, testkit.Recorded(t, talk(2)...))); got != want {
		t.Errorf("%d pieces are left, want %d", got, want)
	}
	testkit.Check(t, os.RemoveAll(filepath.Join(dir, staging.SharedDir))) // as a change of branch might
	undo(t, dir)
	if got := pieces(t, dir); !slices.Equal(got, all) {
		t.Errorf("after undo the pieces are %q, want %q", got, all)
	}
}

func TestACredentialLearntLateLeavesThePieces(t *testing.T) {
	const token = "PLANTED0123456789abcdef"
	dir := t.TempDir()
	recording := open(t, dir).NewTake()
	for _, e := range []exchange.Exchange{
		testkit.Answer(conversation("my token is "+token), 200, "first"),
		testkit.Answer(conversation("my token is "+token, "go on"), 200, "second"),
		testkit.Answer(post("use", "Authorization: Bearer "+token), 200, "used"),
	} {
		testkit.Check(t, recording.Add(exchange.Scope{}, e))
	}
	testkit.Nowhere(t, dir, token)
	end(t, recording, true)
	if entries, err := open(t, dir).Entries(""); len(entries) != 3 || err != nil {
		t.Errorf("there are %d entries, with error %v", len(entries), err)
	}
}
