package model_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/testkit/testserver"
	"github.com/retake/retake/ledger"
)

func send(t *testing.T, name string, r model.Request, e model.Endpoint) (provider.Reply, error) {
	t.Helper()
	m, err := model.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	r.Model, r.Messages, e.MaxBody = m, []model.Message{{Role: "user", Content: "p"}}, 1<<20
	return model.Start(r, e).Send(t.Context())
}

func TestProvidersAcceptTheRequests(t *testing.T) {
	const (
		described = `{"type":"object","properties":{"a":{"$ref":"#/$defs/a","description":"d"}},"required":["a"],"additionalProperties":false,"$defs":{"a":{"type":"string"}}}`
		nullable  = `{"type":"object","properties":{"a":{"type":["string","null"],"enum":["low",null]}}}`
		recursive = `{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"type":"array","items":{"$ref":"#/$defs/a"}}}}`
		either    = `{"type":"object","properties":{"a":{"type":"string","anyOf":[{"const":"x"},{"const":"y"}]}}}`
		inPrompt  = "Give your final answer as JSON"
	)
	schema := func(text string) model.Request { return model.Request{Schema: []byte(text)} }
	tools := func(input string, names ...string) (r model.Request) {
		for _, name := range names {
			r.Tools = append(r.Tools, model.Tool{Name: name, Input: []byte(input)})
		}
		return r
	}
	server := testserver.Start()
	defer server.Close()
	for _, c := range []struct {
		model    string
		request  model.Request
		requests int
		want     string
	}{
		{"openai/gpt-5.6", tools(`{}`, "t"), 1, "/v1/responses"},
		{"openai/gpt-5.5", tools(`{}`, "t"), 1, "/v1/chat/completions"},
		{"openai/gpt-5-pro", model.Request{}, 1, "/v1/responses"},
		{"openai/m", schema(described), 1, `{"$ref":"#/$defs/a"}`},
		{"openai/m", tools(`{}`, "crm.lookup", "crm_lookup"), 1, `"name":"t2_crm_lookup"`},
		{"openai/gpt-5", model.Request{MaxTokens: new(9)}, 1, `"max_completion_tokens":9`},
		{"openai/our-gpt-5", model.Request{MaxTokens: new(9)}, 2, `"max_completion_tokens":9`},
		{"azure/our-gpt-5", model.Request{MaxTokens: new(9)}, 1, `"max_completion_tokens":9`},
		{"groq/llama-3.3-70b-versatile", schema(nullable), 1, inPrompt},
		{"groq/openai/gpt-oss-20b", schema(nullable), 1, "json_schema"},
		{"openai/llama-3.3", schema(nullable), 2, inPrompt},
		{"anthropic/m", schema(nullable), 1, `{"a":{"enum":["low",null]}}`},
		{"anthropic/m", schema(described), 1, "output_config"},
		{"anthropic/m", schema(recursive), 1, inPrompt},
		{"anthropic/m", schema(`{"type":"array","items":{"$ref":"#"}}`), 1, inPrompt},
		{"anthropic/m", schema(either), 1, inPrompt},
		{"anthropic/m", tools(`{"anyOf":[{"required":["a"]}]}`, "t"), 1, `{"type":"object","description":"anyOf: `},
		{"anthropic/m", model.Request{}, 1, `"max_tokens":32000`},
		{"anthropic/claude-3-5-haiku", model.Request{}, 2, `"max_tokens":8192`},
		{"gemini/models/x", model.Request{}, 1, "/v1beta/models/x:"},
	} {
		server.Reset()
		_, err := send(t, c.model, c.request, model.Endpoint{Base: server.URL + map[bool]string{true: "/v1"}[strings.HasPrefix(c.model, "openai/")]})
		requests := server.Requests()
		if last := requests[len(requests)-1]; err != nil || len(requests) != c.requests || !strings.Contains(last.URL+last.Body, c.want) {
			t.Errorf("%s: %v after %d requests, the last to %s: %s\nwant %d, with %s", c.model, err, len(requests), last.URL, last.Body, c.requests, c.want)
		}
	}
}

func TestOnlyARefusedFormIsSentAgain(t *testing.T) {
	for _, c := range []struct {
		model, refusal string
		request        model.Request
		again          string
	}{
		{"anthropic/m", `{"message":"input length and max_tokens exceed context limit: 190000 + 32000 > 200000"}`, model.Request{}, `"max_tokens":10000`},
		{"anthropic/m", `{"message":"max_tokens: 9000 > 8192"}`, model.Request{MaxTokens: new(9000)}, ""},
		{"azure/m", `{"message":"max_completion_tokens is too large"}`, model.Request{MaxTokens: new(9000)}, ""},
		{"groq/gpt-oss", `{"message":"jsonschema: it does not validate","failed_generation":"{}"}`, model.Request{Schema: []byte(`{}`)}, ""},
	} {
		server := testserver.Start()
		server.Queue("", testserver.Reply{Raw: true, Status: http.StatusBadRequest, Text: `{"error":` + c.refusal + `}`})
		_, err := send(t, c.model, c.request, model.Endpoint{Base: server.URL})
		server.Close()
		requests := server.Requests()
		if (err == nil) != (c.again != "") || !strings.Contains(requests[len(requests)-1].Body, c.again) {
			t.Errorf("%s: got %v after %v", c.refusal, err, requests)
		}
	}
}

