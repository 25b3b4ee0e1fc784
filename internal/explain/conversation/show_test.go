package conversation_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/internal/sample"
)

const (
	chatURL      = "https://model.test/v1/chat/completions"
	responsesURL = "https://model.test/v1/responses"
	messagesURL  = "https://model.test/v1/messages"
	geminiURL    = "https://model.test/v1beta/models/m:generateContent"
)

// outline returns the blocks and links that show prints, on one line.
func outline(t *testing.T, calls ...sample.Call) string {
	t.Helper()
	var parts []string
	for _, e := range sample.Record(t, 1, calls...).Exchanges() {
		parts = append(parts, strings.TrimSpace(e.Title()+" "+e.Context()))
		for _, b := range e.Blocks() {
			parts = append(parts, b.Label+": "+b.Text)
		}
	}
	return strings.Join(parts, " | ")
}

func TestPartsKeepTheirOrder(t *testing.T) {
	const (
		ask  = `{"model":"m","input":"Q","messages":[{"role":"user","content":"Q"}],"contents":[{"parts":[{"text":"Q"}]}]}`
		want = `#1 m | user: Q | assistant: I will look. | assistant calls web_search: {"z":1.50,"a":1e3} | web_search returns: 4 m | assistant: Four metres.`
	)
	for name, call := range map[string]sample.Call{
		"anthropic": sample.Post(messagesURL, ask, `{"type":"message","content":[{"type":"text","text":"I will look."},
			{"type":"server_tool_use","id":"s","name":"web_search","input":{"z":1.50,"a":1e3}},{"type":"web_search_tool_result","tool_use_id":"s","content":"4 m"},
			{"type":"text","text":"Four "},{"type":"text","text":"metres."}]}`),
		"responses": sample.Post(responsesURL, ask, `{"object":"response","output":[{"type":"message","content":[{"type":"output_text","text":"I will look."}]},
			{"type":"web_search_call","id":"s","action":{"z":1.50,"a":1e3},"output":"4 m"},{"type":"message","content":[{"type":"output_text","text":"Four metres."}]}]}`),
		"gemini": sample.Post(geminiURL, ask, `{"candidates":[{"content":{"parts":[{"text":"I will look."},{"toolCall":{"toolType":"web_search","args":{"z":1.50,"a":1e3}}},
			{"toolResponse":{"response":"4 m"}},{"text":"Four metres."}]}}]}`),
	} {
		if got := outline(t, call); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestMessagesOfOneRoleStayApart(t *testing.T) {
	got := outline(t, sample.Post(responsesURL,
		`{"model":"m","input":[{"role":"user","content":"A"},{"role":"user","content":"B"},{"role":"assistant","content":"C"},{"role":"assistant","content":"D"}]}`,
		`{"object":"response","output":[{"type":"message","content":"E"},{"type":"message","content":"F"}]}`))
	if want := "#1 m | user: A | user: B | assistant: C | assistant: D | assistant: E | assistant: F"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestFacts(t *testing.T) {
	for want, call := range map[string]sample.Call{
		// xAI leaves its reasoning out of completion_tokens.
		"10 tokens in, 25 out · stop": sample.Post(chatURL, `{"messages":[{"content":"Q"}]}`, `{"choices":[{"message":{"content":"A"},"finish_reason":"stop"}],
			"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":35,"completion_tokens_details":{"reasoning_tokens":20}}}`),
		"10 tokens in, 5 out · length": sample.Post(chatURL, `{"messages":[{"content":"Q"}]}`, `{"choices":[{"message":{"content":"A"},"finish_reason":"length"}],
			"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15,"completion_tokens_details":{"reasoning_tokens":4}}}`),
		"110 tokens in, 25 out · STOP": sample.Post(geminiURL, `{}`, `{"candidates":[{"content":{"parts":[{"text":"A"}]},"finishReason":1}],
			"usageMetadata":{"promptTokenCount":10,"toolUsePromptTokenCount":100,"candidatesTokenCount":5,"thoughtsTokenCount":20}}`),
	} {
		sample.WantInOrder(t, sample.Show(sample.Record(t, 1, call)), "#1", want+"\n")
	}
}

func TestResultsAreTiedToTheirCalls(t *testing.T) {
	const (
		chatCalls  = `"tool_calls":[{"id":"a","function":{"name":"tide","arguments":"{\"at\":\"Leith\"}"}},{"id":"b","function":{"name":"tide","arguments":"{\"at\":\"Dover\"}"}}]`
		tied       = `tide returns, for call 2: {"at":"Dover"}: 6 m | tide returns, for call 1: {"at":"Leith"}: 4 m`
		noResponse = `{"object":"response","output":[]}`
	)
	for name, calls := range map[string][]sample.Call{
		"in the history": {sample.Post(chatURL, `{"messages":[{"role":"assistant",`+chatCalls+`},
			{"role":"tool","tool_call_id":"b","content":"6 m"},{"role":"tool","tool_call_id":"a","content":"4 m"}]}`, `{"choices":[]}`)},
		"kept by the provider": {
			sample.Post(responsesURL, `{"input":"Q"}`, `{"object":"response","id":"r1","output":[
				{"type":"function_call","call_id":"a","name":"tide","arguments":"{\"at\":\"Leith\"}"},{"type":"function_call","call_id":"b","name":"tide","arguments":"{\"at\":\"Dover\"}"}]}`),
			sample.Post(responsesURL, `{"previous_response_id":"r1","input":[
				{"type":"function_call_output","call_id":"b","output":"6 m"},{"type":"function_call_output","call_id":"a","output":"4 m"}]}`, noResponse),
		},
	} {
		if got := outline(t, calls...); !strings.Contains(got, tied) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTurnsAreLinked(t *testing.T) {
	respond := func(id, request string) sample.Call {
		return sample.Post(responsesURL, `{"model":"m",`+request+`}`, `{"object":"response","id":"`+id+`","output":[{"type":"message","content":"A"}]}`)
	}
	for _, tt := range []struct {
		name  string
		calls []sample.Call
		want  []string
	}{
		{"chats that open alike", []sample.Call{
			sample.Chat("Be a pirate.", "Hello", "Hi"), sample.Chat("Be a lawyer.", "Hello", "Hi"),
			sample.Chat("Be a pirate.", "Arr", "Hi", "Hello", "Go on"), sample.Chat("Be a lawyer.", "Whereas", "Hi", "Hello", "Go on"),
		}, []string{"#2 m | system: Be a lawyer.", "#3 m continues #1 | user: Go on", "#4 m continues #2 | user: Go on"}},
		{"previous_response_id", []sample.Call{
			respond("r1", `"input":"Q"`), respond("r2", `"input":"R"`),
			respond("r3", `"input":"On","previous_response_id":"r1"`), respond("r4", `"input":"On","previous_response_id":"r0"`),
		}, []string{"#3 m continues #1 | user: On", "#4 m continues r0, which is not recorded here"}},
		{"a conversation that the provider keeps", []sample.Call{
			respond("r1", `"input":"Q","conversation":"c1"`), respond("r2", `"input":"Q","conversation":"c2"`), respond("r3", `"input":"Q","conversation":{"id":"c1"}`),
		}, []string{"#2 m | user: Q", "#3 m continues #1 | user: Q"}},
	} {
		t.Run(tt.name, func(t *testing.T) { sample.WantInOrder(t, outline(t, tt.calls...), tt.want...) })
	}
}
