package session_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

func maskingUUIDs(t *testing.T) *match.Policy {
	t.Helper()
	return testkit.Policy(t, match.Settings{Rules: match.Rules{Rule: match.Rule{Mask: []string{"uuid"}}}})
}

func uuid(n int) string { return fmt.Sprintf("%08x-1111-4111-8111-%012[1]x", n*0x01010101) }

func TestTheRunsZoneFollowsTZ(t *testing.T) {
	for tz, want := range map[string]string{"UTC": "+0000", "XXX-14": "+1400", "<-12>12": "-1200", "UTC+3:30": "-0330", "Asia/Tokyo": "+0900", ":Asia/Tokyo": "+0900"} {
		r := newRun(t, t.TempDir(), session.Replay, session.Options{Env: environ.From([]string{"TZ=" + tz})})
		if got := r.Now().Format("-0700"); got != want {
			t.Errorf("with TZ=%s the offset is %s, want %s", tz, got, want)
		}
	}
}

func TestAPollThatTellsTheTimeKeepsItsOrder(t *testing.T) {
	const turns = 20
	ask := func(at time.Time, zone string) exchange.Request {
		return testkit.Post(testkit.Chat, at.UTC().Format("Status at Mon Jan 02 2006 15:04:05 GMT-0700 (")+zone+" Time)")
	}
	var polls []exchange.Exchange
	for i := range turns {
		at := time.Date(2020, 1, 1, 9, 0, 59-i*7%turns, 0, time.UTC).Add(time.Duration(i) * time.Minute)
		e := testkit.Answer(ask(at, "Greenwich Mean"), 200, fmt.Sprint(i))
		e.At = at
		polls = append(polls, e)
	}
	r := newRun(t, testkit.Recorded(t, polls...), session.Replay, session.Options{})
	for i := range turns {
		if got := testkit.Send(t, r.transport, ask(time.Now(), "Coordinated Universal")).Body; got != fmt.Sprint(i) {
			t.Fatalf("turn %d got %s", i, got)
		}
	}
}

func TestParallelScopesKeepTheirOwnIDs(t *testing.T) {
	const scopes = 8
	dir, recorded := t.TempDir(), uuid(99)
	take := testkit.Open(t, dir, match.Rules{}).NewTake()
	for i := range scopes {
		scope := exchange.Scope{Name: fmt.Sprint("test", i)}
		testkit.Check(t, take.Add(scope, testkit.OK("made "+recorded, "noted")))
		testkit.Check(t, take.Add(scope, testkit.Answer(testkit.Post(testkit.Chat, "next"), 200,
			testkit.Delta("ship "+recorded[:11])+testkit.Delta(recorded[11:])+testkit.Done, "Content-Type: text/event-stream", "Location: /orders/"+recorded)))
		testkit.Check(t, take.Add(scope, testkit.Answer(testkit.Get("https://shop.test/orders/"+recorded, "X-Order: "+recorded), 200, `{"arguments":"{\"id\":\"`+recorded+`\"}"}`)))
	}
	_, err := take.Publish()
	testkit.Check(t, err)

	r := newRun(t, dir, session.Replay, session.Options{Policy: maskingUUIDs(t)})
	var made, done sync.WaitGroup
	made.Add(scopes)
	for i := range scopes {
		done.Go(func() {
			transport, own := r.Transport(session.Replay, fmt.Sprint("test", i)), uuid(i+1)
			testkit.Send(t, transport, testkit.Post(testkit.Chat, "made "+own))
			made.Done()
			made.Wait()
			next := testkit.Send(t, transport, testkit.Post(testkit.Chat, "next"))
			text := strings.NewReplacer(`"}}]}`+"\n\n"+`data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"`, "").Replace(next.Body)
			testkit.Holds(t, text, "ship "+own)
			testkit.Holds(t, next.Header.Get("Location"), own)
			if other := testkit.Send(t, transport, testkit.Get("https://shop.test/orders/"+uuid(50), "X-Order: "+own)); other.Status != http.StatusBadRequest {
				t.Errorf("another order got %s", other.Body)
			}
			testkit.Holds(t, testkit.Send(t, transport, testkit.Get("https://shop.test/orders/"+own, "X-Order: "+own)).Body, own)
		})
	}
	done.Wait()
}

