package deck_test

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/deck"
	"github.com/retake/retake/internal/rig"
	"github.com/retake/retake/internal/scrub"
	"github.com/retake/retake/internal/wire"
)

// A run is a deck on a folder, with an upstream that counts its calls.
type run struct {
	*deck.Deck
	track *deck.Track
	live  int
}

func newRun(t *testing.T, dir string, source deck.Source, opts deck.Options) *run {
	t.Helper()
	r, folder := &run{}, rig.Open(t, dir, cassettes.Match{})
	opts.Policy, opts.From = folder.Policy(), folder
	if source == deck.Live || source == deck.ReplayOrLive {
		opts.To = folder.NewTake()
	}
	opts.Upstream = rig.Transport(func(req *http.Request) (*http.Response, error) {
		r.live++
		return wire.Reply(req, http.StatusOK, http.Header{}, []byte("live")), nil
	})
	var err error
	r.Deck, err = deck.New(opts)
	rig.Check(t, err)
	r.track = r.Track(&deck.Track{Source: source})
	t.Cleanup(func() { _, _ = r.Finish(false) })
	return r
}

func TestOnlyAPassedHostGoesLiveInReplay(t *testing.T) {
	r := newRun(t, rig.Recorded(t, rig.OK("q", "recorded")), deck.Replay, deck.Options{Pass: []string{"*.prices.test"}, Block: []string{"stats.test"}})
	var statuses []int
	for _, request := range []cassettes.Request{
		rig.Post(rig.Chat, "q"), rig.Post(rig.Chat, "other"), rig.Get(rig.Chat, "Upgrade: websocket"),
		rig.Get("https://stats.test/"), rig.Get("https://eu.prices.test/"), rig.Get("https://notprices.test/"),
	} {
		statuses = append(statuses, rig.Send(t, r.track, request).Status)
	}
	if n := r.Tally(); !slices.Equal(statuses, []int{200, 400, 400, 403, 200, 400}) || r.live != 1 || n.Hits != 1 || n.Misses != 3 || r.track.Err() == nil {
		t.Errorf("the statuses are %v, with %d live calls and the tally %+v", statuses, r.live, n)
	}
}

func TestAnOfflineTrackRefuses(t *testing.T) {
	r := newRun(t, t.TempDir(), deck.Offline, deck.Options{})
	if got := rig.Send(t, r.track, rig.Get(rig.Chat)); got.Status != http.StatusBadRequest || r.live > 0 || !errors.Is(r.track.Err(), deck.ErrOffline) {
		t.Errorf("the reply is %+v, and the error %v", got, r.track.Err())
	}
}

func TestWhatCountsAsMissing(t *testing.T) {
	login := rig.Post("https://auth.test/token", "grant")
	for name, c := range map[string]struct {
		recorded cassettes.Exchange
		want     string
	}{
		"a success":         {rig.OK("q", "recorded"), "recorded"},
		"a lasting failure": {rig.Answer(rig.Post(rig.Chat, "q"), 404, "recorded"), "recorded"},
		"a passing failure": {rig.Answer(rig.Post(rig.Chat, "q"), 503, "recorded"), "live"},
		"a refused key":     {rig.Answer(rig.Post(rig.Chat, "q"), 401, "recorded"), "live"},
		"a token exchange":  {rig.Answer(login, 200, `{"access_token":"x"}`), "live"},
		"a scrubbed answer": {rig.OK("q", scrub.Marker), scrub.Marker},
	} {
		r := newRun(t, rig.Recorded(t, c.recorded), deck.ReplayOrLive, deck.Options{})
		if got := rig.Send(t, r.track, c.recorded.Request); got.Body != c.want {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestRecordingWhatIsMissingLeavesTheRestUntouched(t *testing.T) {
	call := func(id string) string { return `{"jsonrpc":"2.0","id":` + id + `,"method":"ping"}` }
	dir := rig.Recorded(t,
		rig.Answer(rig.Post(rig.Chat, "q"), 429, "wait", "Retry-After: 30"), rig.OK("q", "recorded"),
		rig.OK(call("3"), `{"jsonrpc":"2.0","id":3,"result":{}}`))
	before := rig.Files(t, dir, "*.yaml")
	r := newRun(t, dir, deck.ReplayOrLive, deck.Options{})
	for _, prompt := range []string{"q", "q", call("7"), "new"} {
		rig.Send(t, r.track, rig.Post(rig.Chat, prompt))
	}
	summary, err := r.Finish(true)
	rig.Check(t, err)
	after := rig.Files(t, dir, "*.yaml")
	maps.DeleteFunc(after, func(_, content string) bool { return strings.Contains(content, "body: live") })
	if r.live != 1 || summary.New != 1 || !maps.Equal(before, after) {
		t.Errorf("after %d live calls the summary is %+v, and the old files are %v", r.live, summary, after)
	}
}

func TestAStandInIsNeverSentAsACredential(t *testing.T) {
	dir := t.TempDir()
	r := newRun(t, dir, deck.Live, deck.Options{})
	for _, request := range []cassettes.Request{
		rig.Get(rig.Chat, "Authorization: Bearer "+scrub.Marker), rig.Get(rig.Chat, "X-Api-Key: "+scrub.Placeholder), rig.Get(rig.Chat + "?key=" + scrub.Marker),
	} {
		rig.Holds(t, rig.Send(t, r.track, request).Body, "not sent")
	}
	if r.live > 0 || r.Tally().Withheld != 3 || len(rig.Files(t, dir, "*")) > 0 {
		t.Errorf("there were %d live calls, and the tally is %+v", r.live, r.Tally())
	}
}

func TestAFaultLeavesTheReplyForTheRetry(t *testing.T) {
	stream := rig.Delta("a") + rig.Done
	for fault, want := range map[deck.Fault]func(rig.Reply) bool{
		deck.RateLimit:   func(r rig.Reply) bool { return r.Status == 429 && r.Header.Get("Retry-After") == "0" },
		deck.ServerError: func(r rig.Reply) bool { return r.Status == 500 },
		deck.Reset:       func(r rig.Reply) bool { return r.Status == 0 && r.Err != nil },
		deck.Cut:         func(r rig.Reply) bool { return r.Body == rig.Delta("a") && r.Err != nil },
		deck.Malformed:   func(r rig.Reply) bool { return r.Body != stream && strings.HasSuffix(r.Body, rig.Done) && r.Err == nil },
	} {
		r := newRun(t, rig.Recorded(t, rig.OK("q", stream)), deck.Replay, deck.Options{Faults: map[int]deck.Fault{1: fault, 9: fault}})
		first, retry := rig.Send(t, r.track, rig.Post(rig.Chat, "q")), rig.Send(t, r.track, rig.Post(rig.Chat, "q"))
		if !want(first) || retry.Body != stream || !slices.Equal(r.Unreached(), []int{9}) {
			t.Errorf("%s gives %+v, then %+v", fault, first, retry)
		}
	}
}
