package provider_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/provider"
)

func sse(payloads ...string) string {
	return "data: " + strings.Join(payloads, "\n\ndata: ") + "\n\n"
}

// frames writes an AWS event stream from names and payloads in turn.
func frames(pairs ...string) string {
	var out []byte
	for i := 0; i < len(pairs); i += 2 {
		header := append(binary.BigEndian.AppendUint16([]byte("\x0b:event-type\x07"), uint16(len(pairs[i]))), pairs[i]...)
		frame := binary.BigEndian.AppendUint32(nil, uint32(16+len(header)+len(pairs[i+1])))
		frame = binary.BigEndian.AppendUint32(frame, uint32(len(header)))
		frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
		frame = append(append(frame, header...), pairs[i+1]...)
		out = append(out, binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))...)
	}
	return string(out)
}

// chunks writes the stream of Bedrock's /invoke-with-response-stream.
func chunks(payloads ...string) (stream string) {
	for _, p := range payloads {
		stream += frames("chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(p))+`"}`)
	}
	return stream
}

type sample struct{ name, body, want string }

// Each sample used 7 tokens of input and 3 of output.
func streams() []sample {
	return []sample{
		{"chat", sse(
			`{"choices":[{"delta":{"role":"assistant","content":""}}]}`, `{"choices":[{"delta":{"reasoning_content":"hm"}}]}`,
			`{"choices":[{"delta":{"content":"Hi"}},{"index":1,"delta":{"content":"other"}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f"}},{"index":1,"id":"b","function":{"name":"g"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"x\":1}"}}]}}]}`,
			`{"choices":[{"delta":{},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`,
		), `openai-chat tool_calls assistant: ~hm~ Hi f{"x":1} g{}`},
		{"responses", sse(
			`{"type":"response.created","response":{}}`, `{"type":"response.output_text.delta","delta":"H"}`,
			`{"type":"response.completed","response":{"status":"completed","usage":{"input_tokens":7,"output_tokens":3},"output":[`+
				`{"type":"web_search_call","id":"w","action":{"query":"q"}},{"type":"message","content":[{"type":"output_text","text":"Hi"}]}]}}`,
		), `openai-responses completed assistant: web_search{"query":"q"} Hi`},
		{"anthropic", sse(
			`{"type":"message_start","message":{"usage":{"input_tokens":2,"cache_read_input_tokens":5,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","id":"a","name":"f","input":{}}}`,
			`{"type":"content_block_delta","index":0,"delta":{"partial_json":"{\"x\":1}"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"f_tool_result","tool_use_id":"a","content":{"y":2}}}`,
			`{"type":"content_block_delta","index":2,"delta":{"text":"Hi"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":3}}`, `{"type":"message_stop"}`,
		), `anthropic end_turn assistant: f{"x":1} f={"y":2} Hi`},
		{"gemini", strings.ReplaceAll(sse(
			`{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"H"}]}}]}`, geminiEnd,
		), "\n", "\r\n"), "gemini STOP assistant: ~hm~ Hi"},
		{"gemini array", `[{"candidates":[{"content":{"parts":[{"text":"H"}]}}]},` + "\r\n" + geminiEnd + "]", "gemini STOP assistant: Hi"},
		{"ollama", `{"message":{"content":"H"},"done":false}` + "\n" + `{"message":{"content":"i"},"done":false}` + "\n" +
			`{"message":{},"done":true,"done_reason":"stop","prompt_eval_count":7,"eval_count":3}` + "\n", "ollama stop assistant: Hi"},
		{"converse", frames(
			"messageStart", `{"role":"assistant"}`, "contentBlockStart", `{"start":{"toolUse":{"toolUseId":"a","name":"f"}}}`,
			"contentBlockDelta", `{"delta":{"toolUse":{"input":"{\"x\":1}"}}}`, "contentBlockStart", `{"start":{"toolResult":{"toolUseId":"a"}}}`,
			"contentBlockDelta", `{"delta":{"toolResult":[{"json":{"y":2}}]}}`, "contentBlockDelta", `{"delta":{"text":"Hi"}}`,
			"messageStop", `{"stopReason":"end_turn"}`, "metadata", `{"usage":{"inputTokens":7,"outputTokens":3}}`,
		), `bedrock end_turn assistant: f{"x":1} f={"y":2} Hi`},
		{"nova", chunks(
			`{"messageStart":{}}`, `{"contentBlockDelta":{"delta":{"text":"Hi"}}}`, `{"messageStop":{"stopReason":"end_turn"}}`,
			`{"metadata":{"usage":{"inputTokens":7,"outputTokens":3}}}`,
		), "bedrock end_turn assistant: Hi"},
		{"titan", chunks(
			`{"outputText":"H","completionReason":null}`,
			`{"outputText":"i","completionReason":"FINISH","amazon-bedrock-invocationMetrics":{"inputTokenCount":7,"outputTokenCount":3}}`,
		), "completion FINISH assistant: Hi"},
		{"cohere", sse(
			`{"type":"message-start","delta":{"message":{"role":"assistant","content":[],"tool_calls":[]}}}`,
			`{"type":"tool-plan-delta","delta":{"message":{"tool_plan":"hm"}}}`, `{"type":"content-delta","delta":{"message":{"content":{"text":"Hi"}}}}`,
			`{"type":"tool-call-start","index":0,"delta":{"message":{"tool_calls":{"id":"a","function":{"name":"f","arguments":""}}}}}`,
			`{"type":"tool-call-delta","index":0,"delta":{"message":{"tool_calls":{"function":{"arguments":"{\"x\":1}"}}}}}`,
			`{"type":"message-end","delta":{"finish_reason":"TOOL_CALL","usage":{"tokens":{"input_tokens":7,"output_tokens":3}}}}`,
		), `cohere TOOL_CALL assistant: ~hm~ Hi f{"x":1}`},
		{"cohere v1", `{"is_finished":false,"event_type":"stream-start"}` + "\n" + `{"is_finished":false,"event_type":"text-generation","text":"Hi"}` + "\n" +
			`{"is_finished":true,"event_type":"stream-end","finish_reason":"COMPLETE","response":{"text":"Hi","meta":{"billed_units":{"input_tokens":7,"output_tokens":3}}}}`,
			"cohere-v1 COMPLETE assistant: Hi"},
	}
}

const geminiEnd = `{"candidates":[{"content":{"parts":[{"text":"i"}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3}}`

func wholeReplies() []sample {
	return []sample{
		{
			"chat function", `{"choices":[{"message":{"function_call":{"name":"f","arguments":"{}"}},"finish_reason":"function_call"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`,
			"openai-chat function_call assistant: f{}",
		},
		{
			"anthropic parts run on", `{"type":"message","content":[{"type":"text","text":"H"},{"type":"text","text":"i"}],"stop_reason":"end_turn","usage":{"input_tokens":7,"output_tokens":3}}`,
			"anthropic end_turn assistant: Hi",
		},
		{"llama", `{"generation":"Hi","stop_reason":"stop","prompt_token_count":7,"generation_token_count":3}`, "completion stop assistant: Hi"},
		{"titan", `{"inputTextTokenCount":7,"results":[{"tokenCount":3,"outputText":"Hi","completionReason":"FINISH"}]}`, "completion FINISH assistant: Hi"},
		{
			"jurassic", `{"prompt":{"tokens":[1,2,3,4,5,6,7]},"completions":[{"data":{"text":"Hi","tokens":[1,2,3]},"finishReason":{"reason":"length"}}]}`,
			"completion length assistant: Hi",
		},
	}
}

func TestReadReply(t *testing.T) {
	for _, s := range append(streams(), wholeReplies()...) {
		t.Run(s.name, func(t *testing.T) {
			r := provider.ReadReply("", []byte(s.body))
			if got := fmt.Sprint(r.API, " ", r.Finish, " ", spell(r.Message())); got != s.want || r.Error != "" {
				t.Errorf("read %q with error %q; want %q", got, r.Error, s.want)
			}
			if got, want := provider.UsageOf("", []byte(s.body)), (provider.Usage{Input: 7, Output: 3}); got != want || r.Usage != want {
				t.Errorf("usage is %v alone and %v in the reply; want %v", got, r.Usage, want)
			}
		})
	}
}

func TestEmbeddingsAreSummedUp(t *testing.T) {
	seen := map[string]bool{}
	for body, want := range map[string]string{
		`{"data":[{"embedding":[1,2,3]},{"embedding":[4,5,6]}]}`: "2 embeddings of 3 dimensions",
		`{"data":[{"embedding":[1,2,3]},{"embedding":[4,5,7]}]}`: "2 embeddings of 3 dimensions",
		`{"data":[{"embedding":"AAAAAAAAAAA="}]}`:                "1 embedding of 2 dimensions",
		`{"embeddings":{"float":[[1,2]]}}`:                       "1 embedding of 2 dimensions",
		`{"embedding":{"values":[1,3]}}`:                         "1 embedding of 2 dimensions",
		`{"embedding":[1]}`:                                      "1 embedding of 1 dimension",
	} {
		got := strings.Join(provider.ReadReply("", []byte(body)).Attachments, "")
		if !strings.HasPrefix(got, want) || seen[got] {
			t.Errorf("%s reads as %q; want %q and a hash of its own", body, got, want)
		}
		seen[got] = true
	}
}

func TestErrors(t *testing.T) {
	for _, body := range []string{
		`{"error":{"message":"no"}}`, `{"error":"no"}`, frames("throttlingException", `{"message":"no"}`),
		sse(`{"type":"message_start"}`, `{"type":"error","error":{"message":"no"}}`),
		sse(`{"type":"response.failed","response":{"error":{"message":"no"}}}`),
	} {
		if got := provider.ReadReply("", []byte(body)).Error; got != "no" {
			t.Errorf("the error in %q is %q", body, got)
		}
	}
	for body, want := range map[string]string{`{"message":"no"}`: "no", `{"detail":"no"}`: "no", `[{"error":{"message":"no"}}]`: "no", `<p>{"message":"no"}`: ""} {
		if got := provider.ErrorIn([]byte(body)); got != want {
			t.Errorf("ErrorIn(%s) = %q, want %q", body, got, want)
		}
	}
}

func TestFirstTokenSkipsEventsThatSayNothing(t *testing.T) {
	start := ": waiting\n\n" + sse(`{"choices":[{"delta":{"role":"assistant"}}]}`, `{"choices":[{"delta":{"content":"H"}}]}`)
	if got := provider.ReadReply("", []byte(start+sse(`{"choices":[{"delta":{"content":"i"}}]}`))).FirstToken; got != len(start) {
		t.Errorf("the first token ends at %d, want %d", got, len(start))
	}
}

// checkProgress demands that a whole stream counts as such, and that it does not
// once it is cut before or inside any event that the reply needs.
func checkProgress(t *testing.T, contentType string, body []byte) {
	t.Helper()
	if got := provider.ProgressOf(contentType, body); got < provider.Finishing {
		t.Errorf("the whole stream has progress %d", got)
	}
	whole := provider.ReadReply(contentType, body)
	var joined []byte
	payloads := 0
	for _, e := range provider.Events(contentType, body) {
		for _, cut := range []int{len(joined), len(joined) + len(e.Raw)/2} {
			if payloads < 2 || len(e.Data) == 0 {
				continue // too little has come to tell a stream by
			}
			part := provider.ReadReply(contentType, body[:cut])
			lacking := part.Finish != whole.Finish || part.Error != whole.Error || spell(part.Message()) != spell(whole.Message())
			if got := provider.ProgressOf(contentType, body[:cut]); lacking && got != provider.Unfinished {
				t.Fatalf("cut at byte %d of %d, the stream has progress %d", cut, len(body), got)
			}
		}
		if joined = append(joined, e.Raw...); len(e.Data) > 0 {
			payloads++
		}
	}
	if !bytes.Equal(joined, body) {
		t.Error("the events do not add up to the body")
	}
}

func TestProgress(t *testing.T) {
	for _, s := range streams() {
		t.Run(s.name, func(t *testing.T) {
			checkProgress(t, "", []byte(s.body))
			if got := provider.ProgressOf("", []byte(s.body[:len(s.body)-10])); got != provider.Unfinished {
				t.Errorf("without its last bytes, the stream has progress %d", got)
			}
		})
	}
	for body, want := range map[string]provider.Progress{
		`{"choices":[]}`:                    provider.Unknown,
		sse("tick", "tock"):                 provider.Unknown,
		streams()[0].body:                   provider.Finishing,
		streams()[0].body + sse("[DONE]"):   provider.Finished,
		sse(`{"jsonrpc":"2.0","result":1}`): provider.Finished,
	} {
		if got := provider.ProgressOf("", []byte(body)); got != want {
			t.Errorf("%q has progress %d, want %d", body, got, want)
		}
	}
}

func TestALongStreamIsJudgedByItsEnds(t *testing.T) {
	words := strings.Repeat(sse(`{"choices":[{"delta":{"content":"word "}}]}`), 200)
	want := provider.UsageOf("", []byte(streams()[0].body))
	for name, after := range map[string]string{
		"nothing":        "",
		"comments":       strings.Repeat(": waiting\n\n", 500),
		"empty payloads": strings.Repeat("data:\n\n", 500),
	} {
		whole := []byte(words + streams()[0].body + sse("[DONE]") + after)
		if progress, usage := provider.ProgressOf("", whole), provider.UsageOf("", whole); progress != provider.Finished || usage != want || want.Output == 0 {
			t.Errorf("followed by %s, the whole stream has progress %d and usage %v, want %v", name, progress, usage, want)
		}
		if got := provider.ProgressOf("", []byte(words+after)); got != provider.Unfinished {
			t.Errorf("followed by %s, the cut stream has progress %d", name, got)
		}
	}
}

func TestWithDataKeepsTheFraming(t *testing.T) {
	const data = `{"longer than":"it was before, by some way"}`
	for _, s := range streams() {
		events := provider.Events("", []byte(s.body))
		first := events[0].WithData([]byte(data))
		got := provider.Events("application/x-ndjson", append(first, s.body[len(events[0].Raw):]...))
		if len(got) != len(events) || string(got[0].Data) != data {
			t.Errorf("%s: with new data, %d events became %d", s.name, len(events), len(got))
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range append(streams(), wholeReplies()...) {
		f.Add([]byte(s.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		provider.ProgressOf("", body)
		for _, path := range []string{"/completions", "/responses", "/v1/messages", "/models/m:generateContent", "/model/m/invoke", "/embed"} {
			provider.ReadRequest(path, body)
		}
		if alone, inReply := provider.UsageOf("", body), provider.ReadReply("", body).Usage; alone != inReply {
			t.Errorf("usage is %v alone and %v in the reply", alone, inReply)
		}
	})
}

func BenchmarkUsageOf(b *testing.B) {
	for name, body := range map[string]string{
		"chat":   wholeReplies()[0].body,
		"stream": strings.Repeat(sse(`{"choices":[{"delta":{"content":"word "}}]}`), 200) + streams()[0].body,
		"other":  `{"rows":[` + strings.Repeat(`{"name":"a row","size":12},`, 400) + `{}]}`,
	} {
		b.Run(name, func(b *testing.B) {
			for data := []byte(body); b.Loop(); {
				provider.UsageOf("", data)
			}
		})
	}
}
