package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

// talkingModel stands for OpenAI's Realtime and Responses WebSockets. It asks for the tool
// get_weather, and then answers with the tool's result and the caller's own key.
func talkingModel() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"realtime"}, CompressionMode: websocket.CompressionContextTakeover})
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the client may have hung up
		m := &modelSession{isRealtime: strings.HasSuffix(r.URL.Path, "/realtime")}
		_, m.key, _ = strings.Cut(r.Header.Get("Authorization")+r.Header.Get("Sec-WebSocket-Protocol"), planted)
		m.send = func(kind, format string, args ...any) {
			event := fmt.Sprintf(`{"type":%q,"event_id":"event_%s",%s}`, kind, rand.Text(), fmt.Sprintf(format, args...))
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(event)) // the next read fails too
		}
		if m.isRealtime {
			m.send("session.created", `"session":{"id":"sess_%s","type":"realtime","model":"gpt-realtime"}`, rand.Text())
		}
		for _, data, err := conn.Read(r.Context()); err == nil; _, data, err = conn.Read(r.Context()) {
			m.hear(gjson.ParseBytes(data))
		}
	})
}

type modelSession struct {
	send        func(kind, format string, args ...any)
	isRealtime  bool
	key, result string
	sound       []byte
}

func (m *modelSession) hear(event gjson.Result) {
	switch event.Get("type").Str {
	case "session.update":
		m.send("session.updated", `"session":%s`, event.Get("session").Raw)
	case "input_audio_buffer.append":
		piece, _ := base64.StdEncoding.DecodeString(event.Get("audio").Str) // the checksum shows damage
		m.sound = append(m.sound, piece...)
	case "input_audio_buffer.commit":
		m.send("conversation.item.input_audio_transcription.completed", `"item_id":"item_1","content_index":0,"transcript":"heard %d bytes, %x"`, len(m.sound), crc32.ChecksumIEEE(m.sound))
	case "conversation.item.create":
		m.result = event.Get("item.output").Str
	case "response.create":
		m.result += event.Get("input.0.output").Str
		m.respond()
	}
}

func (m *modelSession) respond() {
	id := "resp_" + rand.Text()
	m.send("response.created", `"response":{"id":%q,"status":"in_progress","output":[]}`, id)
	item := fmt.Sprintf(`{"type":"function_call","id":"fc_1","call_id":"call_%s","name":"get_weather","arguments":"{\"city\":\"Oslo\"}"}`, rand.Text())
	if m.result != "" {
		pieces := []string{"It is ", m.result, ". Your key is " + planted[:4], planted[4:] + m.key[:5], m.key[5:] + "."}
		for _, piece := range pieces {
			m.send("response.output_text.delta", `"item_id":"msg_1","output_index":0,"content_index":0,"delta":%q`, piece)
			if m.isRealtime {
				m.send("response.output_audio.delta", `"item_id":"msg_1","output_index":0,"content_index":1,"delta":%q`, base64.StdEncoding.EncodeToString(make([]byte, 600)))
			}
		}
		item = fmt.Sprintf(`{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":%q}]}`, strings.Join(pieces, ""))
	}
	m.send("response.output_item.done", `"output_index":0,"item":%s`, item)
	last := "response.completed"
	if m.isRealtime {
		last = "response.done"
	}
	m.send(last, `"response":{"id":%q,"status":"completed","output":[%s],"usage":{"input_tokens":20,"output_tokens":5,"total_tokens":25}}`, id, item)
}
