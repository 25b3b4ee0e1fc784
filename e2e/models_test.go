package e2e

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A dialect holds one provider's replies, as formats that take a text.
type dialect struct {
	text, toolCall string
	// A stream is first, a delta for each piece of the text, and last.
	first, delta, last string
}

var dialects = map[string]dialect{
	"openai.models.test": {
		text:     `{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}}`,
		toolCall: `{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"weather","arguments":"{\"city\":\"%s\"}"}}]}}]}`,
		delta:    `data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":%q}}]}` + "\n\n",
		last:     `data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n",
	},
	"anthropic.models.test": {
		text:     `{"id":"m","type":"message","role":"assistant","model":"m","content":[{"type":"text","text":%q}],"stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":5}}`,
		toolCall: `{"id":"m","type":"message","role":"assistant","model":"m","content":[{"type":"tool_use","id":"toolu_1","name":"weather","input":{"city":%q}}],"stop_reason":"tool_use","usage":{"input_tokens":10,"output_tokens":5}}`,
		first: named("message_start", `,"message":{"id":"m","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":10,"output_tokens":0}}`) +
			named("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		delta: named("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%q}`),
		last: named("content_block_stop", `,"index":0`) +
			named("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":5}`) + named("message_stop", ""),
	},
	"gemini.models.test": {
		text:     `{"candidates":[{"content":{"role":"model","parts":[{"text":%q}]},"finishReason":"STOP"}]}`,
		toolCall: `{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"weather","args":{"city":%q}}}]},"finishReason":"STOP"}]}`,
		delta:    `data: {"candidates":[{"content":{"role":"model","parts":[{"text":%q}]}}]}` + "\r\n\r\n",
		last:     `data: {"candidates":[{"content":{"role":"model","parts":[{"text":""}]},"finishReason":"STOP"}]}` + "\r\n\r\n",
	},
}

func named(event, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}\n\n", event, fields)
}

// answer matches what [models] says.
const answer = `answer [A-Z2-7]{8} ✓`

// models stands for the providers. It never says the same thing twice, so a replay
// can be told from a live call. It calls the tool weather until told "sunny".
func models() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body) // a cut request gets an answer that nobody reads
		body, d, nonce := strings.ReplaceAll(string(raw), " ", ""), dialects[r.Host], rand.Text()[:8]
		if !strings.Contains(fmt.Sprint(r.Header), planted) {
			http.Error(w, "the real key did not arrive", http.StatusUnauthorized)
			return
		}
		if strings.Contains(body, `"stream":true`) || strings.HasSuffix(r.URL.Path, ":streamGenerateContent") {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, d.first)
			for _, piece := range []string{"answer ", nonce, " ✓"} {
				fmt.Fprintf(w, d.delta, piece)
				w.(http.Flusher).Flush()
			}
			fmt.Fprint(w, d.last)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		var out io.Writer = w
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			defer zipped.Close()
			out = zipped
		}
		if strings.Contains(body, `"tools"`) && !strings.Contains(body, "sunny") {
			fmt.Fprintf(out, d.toolCall, nonce)
		} else {
			fmt.Fprintf(out, d.text, "answer "+nonce+" ✓")
		}
	})
}

// tickets answers every request with a text of its own.
func tickets() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, rand.Text()) })
}
