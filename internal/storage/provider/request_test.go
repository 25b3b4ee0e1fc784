package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/provider"
)

// spell writes a message on one line, so that a table can say what it should be.
func spell(m provider.Message) string {
	words := []string{m.Role + ":"}
	for _, p := range m.Parts {
		words = append(words, map[provider.PartKind]string{
			provider.TextPart: p.Text, provider.ReasoningPart: "~" + p.Text + "~", provider.CallPart: p.Name + p.Arguments,
			provider.ResultPart: p.Name + map[bool]string{false: "=", true: "!"}[p.Failed] + p.Text, provider.AttachmentPart: "[" + p.Text + "]",
		}[p.Kind])
	}
	return strings.Join(words, " ")
}

func TestReadRequest(t *testing.T) {
	const (
		bedrock = "https://bedrock.test/model/"
		talk    = `system: Be brief. | user: Tide at Leith? | assistant: tide{"port":"Leith"} | tool: tide=4 m`
	)
	picture := strings.Repeat("AAAA", 100)
	for _, tt := range []struct {
		name, url, body string
		// want is the API, the model, the tools and the names of the settings.
		want, messages string
	}{
		{
			"chat", "https://x.test/v1/chat/completions?a=b",
			`{"model":"m","stream":true,"temperature":0,"tools":[{"function":{"name":"tide"}}],"messages":[
			{"role":"developer","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"Tide at Leith?"}]},
			{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"tide","arguments":"{\"port\":\"Leith\"}"}}]},
			{"role":"tool","tool_call_id":"c","content":"4 m"}]}`,
			"openai-chat m [tide] [temperature tools]", talk,
		},
		{
			"chat with attachments", "https://x.test/openai/deployments/mine/chat/completions",
			`{"messages":[{"role":"user","content":[{"type":"text","text":"One"},{"type":"text","text":"Two"},
			{"type":"image_url","image_url":{"url":"data:image/png;base64,` + picture + `"}},{"type":"file","file":{"file_id":"f1"}}]}]}`,
			"openai-chat mine [] []", "user: One\nTwo [image image/png (400 B, #87bc1563)] [file f1]",
		},
		{"text completion", "/v1/completions", `{"model":"m","prompt":"Once"}`, "openai-chat m [] []", "user: Once"},
		{
			"responses", "/v1/responses",
			`{"model":"m","instructions":"Be brief.","tools":[{"type":"function","name":"tide"},{"type":"web_search"}],"input":[
			{"role":"user","content":[{"type":"input_text","text":"Tide at Leith?"}]},{"type":"reasoning","summary":[]},
			{"type":"function_call","call_id":"c","name":"tide","arguments":"{\"port\":\"Leith\"}"},
			{"type":"function_call_output","call_id":"c","output":"4 m"}]}`,
			"openai-responses m [tide web_search] [tools]", talk,
		},
		{"responses with bare text", "/v1/responses", `{"model":"m","input":"Hi"}`, "openai-responses m [] []", "user: Hi"},
		{
			"anthropic", "/v1/messages",
			`{"model":"m","system":"Be brief.","tools":[{"name":"tide"}],"messages":[{"role":"user","content":"Tide at Leith?"},
			{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"tide","input":{"port":"Leith"}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"text","text":"4 m"}]}]}]}`,
			"anthropic m [tide] [tools]", talk,
		},
		{
			"anthropic on bedrock", bedrock + "anthropic.c-v1%3A0/invoke",
			`{"anthropic_version":"v","messages":[{"role":"user","content":[{"type":"tool_result","is_error":true,"content":"no"},
			{"type":"document","source":{"type":"url","url":"https://x.test/a.pdf"}}]}]}`,
			"anthropic anthropic.c-v1:0 [] [anthropic_version]", "tool: !no [document https://x.test/a.pdf]",
		},
		{
			"gemini", "/v1beta/models/g:streamGenerateContent?alt=sse",
			`{"system_instruction":{"parts":[{"text":"Be brief."}]},"tools":[{"functionDeclarations":[{"name":"tide"}]}],"contents":[
			{"parts":[{"text":"Tide at Leith?"},{"inline_data":{"mime_type":"image/png","data":"` + picture + `"}}]},
			{"role":"model","parts":[{"functionCall":{"name":"tide","args":{}}}]},
			{"role":"user","parts":[{"functionResponse":{"name":"tide","response":{"m":4}}}]}]}`,
			"gemini g [tide] [tools]", `system: Be brief. | user: Tide at Leith? [file image/png (400 B, #87bc1563)] | assistant: tide{} | tool: tide={"m":4}`,
		},
		{
			"converse", bedrock + "n/converse-stream",
			`{"system":[{"text":"Be brief."}],"toolConfig":{"tools":[{"toolSpec":{"name":"tide"}}]},"messages":[{"role":"user","content":[{"text":"Tide at Leith?"}]},
			{"role":"assistant","content":[{"toolUse":{"toolUseId":"c","name":"tide","input":{"port":"Leith"}}}]},
			{"role":"user","content":[{"toolResult":{"toolUseId":"c","content":[{"text":"4 m"}]}}]}]}`,
			"bedrock n [tide] [toolConfig]", talk,
		},
		{"nova", bedrock + "us.amazon.nova/invoke", `{"messages":[{"role":"user","content":[{"text":"Hi"}]}]}`, "bedrock us.amazon.nova [] []", "user: Hi"},
		{"llama", bedrock + "meta.l/invoke-with-response-stream", `{"prompt":"Hi","top_p":1}`, "completion meta.l [] [top_p]", "user: Hi"},
		{"titan", bedrock + "amazon.titan-text/invoke", `{"inputText":"Hi"}`, "completion amazon.titan-text [] []", "user: Hi"},
		{"titan embeddings", bedrock + "amazon.titan-embed/invoke", `{"inputText":"Hi"}`, "embeddings amazon.titan-embed [] []", "user: Hi"},
		{"jamba", bedrock + "ai21.jamba/invoke", `{"messages":[{"role":"user","content":"Hi"}]}`, "openai-chat ai21.jamba [] []", "user: Hi"},
		{
			"ollama", "/api/chat",
			`{"model":"m","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Tide at Leith?"},
			{"role":"assistant","tool_calls":[{"function":{"name":"tide","arguments":{"port":"Leith"}}}]},{"role":"tool","tool_name":"tide","content":"4 m"}]}`,
			"ollama m [] []", talk,
		},
		{"ollama generate", "/api/generate", `{"model":"m","prompt":"Hi","images":["QQ=="]}`, "ollama m [] []", "user: Hi [image QQ==]"},
		{"cohere", "/v2/chat", `{"model":"m","messages":[{"role":"user","content":"Hi"}]}`, "cohere m [] []", "user: Hi"},
		{
			"cohere v1", "/v1/chat", `{"model":"m","preamble":"Be brief.","chat_history":[{"role":"USER","message":"A"},{"role":"CHATBOT","message":"B"}],"message":"C"}`,
			"cohere-v1 m [] []", "system: Be brief. | user: A | assistant: B | user: C",
		},
		{"embeddings", "/v1/embeddings", `{"model":"m","input":["a","b"]}`, "embeddings m [] []", "user: a | user: b"},
		{"embeddings of tokens", "/v1/embeddings", `{"model":"m","input":[1, 2]}`, "embeddings m [] []", "user: [input [1,2]]"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r, ok := provider.ReadRequest(tt.url, []byte(tt.body))
			var settings []string
			for _, s := range r.Settings {
				settings = append(settings, s.Name)
			}
			if got := fmt.Sprint(r.API, " ", r.Model, " ", r.Tools, settings); !ok || got != tt.want {
				t.Errorf("read %q, %v; want %q", got, ok, tt.want)
			}
			var messages []string
			for _, m := range r.Messages() {
				messages = append(messages, spell(m))
			}
			if got := strings.Join(messages, " | "); got != tt.messages {
				t.Errorf("messages:\n got %s\nwant %s", got, tt.messages)
			}
		})
	}
}

func TestOtherTrafficIsNoModelRequest(t *testing.T) {
	for url, body := range map[string]string{
		"https://sms.test/v1/messages":    `{"to":"+15550100","text":"Hi"}`,
		"https://forms.test/1/responses":  ``,
		"https://fn.test/jobs/7/invoke":   `{"prompt":"Hi"}`,
		"https://crm.test/leads":          `{"messages":[{"role":"user","content":"Hi"}]}`,
		"https://shop.test/model/7/parts": `{}`,
	} {
		if r, ok := provider.ReadRequest(url, []byte(body)); ok {
			t.Errorf("%s was read as %s", url, r.API)
		}
	}
}