func TestAReplayKeepsTheRecordedLimit(t *testing.T) {
	var transport sent
	_, _ = send(t, "anthropic/m", model.Request{}, model.Endpoint{Transport: &transport, Recorded: []byte(`{"max_tokens":4096}`)})
	if !strings.Contains(transport.text, `"max_tokens":4096`) {
		t.Errorf("sent %s", transport.text)
	}
}

// canned answers every request alike.
type canned struct {
	status int
	header http.Header
	body   string
}

func (c canned) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Header: c.header, ContentLength: -1, Body: io.NopCloser(strings.NewReader(c.body)), Request: req}, nil
}

func TestRepliesThatAreNoAnswer(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		code   ledger.Code
	}{
		{200, `{"choices":[{"message":{"content":"x"},"finish_reason":"content_filter"}]}`, ledger.ModelFiltered},
		{400, `{"error":{"code":"content_filter","message":"filtered"}}`, ledger.ModelFiltered},
		{200, `{"choices":[{"message":{"content":"x"},"error":{"code":502,"message":"gone"}}]}`, ledger.ModelError},
		{200, `{"choices":[{"message":{"content":"x"},"finish_reason":"error"}]}`, ledger.ModelError},
		{200, `{"error":{"code":429,"message":"busy"}}`, ledger.ModelError},
		{200, `{"choices":[]}`, ledger.ModelError},
		{200, `{"choices":[{"message":{"tool_calls":[{"function":{"name":"t"}}]},"finish_reason":"tool_calls"}]}`, ledger.ModelError},
		{200, `{"type":"message","content":[],"stop_reason":"refusal"}`, ledger.ModelRefused},
		{200, `{"type":"message","content":[],"stop_reason":"model_context_window_exceeded"}`, ledger.ModelTruncated},
		{200, `{"promptFeedback":{"blockReason":"OTHER"}}`, ledger.ModelFiltered},
		{200, `{"candidates":[{"finishReason":"RECITATION"}]}`, ledger.ModelFiltered},
		{200, `{"candidates":[{"finishReason":"MAX_TOKENS"}]}`, ledger.ModelTruncated},
		{200, `{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`, ledger.ModelError},
		{200, `{"object":"response","status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}}`, ledger.ModelTruncated},
		{200, `{"object":"response","status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`, ledger.ModelRefused},
	} {
		_, err := send(t, "openai/m", model.Request{}, model.Endpoint{Transport: canned{c.status, nil, c.body}})
		if failure, _ := errors.AsType[*ledger.Error](err); failure == nil || failure.Code != c.code {
			t.Errorf("%s: got %v, want %s", c.body, err, c.code)
		}
	}
}

func TestToolsThatTheProviderRanAreNotCalls(t *testing.T) {
	for _, body := range []string{
		`{"object":"response","status":"completed","output":[{"type":"web_search_call","id":"w"},{"type":"message","content":[{"type":"output_text","text":"x"}]}]}`,
		`{"type":"message","content":[{"type":"server_tool_use","id":"w","name":"web_search"},{"type":"text","text":"x"}],"stop_reason":"end_turn"}`,
	} {
		reply, err := send(t, "openai/m", model.Request{}, model.Endpoint{Transport: canned{200, nil, body}})
		if err != nil || reply.Text != "x" || len(reply.Calls) > 0 {
			t.Errorf("%s: got %+v, %v", body, reply, err)
		}
	}
}

func TestRetriesWaitAsAsked(t *testing.T) {
	for wait, busy := range map[time.Duration]canned{
		7 * time.Second:        {529, http.Header{"Retry-After": {"7"}}, `{}`},
		250 * time.Millisecond: {429, http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, `{}`},
		41 * time.Second:       {429, nil, `{"error":{"details":[{"links":[]},{"retryDelay":"41s"}]}}`},
		time.Minute:            {503, http.Header{"Retry-After": {"3600"}}, `{}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, err := send(t, "gemini/m", model.Request{}, model.Endpoint{Transport: busy})
			if waited := time.Since(began); err == nil || waited != 2*wait {
				t.Errorf("%v: %v after %v, want two waits of %v", busy, err, waited, wait)
			}
		})
	}
}
