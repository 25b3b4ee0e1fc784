package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

const (
	idA = "0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa"
	idB = "0b0b0b0b-2222-4222-8222-bbbbbbbbbbbb"
	idC = "0c0c0c0c-3333-4333-8333-cccccccccccc"
)

func play(t *testing.T, opts replay.Options, exchanges ...exchange.Exchange) *replay.Player {
	t.Helper()
	player, err := replay.New(testkit.Recorded(t, exchanges...), opts)
	testkit.Check(t, err)
	return player
}

// ask sends each prompt, and returns the replies, with "miss" for a miss.
func ask(t *testing.T, player *replay.Player, prompts string, header ...string) string {
	t.Helper()
	var replies []string
	for prompt := range strings.FieldsSeq(prompts) {
		got := testkit.Send(t, player, testkit.Post(testkit.Chat, prompt, header...))
		if got.Status == http.StatusBadRequest {
			got.Body = "miss"
		}
		replies = append(replies, got.Body)
	}
	return strings.Join(replies, " ")
}

func TestOrder(t *testing.T) {
	exchanges := []exchange.Exchange{testkit.OK("poll", "queued"), testkit.OK("other", "b"), testkit.OK("poll", "done")}
	if got := ask(t, play(t, replay.Options{}, exchanges...), "other poll poll poll other near"); got != "b queued done miss miss miss" {
		t.Errorf("strict replay gave %s", got)
	}
	if got := ask(t, play(t, replay.Options{Repeat: true}, exchanges...), "poll poll poll near"); got != "queued done done miss" {
		t.Errorf("repeating replay gave %s", got)
	}
	player := play(t, replay.Options{}, exchanges...)
	if got := ask(t, player, "poll", "Retake-Round: 1") + ask(t, player, "poll poll", "Retake-Round: 2"); got != "queuedqueued done" {
		t.Errorf("two rounds gave %s", got)
	}
}

func TestAnExactRecordingIsServedBeforeItsTurn(t *testing.T) {
	opts := replay.Options{Policy: (*cassettes.Policy)(testkit.Policy(t, match.Settings{Rules: match.Rules{Rule: match.Rule{Mask: []string{"uuid"}}}}))}
	for prompts, want := range map[string]string{idB + " " + idA: "b a", idB + " " + idC + " " + idC: "b a miss"} {
		if got := ask(t, play(t, opts, testkit.OK(idA, "a"), testkit.OK(idB, "b")), prompts); got != want {
			t.Errorf("%s gave %s, want %s", prompts, got, want)
		}
	}
}

func TestParallelCallsUseEachReplyOnce(t *testing.T) {
	var exchanges []exchange.Exchange
	var want []string
	for n := range 64 {
		want = append(want, strconv.Itoa(100+n))
		exchanges = append(exchanges, testkit.OK("q", want[n]))
	}
	player, got := play(t, replay.Options{}, exchanges...), make([]string, len(want))
	var calls sync.WaitGroup
	for n := range got {
		req := testkit.HTTP(t, testkit.Post(testkit.Chat, "q"))
		calls.Go(func() { got[n] = testkit.Do(player, req).Body })
	}
	calls.Wait()
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the replies are %v", got)
	}
}

func TestAMissSaysWhy(t *testing.T) {
	post := func(body string, header ...string) exchange.Request {
		return testkit.Post(testkit.Chat, body, header...)
	}
	recorded := []exchange.Exchange{
		testkit.OK(`{"messages":[{"content":"name a red fruit"}]}`, "a"),
		testkit.OK(`{"messages":[{"content":"what time is it"},{"role":"tool","content":"cloudy"}]}`, "b"),
		testkit.OK(`{"job":"`+idA+`","at":"2030-01-01T09:00:00Z"}`, "c"),
		testkit.OK(`{"file":"one\ntwo\nthree"}`, "d"),
	}
	for name, c := range map[string]struct {
		r    exchange.Request
		want []string
	}{
		"a word":        {post(`{"messages":[{"content":"name a blue fruit"}]}`), []string{"nearest: ", "$.messages[0].content", `recorded: "name a red fruit"`, `now:      "name a blue fruit"`}},
		"compressed":    {post(testkit.Compress(t, "gzip", `{"messages":[{"content":"name a blue fruit"}]}`), "Content-Encoding: gzip"), []string{`now:      "name a blue fruit"`}},
		"a tool result": {post(`{"messages":[{"content":"what time is it"},{"role":"tool","content":"sunny"}]}`), []string{"$.messages[1].content", `now:      "sunny"`}},
		"volatile":      {post(`{"job":"` + idB + `","at":"2030-01-02T09:41:17Z"}`), []string{"$.at", "$.job", "--learn", "uuid"}},
		"line endings":  {post(`{"file":"one\r\ntwo\r\nthree"}`), []string{"only the line endings differ", "mask: [crlf]"}},
		"a secret":      {post(`{"messages":[{"content":"name a `+testkit.Key+` fruit"}]}`, "X-Api-Key: "+testkit.Key), []string{"name a RETAKE_REDACTED_"}},
		"another host":  {testkit.Get("https://tokenizer.test/vocab"), []string{"no recording for GET https://tokenizer.test/vocab"}},
		"a WebSocket":   {testkit.Get(testkit.Chat, "Upgrade: websocket"), []string{"no recording for GET"}},
		"a scope":       {post("q", "Retake-Scope: test_a"), []string{`(scope "test_a")`, "recorded without scopes"}},
	} {
		t.Run(name, func(t *testing.T) {
			player := play(t, replay.Options{}, recorded...)
			got := testkit.Send(t, player, c.r)
			var reply struct{ Error struct{ Message string } }
			testkit.Check(t, json.Unmarshal([]byte(got.Body), &reply))
			if got.Status != http.StatusBadRequest || got.Header.Get("X-Should-Retry") != "false" || strings.Contains(got.Body, "PLANTED") {
				t.Errorf("the reply is %+v", got)
			}
			testkit.Holds(t, reply.Error.Message, c.want...)
			testkit.Holds(t, fmt.Sprint(player.Err()), c.want...)
		})
	}
}

