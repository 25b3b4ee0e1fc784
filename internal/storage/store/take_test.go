package store_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

func open(t *testing.T, dir string) *store.Folder {
	t.Helper()
	return testkit.Open(t, dir, match.Rules{})
}

// replies returns the bodies that replay would give a request, one after another.
func replies(t *testing.T, folder *store.Folder, r exchange.Request) (bodies []string) {
	t.Helper()
	clean, err := folder.Policy().CleanRequest(r)
	testkit.Check(t, err)
	for p := player.New(folder, player.Options{}); ; {
		hit, err := p.Next(exchange.Scope{}, folder.Policy().Prepare(exchange.Exchange{Request: clean}))
		if miss, ok := errors.AsType[*player.Miss](err); ok {
			testkit.Check(t, miss.Cause)
			return bodies
		}
		bodies = append(bodies, scrub.Bare(string(hit.Response.Body)))
	}
}

func wantReplies(t *testing.T, dir, prompt string, want ...string) {
	t.Helper()
	if got := replies(t, open(t, dir), post(prompt)); !slices.Equal(got, want) {
		t.Errorf("%q has the replies %q, want %q", prompt, got, want)
	}
}

func accept(t *testing.T, dir string) {
	t.Helper()
	_, _, err := staging.Accept(dir, false)
	testkit.Check(t, err)
}

// run returns exchanges of the prompt "q". A reply that is a number is an error with that status.
func run(bodies string) (exchanges []exchange.Exchange) {
	for body := range strings.FieldsSeq(bodies) {
		e := testkit.OK("q", body)
		_, _ = fmt.Sscan(body, &e.Response.Status)
		if body == "cut" {
			e.Response.End = exchange.Incomplete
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
		"replies are replaced together":       {"pending pending done", "done", "done", ""},
		"nor does a failure after a success":  {"a b", "a 429", "a b", "a 429"},
		"more replies are added":              {"a", "a b", "a b", ""},
		"many replies are saved all together": {"a", strings.Repeat("x y ", 40), strings.Repeat("x y ", 40), ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Recorded(t, run(c.old)...)
			summary := testkit.Save(t, open(t, dir), run(c.new)...)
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

func TestAScopeShowsAtOnceUntilItReplacesSomething(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("a", "old"), testkit.OK("b", "old"), testkit.OK("untouched", "old"))
	recording := open(t, dir).NewTake()
	testkit.Check(t, recording.Add(exchange.Scope{}, testkit.OK("c", "new")))
	wantReplies(t, dir, "c", "new")
	for _, prompt := range []string{"a", "b"} {
		testkit.Check(t, recording.Add(exchange.Scope{}, testkit.OK(prompt, "new")))
	}
	wantReplies(t, dir, "c")
	wantReplies(t, dir, "a", "old")
	if _, _, err := staging.Accept(dir, false); err == nil {
		t.Error("a take was accepted while it was being recorded")
	}

	summary, err := recording.Close()
	testkit.Check(t, err)
	if summary.New != 1 || summary.KeptAside != 3 {
		t.Errorf("the summary is %+v", summary)
	}
	wantReplies(t, dir, "a", "old")
	if ignore := testkit.Files(t, dir, ".gitignore")[".retake/.gitignore"]; ignore != "*\n" {
		t.Errorf("git is told to ignore %q", ignore)
	}

	accept(t, dir)
	wantReplies(t, dir, "a", "new")
	wantReplies(t, dir, "b", "new")
	wantReplies(t, dir, "c", "new")
	wantReplies(t, dir, "untouched", "old")
}

func TestTheSameRepliesLeaveTheFileUntouched(t *testing.T) {
	exchange := func(day int) exchange.Exchange {
		e := testkit.Answer(post(`{"q":1}`, fmt.Sprint("User-Agent: sdk/", day)), 200, "same", fmt.Sprint("Date: day ", day), fmt.Sprint("Set-Cookie: n=", day), fmt.Sprint("X-Request-Id: ", day))
		e.At, e.Response.Duration = time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC), time.Duration(day)*time.Second
		return e
	}
	dir := testkit.Recorded(t, exchange(1))
	before := testkit.Files(t, dir, "*")
	if summary := testkit.Save(t, open(t, dir), exchange(2)); summary.Unchanged != 1 || !maps.Equal(before, testkit.Files(t, dir, "*")) {
		t.Errorf("the folder changed, and the summary is %+v", summary)
	}
}

func TestNoTrafficWritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cassettes")
	testkit.Save(t, open(t, dir))
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func at(second int, e exchange.Exchange) exchange.Exchange {
	e.At = time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC)
	return e
}

func TestRepliesStandInTheOrderOfTheirRequests(t *testing.T) {
	wantReplies(t, testkit.Recorded(t, at(2, testkit.OK("q", "fast")), at(1, testkit.OK("q", "slow"))), "q", "slow", "fast")
}

func TestALaterRoundReplacesAnEarlierOne(t *testing.T) {
	dir := t.TempDir()
	recording := open(t, dir).NewTake()
	testkit.Check(t, recording.Add(exchange.Scope{Round: "1"}, at(1, testkit.OK("q", "first try"))))
	testkit.Check(t, recording.Add(exchange.Scope{Round: "2"}, at(3, testkit.OK("q", "rerun"))))
	testkit.Check(t, recording.Add(exchange.Scope{Round: "1"}, at(2, testkit.OK("q", "straggler"))))
	_, err := recording.Publish()
	testkit.Check(t, err)
	wantReplies(t, dir, "q", "rerun")
}

func TestRoundsThatOverlapAreNotMixed(t *testing.T) {
	dir := t.TempDir()
	recording := open(t, dir).NewTake()
	for i, round := range []string{"1", "2", "1", "2", "1"} {
		testkit.Check(t, recording.Add(exchange.Scope{Round: round}, at(i, testkit.OK("q", fmt.Sprint("reply ", i)))))
	}
	_, err := recording.Publish()
	testkit.Check(t, err)
	wantReplies(t, dir, "q", "reply 1", "reply 3")
}

func TestAPartialRunUnderAMaskReplacesOnlyItsOwnReply(t *testing.T) {
	dir, masked := t.TempDir(), match.Rules{Rule: match.Rule{Mask: []string{"uuid"}}}
	testkit.Save(t, testkit.Open(t, dir, masked), testkit.OK(idA, "old A"), testkit.OK(idB, "old B"))
	testkit.Save(t, testkit.Open(t, dir, masked), testkit.OK(idB, "new B"))
	wantReplies(t, dir, idA, "old A")
	wantReplies(t, dir, idB, "new B")
}

func TestReplaceScopeDropsWhatTheTakeLacks(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("kept", "a"), testkit.OK("kept", "b"), testkit.OK("gone", "a"))
	recording := open(t, dir).NewTake()
	recording.ReplaceScope("")
	testkit.Check(t, recording.Add(exchange.Scope{}, testkit.OK("kept", "a")))
	wantReplies(t, dir, "gone", "a")
	_, err := recording.Publish()
	testkit.Check(t, err)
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
				_ = recording.Add(exchange.Scope{}, testkit.OK(prompt, "reply")) // Publish reports it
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
	if manifest, err := open(t, dir).Manifest(); err != nil || len(manifest.Routes) != 4 {
		t.Errorf("the manifest is %+v, with error %v", manifest, err)
	}
}

