package e2e

import (
	"io"
	"net/http"
	"regexp"
	"testing"
)

// echo streams the request's UUID back in a text and in a tool's arguments: alone,
// inside JSON in a string, and straight after an escape.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut request gets an answer that nobody reads
	id := string(uuid.Find(body))
	next := turn{
		text:  "Order " + id + ": " + freshAnswer(),
		calls: []toolCall{{"look_up", object{"id": id, "query": marshal(object{"order": id}), "title": "order\n" + id}}},
	}
	w.Header().Set("Content-Type", "text/event-stream")
	switch r.URL.Path {
	case "/v1/chat/completions":
		next.streamChat(w)
	case "/v1/responses":
		next.streamResponse(w)
	default:
		next.streamAnthropic(w)
	}
}

func TestStreamsCarryTheLiveID(t *testing.T) {
	t.Parallel()
	reply := `Order <id>: ` + answer + regexp.QuoteMeta(` {"id":"<id>","query":"{\"order\":\"<id>\"}","title":"order\n<id>"}`)
	for _, api := range []string{"chat", "responses", "anthropic"} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			p, command := newProject(t), []string{tool(t, "node"), nodeFile(t, "echo.mjs"), api}
			p.write("retake.yaml", "match: {mask: [uuid]}\n")
			live := p.roundTrip(serve(t, http.HandlerFunc(echo)), command...).
				prints(`^(message: ` + reply + `\ndeltas: ` + reply + `\n){2}$`)
			// A paced stream is sent event by event.
			p.replay(0, append([]string{"--timing", "real"}, command...)...).same(live)
		})
	}
}
