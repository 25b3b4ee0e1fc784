package unfold

import (
	"net/http"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// recorded returns a session at a path. Each line is a message: the client's if it starts with ">".
func recorded(path, lines string) exchange.Exchange {
	var messages []transcript.Message
	for line := range strings.SplitSeq(lines, "\n") {
		m := transcript.Message{From: transcript.Server, Data: []byte(line)}
		if data, isClients := strings.CutPrefix(line, ">"); isClients {
			m.From, m.Data = transcript.Client, []byte(data)
		}
		messages = append(messages, m)
	}
	header := http.Header{"Content-Type": {transcript.Format{Protocol: transcript.WebSocket}.ContentType()}}
	return exchange.Exchange{
		Request:  exchange.Request{Method: http.MethodGet, URL: "https://api.shop.test" + path},
		Response: exchange.Response{Status: http.StatusSwitchingProtocols, Header: header, Body: transcript.Marshal(messages)},
	}
}

func FuzzAnySessionUnfolds(f *testing.F) {
	f.Add("/v1/realtime", `>{"type":"response.create"}`+"\n"+`{"type":"response.done","response":{"output":[1,{"content":[2]}]}}`)
	f.Add("/v1/realtime", `>{"type":"session.update"}`+"\n"+`{"type":"error"}`+"\n"+`>{"type":"conversation.item.create"}`)
	f.Add("/v1/responses", `>{"type":"response.create","type":1}`+"\n{")
	f.Add("/v1/realtime", `{"type":"response.text.delta",}`)
	f.Add("/", `>{"jsonrpc":"2.0","id":1,"method":"a"}`+"\nlog\n"+`{"jsonrpc":"2.0","id":1}`)
	f.Fuzz(func(t *testing.T, path, lines string) {
		if len(Session(recorded(path, lines))) == 0 {
			t.Error("the session has no part")
		}
	})
}
