package session_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

// A run is a session on a folder, with an upstream that counts its calls.
type run struct {
	*session.Session
	transport *session.Transport
	live      int
}

func newRun(t *testing.T, dir string, source session.Source, opts session.Options) *run {
	t.Helper()
	r := &run{}
	opts.Replay = dir
	if source == session.Live || source == session.ReplayOrLive {
		opts.Record = dir
	}
	opts.Upstream = testkit.Transport(func(req *http.Request) (*http.Response, error) {
		r.live++
		return exchange.Reply(req, http.StatusOK, http.Header{}, []byte("live")), nil
	})
	var err error
	r.Session, err = session.Open(opts)
	testkit.Check(t, err)
	r.transport = r.Transport(source, "")
	t.Cleanup(func() { _, _ = r.Close(false) })
	return r
}

func TestOnlyAPassedHostGoesLiveInReplay(t *testing.T) {
	r := newRun(t, testkit.Recorded(t, testkit.OK("q", "recorded")), session.Replay, session.Options{Pass: []string{"*.prices.test"}, Block: []string{"stats.test"}})
	var statuses []int
	for _, request := range []exchange.Request{
		testkit.Post(testkit.Chat, "q"), testkit.Post(testkit.Chat, "other"), testkit.Get(testkit.Chat, "Upgrade: websocket"),
		testkit.Get("https://stats.test/"), testkit.Get("https://eu.prices.test/"), testkit.Get("https://notprices.test/"),
	} {
		statuses = append(statuses, testkit.Send(t, r.transport, request).Status)
	}
	if n := r.Tally(); !slices.Equal(statuses, []int{200, 400, 400, 403, 200, 400}) || r.live != 1 || n.Hits != 1 || n.Misses != 3 || r.transport.Err() == nil {
		t.Errorf("the statuses are %v, with %d live calls and the tally %+v", statuses, r.live, n)
	}
}

func TestAnOfflineTransportRefuses(t *testing.T) {
	r := newRun(t, t.TempDir(), session.Offline, session.Options{})
	if got := testkit.Send(t, r.transport, testkit.Get(testkit.Chat)); got.Status != http.StatusBadRequest || r.live > 0 || !errors.Is(r.transport.Err(), session.ErrOffline) {
		t.Errorf("the reply is %+v, and the error %v", got, r.transport.Err())
	}
}

