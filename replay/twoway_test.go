package replay_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/record"
)

// shouting returns the URL of a WebSocket server that answers each message in capitals.
func shouting(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the client may have hung up
		for kind, data, err := conn.Read(r.Context()); err == nil; kind, data, err = conn.Read(r.Context()) {
			_ = conn.Write(r.Context(), kind, []byte(strings.ToUpper(string(data)))) // the next read fails too
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// say opens a session for each word, and only then sends the words. It returns the answers.
func say(t *testing.T, transport http.RoundTripper, url string, words ...string) (answers string) {
	t.Helper()
	conns := make([]*websocket.Conn, len(words))
	for i := range conns {
		conn, _, err := websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // the connection owns it
		testkit.Check(t, err)
		conns[i] = conn
	}
	for i, conn := range conns {
		testkit.Check(t, conn.Write(t.Context(), websocket.MessageBinary, []byte(words[i])))
		_, answer, _ := conn.Read(t.Context()) // a miss leaves none
		answers += string(answer)
		_ = conn.Close(websocket.StatusNormalClosure, "") // a miss has closed it
	}
	return answers
}

func TestWebSocketsGetTheirOwnRecordingsInAnyOrder(t *testing.T) {
	dir, url := t.TempDir(), shouting(t)
	recorder, err := record.New(dir, record.Options{})
	testkit.Check(t, err)
	say(t, recorder, url, "a", "b", "c")
	_, err = recorder.Publish()
	testkit.Check(t, err)

	player := testkit.Player(t, dir)
	if got := say(t, player, url, "c", "a", "b"); got != "CAB" || player.Err() != nil {
		t.Errorf("got %q, %v", got, player.Err())
	}
	player = testkit.Player(t, dir)
	if got := say(t, player, url, "b", "b"); got != "B" || player.Err() == nil {
		t.Errorf("one recording answered two sessions: got %q, %v", got, player.Err())
	}
}