func TestMissesOfTheFolder(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("q", "a"))
	_, err := replay.New(filepath.Join(dir, "absent"), replay.Options{})
	testkit.Holds(t, fmt.Sprint(err), "absent does not exist; record it first")

	testkit.Check(t, os.Mkdir(filepath.Join(dir, "test_login[0]"), 0o777))
	player := testkit.Player(t, dir)
	ask(t, player, "q q")
	ask(t, player, "q", "Retake-Scope: test_login[a]")
	testkit.Holds(t, fmt.Sprint(player.Err()), "recorded once, asked twice", "a scope with a similar name is test_login[0]")

	path, _ := testkit.Only(t, dir)
	testkit.Check(t, os.WriteFile(path, []byte("{"), 0o666))
	player = testkit.Player(t, dir)
	ask(t, player, "q")
	if _, damaged := errors.AsType[*store.DamagedError](player.Err()); !damaged {
		t.Errorf("the error is %v", player.Err())
	}
}

func TestJSONRPCRepliesCarryTheLiveID(t *testing.T) {
	call := func(id string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"_meta":{"progressToken":` + id + `}}}`
	}
	for name, reply := range map[string]string{
		"plain": `{ "result": {"id": 3}, "jsonrpc": "2.0", "id": ID }`,
		"stream": `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":ID}}` + "\n\n" +
			`data: {"jsonrpc":"2.0","id":3,"method":"sampling/createMessage"}` + "\n\n" +
			"event: message\n" + `data: {"jsonrpc":"2.0","id":ID,"result":{}}` + "\n\n",
	} {
		player := play(t, replay.Options{}, testkit.OK(call("3"), strings.ReplaceAll(reply, "ID", "3")))
		if got := ask(t, player, call(`"seven"`)); got != strings.ReplaceAll(reply, "ID", `"seven"`) {
			t.Errorf("the %s reply is %s", name, got)
		}
	}
	batch := func(a, b, rest string) string {
		return `[{"jsonrpc":"2.0","id":` + a + `,"` + rest + `":"a"},{"jsonrpc":"2.0","id":` + b + `,"` + rest + `":"b"}]`
	}
	player := play(t, replay.Options{}, testkit.OK(batch("1", "2", "method"), batch("1", "2", "result")))
	if got := ask(t, player, batch("2", "10", "method")); got != batch("2", "10", "result") {
		t.Errorf("the batch's reply is %s", got)
	}
}

// The clock in this test is virtual.
func TestPace(t *testing.T) {
	events := []string{testkit.Delta("a"), testkit.Delta("b"), testkit.Done}
	e := testkit.Answer(testkit.Post(testkit.Chat, "q"), 200, strings.Join(events, ""), "Retry-After: 30")
	e.Response.Duration = 30 * time.Second
	e.Response.Chunks = []exchange.Chunk{{After: 10 * time.Second, End: len(events[0])}, {After: 30 * time.Second, End: len(e.Response.Body)}}
	for speed, want := range map[float64][]string{
		0:  {"0", "0s " + strings.Join(events, "")},
		10: {"30", "1s " + events[0], "3s " + events[1], "3s " + events[2]},
	} {
		player := play(t, replay.Options{Speed: speed}, e)
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			res, err := player.RoundTrip(testkit.HTTP(t, e.Request))
			testkit.Check(t, err)
			defer res.Body.Close()
			got := []string{res.Header.Get("Retry-After")}
			for buf := make([]byte, 1024); err == nil; {
				var n int
				if n, err = res.Body.Read(buf); n > 0 {
					got = append(got, fmt.Sprint(time.Since(start), " ", string(buf[:n])))
				}
			}
			if !slices.Equal(got, want) || !errors.Is(err, io.EOF) {
				t.Errorf("at speed %v the reads are %q, then %v", speed, got, err)
			}
		})
	}
}

func TestAReplyEndsAsItWasRecorded(t *testing.T) {
	for _, c := range []struct {
		status int
		end    exchange.Ending
		body   string
		err    error
	}{
		{200, exchange.Incomplete, "part", nil},
		{200, exchange.Broken, "part", io.ErrUnexpectedEOF},
		{200, exchange.Open, "part", context.DeadlineExceeded},
		{0, exchange.Broken, "", io.ErrUnexpectedEOF},
		{0, exchange.Open, "", context.DeadlineExceeded},
	} {
		e := testkit.Answer(testkit.Get(testkit.Chat), c.status, "part")
		e.Response.End = c.end
		player := play(t, replay.Options{}, e)
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			if got := testkit.Do(player, testkit.HTTP(t, e.Request).WithContext(ctx)); got.Status != c.status || got.Body != c.body || !errors.Is(got.Err, c.err) {
				t.Errorf("%d %s replays as %+v", c.status, c.end, got)
			}
		})
	}
}