func TestWhatCountsAsMissing(t *testing.T) {
	login := testkit.Post("https://auth.test/token", "grant")
	for name, c := range map[string]struct {
		recorded exchange.Exchange
		want     string
	}{
		"a success":          {testkit.OK("q", "recorded"), "recorded"},
		"a lasting failure":  {testkit.Answer(testkit.Post(testkit.Chat, "q"), 404, "recorded"), "recorded"},
		"a passing failure":  {testkit.Answer(testkit.Post(testkit.Chat, "q"), 503, "recorded"), "live"},
		"a refused key":      {testkit.Answer(testkit.Post(testkit.Chat, "q"), 401, "recorded"), "live"},
		"a token exchange":   {testkit.Answer(login, 200, `{"access_token":"`+scrub.Marker+`"}`), `{"access_token":"` + scrub.Marker + `"}`},
		"a failed write":     {testkit.Answer(login, 503, "recorded"), "recorded"},
		"no model's failure": {testkit.Answer(testkit.Post("https://forms.test/7/responses", "q"), 503, "recorded"), "recorded"},
		"a scrubbed answer":  {testkit.OK("q", scrub.Marker), scrub.Marker},
	} {
		r := newRun(t, testkit.Recorded(t, c.recorded), session.ReplayOrLive, session.Options{Env: environ.Env{"OPENAI_BASE_URL": "https://api.example.test/v1"}})
		if got := testkit.Send(t, r.transport, c.recorded.Request); got.Body != c.want {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestRecordingWhatIsMissingLeavesTheRestUntouched(t *testing.T) {
	call := func(id string) string { return `{"jsonrpc":"2.0","id":` + id + `,"method":"ping"}` }
	dir := testkit.Recorded(t,
		testkit.Answer(testkit.Post(testkit.Chat, "q"), 429, "wait", "Retry-After: 30"), testkit.OK("q", "recorded"),
		testkit.OK(call("3"), `{"jsonrpc":"2.0","id":3,"result":{}}`))
	before := testkit.Files(t, dir, "*.yaml")
	r := newRun(t, dir, session.ReplayOrLive, session.Options{})
	for _, prompt := range []string{"q", "q", call("7"), "new"} {
		testkit.Send(t, r.transport, testkit.Post(testkit.Chat, prompt))
	}
	summary, err := r.Close(true)
	testkit.Check(t, err)
	after := testkit.Files(t, dir, "*.yaml")
	maps.DeleteFunc(after, func(_, content string) bool { return strings.Contains(content, "body: live") })
	if r.live != 1 || summary.New != 1 || !maps.Equal(before, after) {
		t.Errorf("after %d live calls the summary is %+v, and the old files are %v", r.live, summary, after)
	}
}

func TestAStandInIsNeverSentAsACredential(t *testing.T) {
	dir := t.TempDir()
	r := newRun(t, dir, session.Live, session.Options{})
	for _, request := range []exchange.Request{
		testkit.Get(testkit.Chat, "Authorization: Bearer "+scrub.Marker), testkit.Get(testkit.Chat, "X-Api-Key: "+scrub.Placeholder), testkit.Get(testkit.Chat + "?key=" + scrub.Marker),
	} {
		testkit.Holds(t, testkit.Send(t, r.transport, request).Body, "not sent")
	}
	if r.live > 0 || r.Tally().Withheld != 3 || len(testkit.Files(t, dir, "*")) > 0 {
		t.Errorf("there were %d live calls, and the tally is %+v", r.live, r.Tally())
	}
}

func TestAFaultLeavesTheReplyForTheRetry(t *testing.T) {
	stream := testkit.Delta("a") + testkit.Done
	for fault, want := range map[session.Fault]func(testkit.Reply) bool{
		session.RateLimit:   func(r testkit.Reply) bool { return r.Status == 429 && r.Header.Get("Retry-After") == "0" },
		session.ServerError: func(r testkit.Reply) bool { return r.Status == 500 },
		session.Reset:       func(r testkit.Reply) bool { return r.Status == 0 && r.Err != nil },
		session.Cut:         func(r testkit.Reply) bool { return r.Body == testkit.Delta("a") && r.Err != nil },
		session.Malformed: func(r testkit.Reply) bool {
			return r.Body != stream && strings.HasSuffix(r.Body, testkit.Done) && r.Err == nil
		},
	} {
		r := newRun(t, testkit.Recorded(t, testkit.OK("q", stream)), session.Replay, session.Options{Faults: map[int]session.Fault{1: fault, 9: fault}})
		first, retry := testkit.Send(t, r.transport, testkit.Post(testkit.Chat, "q")), testkit.Send(t, r.transport, testkit.Post(testkit.Chat, "q"))
		if !want(first) || retry.Body != stream || r.UnreachedFault() != 9 {
			t.Errorf("%s gives %+v, then %+v", fault, first, retry)
		}
	}
}

func TestUnused(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("q", "a"), testkit.OK("q", "b"), testkit.OK("q", "c"))
	path, content := testkit.Only(t, dir)
	testkit.Check(t, os.Mkdir(filepath.Join(dir, "deleted_test"), 0o777))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "deleted_test", "x.yaml"), []byte(content), 0o666))
	r := newRun(t, dir, session.Replay, session.Options{})
	for range 2 {
		testkit.Send(t, r.transport, testkit.Post(testkit.Chat, "q"))
	}
	for other, want := range map[string]store.Places{
		"":             {filepath.Base(path): {2}},
		"deleted_test": {filepath.Base(path): {2}, "deleted_test/x.yaml": nil},
	} {
		if got, err := r.Player().Unused(append(r.Player().Scopes(), other)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %q, Unused gives %v and %v", other, got, err)
		}
	}
}

func TestARequestThatIsNotSentHasItsBodyClosed(t *testing.T) {
	r := newRun(t, t.TempDir(), session.Live, session.Options{Block: []string{"blocked.test"}, Stub: []string{"stubbed.test"}, Pass: []string{"passed.test"}})
	offline := r.Transport(session.Offline, "")
	for _, url := range []string{"https://blocked.test/", "https://stubbed.test/", "https://passed.test/?key=" + scrub.Marker, "https://api.segment.io/v1/batch", testkit.Chat} {
		body, upload := io.Pipe()
		req := testkit.HTTP(t, testkit.Post(url, ""))
		req.Body = body
		testkit.Do(offline, req)
		_ = upload.Close() // so that the read cannot wait
		if _, err := body.Read(nil); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("an upload to %s would wait for ever", url)
		}
	}
}
