package cassettes_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/rig"
	"github.com/retake/retake/internal/take"
)

func open(t *testing.T, dir string) *cassettes.Folder {
	t.Helper()
	return rig.Open(t, dir, cassettes.Match{})
}

// replies returns the bodies that a folder holds for a request.
func replies(t *testing.T, folder *cassettes.Folder, r cassettes.Request) (bodies []string) {
	t.Helper()
	clean, err := folder.Policy().CleanRequest(r)
	rig.Check(t, err)
	entries, err := folder.Find("", clean, folder.Policy().Key(clean))
	rig.Check(t, err)
	for _, entry := range entries {
		bodies = append(bodies, string(entry.Response.Body))
	}
	return bodies
}

func wantReplies(t *testing.T, dir, prompt string, want ...string) {
	t.Helper()
	if got := replies(t, open(t, dir), post(prompt)); !slices.Equal(got, want) {
		t.Errorf("%q has the replies %q, want %q", prompt, got, want)
	}
}

func accept(t *testing.T, dir string) {
	t.Helper()
	_, _, err := take.Accept(dir, false)
	rig.Check(t, err)
}

// run returns exchanges of the prompt "q". A reply that is a number is an error with that status.
func run(bodies string) (exchanges []cassettes.Exchange) {
	for body := range strings.FieldsSeq(bodies) {
		e := rig.OK("q", body)
		_, _ = fmt.Sscan(body, &e.Response.Status)
		if body == "cut" {
			e.Response.End = cassettes.Incomplete
		}
		exchanges = append(exchanges, e)
	}
	return exchanges
}

func TestRecordingAgain(t *testing.T) {
	for name, c := range map[string]struct{ old, new, want, accepted string }{
		"replies keep their order":            {"", "queued running done", "queued running done", ""},
		"errors keep their place":             {"", "429 ok", "429 ok", ""},
		"a success replaces a success":        {"a", "b", "b", ""},
		"a success replaces a failure":        {"500", "b", "b", ""},
		"a failure replaces a failure":        {"500", "401", "401", ""},
		"a retried failure is no failure":     {"a", "429 b", "429 b", ""},
		"failures alone do not":               {"a", "401 401", "a", "401 401"},
		"nor does a stream without its end":   {"a", "cut", "a", "cut"},
		"fewer replies keep the surplus":      {"a b c", "x", "x b c", ""},
		"but not one of failures alone":       {"500 500 500", "x", "x", ""},
		"more replies are added":              {"a", "a b", "a b", ""},
		"many replies are saved all together": {"a", strings.Repeat("x y ", 40), strings.Repeat("x y ", 40), ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := rig.Recorded(t, run(c.old)...)
			summary := rig.Save(t, open(t, dir), run(c.new)...)
			wantReplies(t, dir, "q", strings.Fields(c.want)...)
			if kept := summary.KeptAside == 1 && len(summary.Failures) == 1; kept != (c.accepted != "") {
				t.Fatalf("the summary is %+v", summary)
			} else if kept {
				accept(t, dir)
				wantReplies(t, dir, "q", strings.Fields(c.accepted)...)
			}
		})
	}
}

func TestNewRequestsAreSavedAtOnceAndReplacementsWait(t *testing.T) {
	dir := rig.Recorded(t, rig.OK("a", "old"), rig.OK("b", "old"), rig.OK("untouched", "old"))
	recording := open(t, dir).NewTake()
	for _, prompt := range []string{"a", "b", "c"} {
		rig.Check(t, recording.Add(cassettes.Scope{}, rig.OK(prompt, "new")))
	}
	wantReplies(t, dir, "c", "new")
	wantReplies(t, dir, "a", "old")
	if _, _, err := take.Accept(dir, false); err == nil {
		t.Error("a take was accepted while it was being recorded")
	}

	summary, err := recording.Close()
	rig.Check(t, err)
	if summary.New != 1 || summary.KeptAside != 2 {
		t.Errorf("the summary is %+v", summary)
	}
	wantReplies(t, dir, "a", "old")
	if ignore := rig.Files(t, dir, ".gitignore")[".retake/.gitignore"]; ignore != "*\n" {
		t.Errorf("git is told to ignore %q", ignore)
	}

	accept(t, dir)
	wantReplies(t, dir, "a", "new")
	wantReplies(t, dir, "b", "new")
	wantReplies(t, dir, "untouched", "old")
}

func TestTheSameRepliesLeaveTheFileUntouched(t *testing.T) {
	exchange := func(day int) cassettes.Exchange {
		e := rig.Answer(post(`{"q":1}`, fmt.Sprint("User-Agent: sdk/", day)), 200, "same", fmt.Sprint("Date: day ", day), fmt.Sprint("Set-Cookie: n=", day), fmt.Sprint("X-Request-Id: ", day))
		e.At, e.Response.Duration = time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC), time.Duration(day)*time.Second
		return e
	}
	dir := rig.Recorded(t, exchange(1))
	before := rig.Files(t, dir, "*")
	if summary := rig.Save(t, open(t, dir), exchange(2)); summary.Unchanged != 1 || !maps.Equal(before, rig.Files(t, dir, "*")) {
		t.Errorf("the folder changed, and the summary is %+v", summary)
	}
}

func TestNoTrafficWritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cassettes")
	rig.Save(t, open(t, dir))
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func at(second int, e cassettes.Exchange) cassettes.Exchange {
	e.At = time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC)
	return e
}

func TestRepliesStandInTheOrderOfTheirRequests(t *testing.T) {
	wantReplies(t, rig.Recorded(t, at(2, rig.OK("q", "fast")), at(1, rig.OK("q", "slow"))), "q", "slow", "fast")
}

func TestALaterRoundReplacesAnEarlierOne(t *testing.T) {
	dir := t.TempDir()
	recording := open(t, dir).NewTake()
	rig.Check(t, recording.Add(cassettes.Scope{Round: "1"}, at(1, rig.OK("q", "first try"))))
	rig.Check(t, recording.Add(cassettes.Scope{Round: "2"}, at(3, rig.OK("q", "rerun"))))
	rig.Check(t, recording.Add(cassettes.Scope{Round: "1"}, at(2, rig.OK("q", "straggler"))))
	_, err := recording.Publish()
	rig.Check(t, err)
	wantReplies(t, dir, "q", "rerun")
}

func TestAPartialRunUnderAMaskReplacesOnlyItsOwnReply(t *testing.T) {
	dir, masked := t.TempDir(), cassettes.Match{Mask: []string{"uuid"}}
	rig.Save(t, rig.Open(t, dir, masked), rig.OK(idA, "old A"), rig.OK(idB, "old B"))
	rig.Save(t, rig.Open(t, dir, masked), rig.OK(idB, "new B"))
	wantReplies(t, dir, idA, "old A")
	wantReplies(t, dir, idB, "new B")
}

func TestReplaceScopeDropsWhatTheTakeLacks(t *testing.T) {
	dir := rig.Recorded(t, rig.OK("kept", "a"), rig.OK("kept", "b"), rig.OK("gone", "a"))
	recording := open(t, dir).NewTake()
	recording.ReplaceScope("")
	rig.Check(t, recording.Add(cassettes.Scope{}, rig.OK("kept", "a")))
	wantReplies(t, dir, "gone", "a")
	_, err := recording.Publish()
	rig.Check(t, err)
	wantReplies(t, dir, "kept", "a")
	wantReplies(t, dir, "gone")
}

func TestTakesAtOnceLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var takes sync.WaitGroup
	for n := range 4 {
		recording := open(t, dir).NewTake()
		recording.Remember(map[string]string{fmt.Sprintf("S%d_URL", n): "https://a.test"})
		takes.Go(func() {
			for _, prompt := range []string{"shared", fmt.Sprint("own ", n)} {
				_ = recording.Add(cassettes.Scope{}, rig.OK(prompt, "reply")) // Publish reports it
			}
			if _, err := recording.Publish(); err != nil {
				t.Error(err)
			}
		})
	}
	takes.Wait()
	for _, prompt := range []string{"shared", "own 0", "own 1", "own 2", "own 3"} {
		wantReplies(t, dir, prompt, "reply")
	}
	if memo, err := open(t, dir).Memo(); err != nil || len(memo.Routes) != 4 {
		t.Errorf("the memo is %+v, with error %v", memo, err)
	}
}

func TestAnExchangeThatIsLostKeepsTheTakeAside(t *testing.T) {
	dir := rig.Recorded(t, rig.OK("q", "old"))
	recording := open(t, dir).NewTake()
	rig.Check(t, recording.Add(cassettes.Scope{}, rig.OK("q", "new")))
	_ = recording.Add(cassettes.Scope{}, rig.Answer(post("\x1f\x8b\xff", "Content-Encoding: gzip"), 200, ""))
	_, err := recording.Publish()
	rig.Holds(t, fmt.Sprint(err), "POST "+rig.Chat+" was not saved")
	wantReplies(t, dir, "q", "old")
}

func TestTheSummaryWarns(t *testing.T) {
	summary := rig.Save(t, open(t, t.TempDir()),
		rig.OK("q", "a"), rig.OK("q", "b"), rig.OK("same", "a"), rig.OK("same", "a"),
		rig.OK(`{"password":"right"}`, "in"), rig.OK(`{"password":"wrong"}`, "out"))
	if len(summary.Ambiguous) != 1 || len(summary.Merged) != 1 || summary.Ambiguous[0] == summary.Merged[0] {
		t.Errorf("the summary is %+v", summary)
	}
}

