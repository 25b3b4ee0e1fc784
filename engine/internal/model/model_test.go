package model_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/retake/retake/engine/internal/model"
)

// sent keeps a request as text, and refuses it.
type sent struct{ text string }

func (s *sent) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	s.text += req.URL.String() + " " + string(body)
	return &http.Response{
		StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Content-Type": {"application/json"}, "X-Should-Retry": {"false"}},
		Body: io.NopCloser(strings.NewReader(`{"error":{"message":"no"}}`)), Request: req,
	}, err
}

func TestRequests(t *testing.T) {
	const (
		closed = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}},"required":["z","a"],"additionalProperties":false}`
		open   = `{"type":"object","properties":{"a":{"type":"string","maxLength":3}}}`
	)
	for _, c := range []struct{ model, base, schema, want string }{
		{"openai/m", "", closed, `https://api.openai.com/v1/chat/completions {"max_completion_tokens":9,`},
		{"openai/m", "http://h.test/x/", closed, `http://h.test/x/chat/completions {"max_tokens":9,`},
		{"openai/m", "", closed, `"schema":` + closed + `,"strict":true`},
		{"openai/m", "", open, `"schema":` + open + `,"strict":false`},
		{"groq/a/b", "https://h.test", open, `https://h.test/openai/v1/chat/completions`},
		{"openrouter/a/b", "", open, `"model":"a/b"`},
		{"ollama/m:3b", "0.0.0.0", open, `http://127.0.0.1:11434/v1/chat/completions`},
		{"anthropic/m", "http://h.test/v1", open, `http://h.test/v1/messages`},
		{"anthropic/m", "", open, `{"a":{"type":"string","description":"maxLength: 3"}},"additionalProperties":false}`},
		{"anthropic/m", "", `{"type":"object"}`, `"system":"Give your final answer as JSON`},
		{"google/m", "", closed, `https://generativelanguage.googleapis.com/v1beta/models/m:generateContent`},
		{"gemini/m", "", closed, `"generationConfig":{"maxOutputTokens":9,"responseJsonSchema":` + closed},
	} {
		m, err := model.Parse(c.model)
		if err != nil {
			t.Fatal(err)
		}
		var transport sent
		chat := model.Start(model.Request{Model: m, Messages: []model.Message{{Role: "user", Content: "p"}}, Schema: []byte(c.schema), MaxTokens: new(9)},
			model.Endpoint{Base: c.base, Transport: &transport, MaxBody: 1 << 20})
		if _, err := chat.Send(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "answered 503: no") {
			t.Errorf("%s: got the error %v", c.model, err)
		}
		// A refusal that says not to retry is sent once.
		if strings.Count(transport.text, c.want) != 1 {
			t.Errorf("%s sent %s\nwant once: %s", c.model, transport.text, c.want)
		}
	}
}