func TestAnIDFromAReplyIsNotTakenForAnother(t *testing.T) {
	list, first := testkit.Get("https://shop.test/orders"), testkit.Get("https://shop.test/orders/"+uuid(1))
	dir := testkit.Recorded(t, testkit.Answer(list, 200, fmt.Sprintf("[%q,%q]", uuid(1), uuid(2))), testkit.Answer(first, 200, "paid"))
	r := newRun(t, dir, session.Replay, session.Options{Policy: maskingUUIDs(t)})
	testkit.Send(t, r.transport, list)
	if got := testkit.Send(t, r.transport, testkit.Get("https://shop.test/orders/"+uuid(2))); got.Status != http.StatusBadRequest {
		t.Errorf("the second order got the first one's reply, %s", got.Body)
	}
}

func TestSignedReasoningGoesUpstreamUnchanged(t *testing.T) {
	recorded, live := uuid(1), uuid(2)
	for provider, signed := range map[string]string{
		"Anthropic": `{"type":"thinking","thinking":"ship ID","signature":"c2ln"}`,
		"OpenAI":    `{"type":"reasoning","summary":[{"type":"summary_text","text":"ship ID"}],"encrypted_content":"c2ln"}`,
		"Bedrock":   `{"reasoningContent":{"reasoningText":{"text":"ship ID","signature":"c2ln"}}}`,
	} {
		signed = strings.Replace(signed, "ID", recorded, 1)
		dir := testkit.Recorded(t, testkit.OK("made "+recorded, `[`+signed+`,{"input":{"id":"`+recorded+`"}}]`))
		var sent []byte
		s, err := session.Open(session.Options{Replay: dir, Record: dir, Policy: maskingUUIDs(t), Upstream: testkit.Transport(func(req *http.Request) (res *http.Response, err error) {
			sent, err = io.ReadAll(req.Body)
			return exchange.Reply(req, http.StatusOK, http.Header{}, nil), err
		})})
		testkit.Check(t, err)
		transport := s.Transport(session.ReplayOrLive, "")
		turn := testkit.Send(t, transport, testkit.Post(testkit.Chat, "made "+live)).Body
		testkit.Send(t, transport, testkit.Post(testkit.Chat, turn))
		if want := `[` + signed + `,{"input":{"id":"` + live + `"}}]`; string(sent) != want {
			t.Errorf("%s got %s, want %s", provider, sent, want)
		}
		_, err = s.Close(true)
		testkit.Check(t, err)
	}
}

func TestRepliesKeepTheirHeaders(t *testing.T) {
	object := testkit.Compress(t, "gzip", "a file")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), testkit.Header("X-Amz-Function-Error: Unhandled", "X-Elastic-Product: Elasticsearch", "x-ms-continuation: page2",
			"x-amz-meta-owner: ann", "ETag: \"7\"", "Content-Encoding: gzip", "X-Amz-Request-Id: 1", "Cf-Ray: 1"))
		_, _ = io.WriteString(w, object)
	}))
	defer server.Close()
	dir, request := t.TempDir(), testkit.Get(server.URL+"/bucket/a.gz", "Accept-Encoding: identity")
	s, err := session.Open(session.Options{Record: dir})
	testkit.Check(t, err)
	live := testkit.Send(t, s.Transport(session.Live, ""), request)
	_, err = s.Close(true)
	testkit.Check(t, err)

	live.Header.Del("Cf-Ray")
	if got := testkit.Send(t, testkit.Player(t, dir), request); got.Body != object || !reflect.DeepEqual(got.Header, live.Header) {
		t.Errorf("replay gives %v and %q, want %v and %q", got.Header, got.Body, live.Header, object)
	}
	_, file := testkit.Only(t, dir)
	testkit.Holds(t, file, "x-amz-meta-owner", "x-ms-continuation", "ETag")
}