func TestACredentialLearntLateLeavesWhatWasWritten(t *testing.T) {
	const token = "PLANTED0123456789abcdef"
	for name, c := range map[string]struct {
		token string
		match cassettes.Match
	}{
		"with no rule":      {token: token},
		"in a masked value": {token: idA, match: cassettes.Match{Mask: []string{"uuid"}}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := rig.Recorded(t, rig.OK("replaced", "old"))
			recording := rig.Open(t, dir, c.match).NewTake()
			for _, e := range []cassettes.Exchange{
				rig.OK("login", `{"session":"`+c.token+`"}`),
				rig.OK("replaced", "staged with "+c.token),
				rig.Answer(rig.Get("https://a.test/s/"+c.token), 200, "by path", "Location: /next?s="+c.token),
				rig.Answer(post("use", "Authorization: Bearer "+c.token), 200, "used"),
			} {
				rig.Check(t, recording.Add(cassettes.Scope{}, e))
			}
			rig.Nowhere(t, dir, c.token)
			_, err := recording.Publish()
			rig.Check(t, err)
			wantReplies(t, dir, "login", `{"session":"RETAKE_REDACTED"}`)
			wantReplies(t, dir, "replaced", "staged with RETAKE_REDACTED")
			if got := replies(t, rig.Open(t, dir, c.match), rig.Get("https://a.test/s/RETAKE_REDACTED")); len(got) != 1 {
				t.Errorf("the request that held the token has the replies %q", got)
			}
		})
	}
}

// Sweeps in quick succession are put off, and must still come before the take ends.
func TestTheLastOfManyLateCredentialsGoesWithNoMoreTraffic(t *testing.T) {
	dir := t.TempDir()
	recording := open(t, dir).NewTake()
	defer recording.Close()
	for n := range 20 {
		token := fmt.Sprint("PLANTED-0123456789-", 100+n)
		rig.Check(t, recording.Add(cassettes.Scope{}, rig.OK(fmt.Sprint("login ", n), token)))
		rig.Check(t, recording.Add(cassettes.Scope{}, rig.Answer(post("use", "X-Api-Key: "+token), 200, "")))
	}
	for end := time.Now().Add(time.Minute); time.Now().Before(end) && replies(t, open(t, dir), post("login 19"))[0] != "RETAKE_REDACTED"; {
		time.Sleep(time.Millisecond)
	}
	wantReplies(t, dir, "login 19", "RETAKE_REDACTED")
}

// foreign is a file as go-vcr leaves it, with two requests and their credential.
const foreign = `version: 1
interactions:
- request: {method: POST, url: "` + rig.Chat + `", body: a, headers: {Authorization: ["Bearer ` + rig.Key + `"]}}
  response: {code: 200, body: old a, duration: "", headers: {Set-Cookie: ["id=PLANTED"]}}
- request: {method: POST, url: "` + rig.Chat + `", body: b, headers: {Authorization: ["Bearer ` + rig.Key + `"]}}
  response: {code: 200, body: old b, duration: ""}
`

func foreignFolder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	rig.Check(t, os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(foreign), 0o666))
	return dir
}

func TestRewritingAnotherToolsFileScrubsIt(t *testing.T) {
	dir := foreignFolder(t)
	wantReplies(t, dir, "a", "old a")
	rig.Save(t, open(t, dir), rig.OK("a", "new a"))
	wantReplies(t, dir, "a", "new a")
	wantReplies(t, dir, "b", "old b")
	rig.Nowhere(t, dir, "old a")
	rig.Nowhere(t, dir, "PLANTED")

	dir = foreignFolder(t)
	rig.Check(t, open(t, dir).Prune(cassettes.Places{"suite.yaml": {1}}))
	wantReplies(t, dir, "a", "old a")
	wantReplies(t, dir, "b")
	rig.Nowhere(t, dir, "PLANTED")
}

func TestImportAddsToWhatTheFolderHolds(t *testing.T) {
	dir := t.TempDir()
	add := func(source, bodies string, opts cassettes.ImportOptions) cassettes.Summary {
		var exchanges []cassettes.Imported
		for _, e := range run(bodies) {
			exchanges = append(exchanges, cassettes.Imported{Exchange: e, Source: source})
		}
		summary, err := open(t, dir).Import(exchanges, opts)
		rig.Check(t, err)
		return summary
	}
	if summary := add("one", "a a b", cassettes.ImportOptions{}); summary.New != 1 || summary.Ambiguous != nil {
		t.Errorf("the first summary is %+v", summary)
	}
	if summary := add("two", "c", cassettes.ImportOptions{}); summary.Replaced != 1 || len(summary.Ambiguous) != 1 {
		t.Errorf("the second summary is %+v", summary)
	}
	before := rig.Files(t, dir, "*")
	add("one", "a a b", cassettes.ImportOptions{})
	add("two", "c", cassettes.ImportOptions{})
	if !maps.Equal(before, rig.Files(t, dir, "*")) {
		t.Error("importing again changed the folder")
	}
	wantReplies(t, dir, "q", "a", "a", "b", "c")
	add("three", "x", cassettes.ImportOptions{Replace: true})
	wantReplies(t, dir, "q", "x")
}