func TestAnExchangeThatIsLostKeepsTheTakeAside(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("q", "old"))
	recording := open(t, dir).NewTake()
	testkit.Check(t, recording.Add(exchange.Scope{}, testkit.OK("q", "new")))
	_ = recording.Add(exchange.Scope{}, testkit.Answer(post("\x1f\x8b\xff", "Content-Encoding: gzip"), 200, ""))
	_, err := recording.Publish()
	testkit.Holds(t, fmt.Sprint(err), "POST "+testkit.Chat+" was not saved")
	wantReplies(t, dir, "q", "old")
}

func TestTheSummaryWarns(t *testing.T) {
	summary := testkit.Save(t, open(t, t.TempDir()),
		testkit.OK("q", "a"), testkit.OK("q", "b"), testkit.OK("same", "a"), testkit.OK("same", "a"),
		testkit.Answer(testkit.Post("https://a.test/login", `{"password":"right"}`), 200, "in"),
		testkit.Answer(testkit.Post("https://a.test/login", `{"password":"wrong"}`), 200, `{"token":"9fKq2LmZx81Vb0RtAa"}`))
	if len(summary.Ambiguous) != 1 || len(summary.Altered) != 1 {
		t.Errorf("the summary is %+v", summary)
	}
}

func TestACredentialLearntLateLeavesWhatWasWritten(t *testing.T) {
	const token = "PLANTED0123456789abcdef"
	for name, c := range map[string]struct {
		token string
		match match.Rules
	}{
		"with no rule":      {token: token},
		"in a masked value": {token: idA, match: match.Rules{Rule: match.Rule{Mask: []string{"uuid"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Recorded(t, testkit.OK("replaced", "old"))
			recording := testkit.Open(t, dir, c.match).NewTake()
			for _, e := range []exchange.Exchange{
				testkit.OK("login", `{"session":"`+c.token+`"}`),
				testkit.OK("replaced", "staged with "+c.token),
				testkit.Answer(testkit.Get("https://a.test/s/"+c.token), 200, "by path", "Location: /next?s="+c.token),
				testkit.Answer(post("use", "Authorization: Bearer "+c.token), 200, "used"),
			} {
				testkit.Check(t, recording.Add(exchange.Scope{}, e))
			}
			testkit.Nowhere(t, dir, c.token)
			_, err := recording.Publish()
			testkit.Check(t, err)
			wantReplies(t, dir, "login", `{"session":"RETAKE_REDACTED"}`)
			wantReplies(t, dir, "replaced", "staged with RETAKE_REDACTED")
			if got := replies(t, testkit.Open(t, dir, c.match), testkit.Get("https://a.test/s/RETAKE_REDACTED")); len(got) != 1 {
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
		testkit.Check(t, recording.Add(exchange.Scope{}, testkit.OK(fmt.Sprint("login ", n), token)))
		testkit.Check(t, recording.Add(exchange.Scope{}, testkit.Answer(post("use", "X-Api-Key: "+token), 200, "")))
	}
	for end := time.Now().Add(time.Minute); time.Now().Before(end) && replies(t, open(t, dir), post("login 19"))[0] != "RETAKE_REDACTED"; {
		time.Sleep(time.Millisecond)
	}
	wantReplies(t, dir, "login 19", "RETAKE_REDACTED")
}

// foreign is a file as go-vcr leaves it, with two requests and their credential.
const foreign = `version: 1
interactions:
- request: {method: POST, url: "` + testkit.Chat + `", body: a, headers: {Authorization: ["Bearer ` + testkit.Key + `"]}}
  response: {code: 200, body: old a, duration: "", headers: {Set-Cookie: ["id=PLANTED"]}}
- request: {method: POST, url: "` + testkit.Chat + `", body: b, headers: {Authorization: ["Bearer ` + testkit.Key + `"]}}
  response: {code: 200, body: old b, duration: ""}
`

func foreignFolder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(foreign), 0o666))
	return dir
}

func TestRewritingAnotherToolsFileScrubsIt(t *testing.T) {
	dir := foreignFolder(t)
	wantReplies(t, dir, "a", "old a")
	testkit.Save(t, open(t, dir), testkit.OK("a", "new a"))
	wantReplies(t, dir, "a", "new a")
	wantReplies(t, dir, "b", "old b")
	testkit.Nowhere(t, dir, "PLANTED")

	dir = foreignFolder(t)
	testkit.Check(t, open(t, dir).Prune(store.Places{"suite.yaml": {1}}))
	wantReplies(t, dir, "a", "old a")
	wantReplies(t, dir, "b")
	testkit.Nowhere(t, dir, "PLANTED")
}

func TestImportAddsToWhatTheFolderHolds(t *testing.T) {
	dir := t.TempDir()
	add := func(source, bodies string, opts store.ImportOptions) store.Summary {
		var exchanges []store.Imported
		for _, e := range run(bodies) {
			exchanges = append(exchanges, store.Imported{Exchange: e, Source: source})
		}
		summary, err := open(t, dir).Import(exchanges, opts)
		testkit.Check(t, err)
		return summary
	}
	if summary := add("one", "a a b", store.ImportOptions{}); summary.New != 1 || summary.Ambiguous != nil {
		t.Errorf("the first summary is %+v", summary)
	}
	if summary := add("two", "c", store.ImportOptions{}); summary.Replaced != 1 || len(summary.Ambiguous) != 1 {
		t.Errorf("the second summary is %+v", summary)
	}
	before := testkit.Files(t, dir, "*")
	add("one", "a a b", store.ImportOptions{})
	add("two", "c", store.ImportOptions{})
	if !maps.Equal(before, testkit.Files(t, dir, "*")) {
		t.Error("importing again changed the folder")
	}
	wantReplies(t, dir, "q", "a", "a", "b", "c")
	add("three", "x", store.ImportOptions{Replace: true})
	wantReplies(t, dir, "q", "x")
}
