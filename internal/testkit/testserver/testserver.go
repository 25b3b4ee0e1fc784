// Package testserver is a loopback stand-in for model providers and platform
// APIs, for this module's tests. Unless told what to say it answers differently
// every time, so that a replay can be told from a live call.
package testserver

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// A Reply is what the server says to one request.
type Reply struct {
	// Text is the model's answer or, off the model endpoints, the whole body.
	Text string
	// Tool, if set, makes the model call that tool with Text as its arguments.
	Tool string
	// Status, if set, makes the reply an error with Text as its message.
	Status int
	// Raw makes Text the whole body, whatever the endpoint and the status.
	Raw bool
	// Hang makes the server wait until the client leaves.
	Hang bool
	// Always keeps the reply for later requests too.
	Always bool
}

type rule struct {
	when string
	Reply
}

// A Request is one that the server has had.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        string
}

// A Server speaks OpenAI chat and responses under /v1, Anthropic messages and Gemini,
// and refuses some of what they refuse. Any other path echoes the request as JSON.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	rules    []rule
	requests []Request
	served   int
}

// Start starts a server, which the caller closes.
func Start() *Server {
	s := &Server{}
	s.Server = httptest.NewServer(s)
	return s
}

// Queue adds a reply for the next request whose URL or body holds when.
func (s *Server) Queue(when string, reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, rule{when, reply})
}

// Reset forgets the queued replies and the requests so far.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules, s.requests = nil, nil
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) next(r Request) (reply Reply, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	if i := slices.IndexFunc(s.rules, func(q rule) bool { return strings.Contains(r.URL+r.Body, q.when) }); i >= 0 {
		reply = s.rules[i].Reply
		if !reply.Always {
			s.rules = slices.Delete(s.rules, i, i+1)
		}
	}
	s.served++
	return reply, s.served
}

type object = map[string]any

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	reply, n := s.next(Request{r.Method, r.URL.String(), r.Header, string(body)})
	if reason := refusal(r.URL.EscapedPath(), body); reason != "" {
		reply = Reply{Status: http.StatusBadRequest, Text: reason}
	}
	text, id := cmp.Or(reply.Text, fmt.Sprint("answer ", n)), fmt.Sprint("id-", n)
	w.Header().Set("Content-Type", "application/json")
	var out any
	switch path := r.URL.Path; {
	case reply.Hang:
		<-r.Context().Done()
		return
	case reply.Raw:
		w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
		_, _ = io.WriteString(w, reply.Text)
		return
	case reply.Status != 0:
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(reply.Status)
		out = object{"error": object{"message": cmp.Or(reply.Text, http.StatusText(reply.Status))}}
	case strings.HasSuffix(path, "/chat/completions") && strings.Contains(strings.ReplaceAll(string(body), " ", ""), `"stream":true`):
		streamChat(w, id, text)
		return
	case strings.HasSuffix(path, "/chat/completions"):
		out = chat(id, text, reply.Tool)
	case strings.HasSuffix(path, "/v1/responses"):
		out = response(id, text, reply.Tool)
	case strings.HasSuffix(path, "/v1/messages"):
		out = message(id, text, reply.Tool)
	case strings.HasSuffix(path, ":generateContent"):
		out = candidate(text, reply.Tool)
	case reply.Text != "":
		_, _ = io.WriteString(w, reply.Text)
		return
	default:
		out = object{"n": n, "method": r.Method, "path": path, "body": string(body)}
	}
	_, _ = w.Write(jsonval.Compact(out))
}

func chat(id, text, tool string) object {
	message, finish := object{"role": "assistant", "content": text}, "stop"
	if tool != "" {
		call := object{"id": "call-" + id, "type": "function", "function": object{"name": tool, "arguments": text}}
		message, finish = object{"role": "assistant", "content": nil, "tool_calls": []any{call}}, "tool_calls"
	}
	return object{
		"id": id, "object": "chat.completion", "choices": []any{object{"index": 0, "message": message, "finish_reason": finish}},
		"usage": object{"prompt_tokens": 10, "completion_tokens": 5},
	}
}

// streamChat sends text eight characters at a time.
func streamChat(w http.ResponseWriter, id, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(delta object, finish any) {
		chunk := object{"id": id, "object": "chat.completion.chunk", "choices": []any{object{"index": 0, "delta": delta, "finish_reason": finish}}}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", jsonval.Compact(chunk))
		_ = http.NewResponseController(w).Flush()
	}
	for piece := range slices.Chunk([]rune(text), 8) {
		event(object{"content": string(piece)}, nil)
	}
	event(object{}, "stop")
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

func response(id, text, tool string) object {
	item := object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": text}}}
	if tool != "" {
		item = object{"type": "function_call", "call_id": "call-" + id, "name": tool, "arguments": text}
	}
	thought := object{"type": "reasoning", "summary": []any{}, "encrypted_content": "c2ln"}
	return object{"id": id, "object": "response", "status": "completed", "output": []any{thought, item}, "usage": object{"input_tokens": 10, "output_tokens": 5}}
}

func message(id, text, tool string) object {
	block, stop := object{"type": "text", "text": text}, "end_turn"
	if tool != "" {
		input, _ := jsonval.Parse([]byte(text))
		block, stop = object{"type": "tool_use", "id": "toolu-" + id, "name": tool, "input": input}, "tool_use"
	}
	return object{
		"id": id, "type": "message", "role": "assistant", "content": []any{block}, "stop_reason": stop,
		"usage": object{"input_tokens": 10, "output_tokens": 5},
	}
}

func candidate(text, tool string) object {
	part := object{"text": text}
	if tool != "" {
		args, _ := jsonval.Parse([]byte(text))
		part = object{"functionCall": object{"name": tool, "args": args}, "thoughtSignature": "c2ln"}
	}
	return object{
		"candidates":    []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 10, "candidatesTokenCount": 5},
	}
}
