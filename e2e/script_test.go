package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

type object = map[string]any

// A turn is what a model does next: it calls tools, or else says a text.
type turn struct {
	calls []toolCall
	text  string
}

type toolCall struct {
	name string
	args object
}

// A script is a model that chooses its turn by the texts of the tool results so
// far. It speaks OpenAI's chat and Responses APIs, and streams in pieces that are
// shorter than any id or path.
type script func(results []string) turn

func (s script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var ask struct {
		Stream   bool
		Messages []struct {
			Role    string
			Content any
		}
		Input []struct {
			Type   string
			Output any
		}
	}
	if !strings.Contains(r.Header.Get("Authorization"), planted) {
		http.Error(w, "the real key did not arrive", http.StatusUnauthorized)
		return
	}
	if err := json.NewDecoder(r.Body).Decode(&ask); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var results []string
	for _, message := range ask.Messages {
		if message.Role == "tool" {
			results = append(results, fmt.Sprint(message.Content))
		}
	}
	for _, item := range ask.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			results = append(results, fmt.Sprint(item.Output))
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Request-Id", "req_"+rand.Text())
	switch next := s(results); {
	case r.URL.Path == "/v1/chat/completions" && ask.Stream:
		next.streamChat(w)
	case r.URL.Path == "/v1/responses" && ask.Stream:
		next.streamResponse(w)
	case r.URL.Path == "/v1/responses":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, marshal(response(next.items())))
	default:
		http.NotFound(w, r)
	}
}

func (t turn) streamChat(w io.Writer) {
	id := "chatcmpl-" + rand.Text()
	send := func(delta object, finish any) {
		choice := object{"index": 0, "delta": delta, "finish_reason": finish}
		event(w, "", object{"id": id, "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": []object{choice}})
	}
	send(object{"role": "assistant"}, nil)
	for _, piece := range pieces(t.text) {
		send(object{"content": piece}, nil)
	}
	finish := "stop"
	for i, call := range t.calls {
		finish = "tool_calls"
		function := object{"name": call.name, "arguments": ""}
		send(object{"tool_calls": []object{{"index": i, "id": "call_" + rand.Text(), "type": "function", "function": function}}}, nil)
		for _, piece := range pieces(marshal(call.args)) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	send(object{}, finish)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// items returns the turn as the output of the Responses API.
func (t turn) items() (items []object) {
	if t.text != "" {
		items = append(items, object{
			"type": "message", "id": "msg_" + rand.Text(), "role": "assistant", "status": "completed",
			"content": []object{outputText(t.text)},
		})
	}
	for _, call := range t.calls {
		items = append(items, object{
			"type": "function_call", "id": "fc_" + rand.Text(), "status": "completed",
			"call_id": "call_" + rand.Text(), "name": call.name, "arguments": marshal(call.args),
		})
	}
	return items
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []any{}}
}

func response(items []object) object {
	return object{
		"id": "resp_" + rand.Text(), "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": items,
		"usage": object{"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
	}
}

func (t turn) streamResponse(w io.Writer) {
	items := t.items()
	whole := response(items)
	event(w, "response.created", object{"response": with(whole, object{"status": "in_progress", "output": []any{}})})
	for i, item := range items {
		at := object{"item_id": item["id"], "output_index": i}
		if args, isCall := item["arguments"].(string); isCall {
			event(w, "response.output_item.added", object{"output_index": i, "item": with(item, object{"arguments": ""})})
			for _, piece := range pieces(args) {
				event(w, "response.function_call_arguments.delta", with(at, object{"delta": piece}))
			}
			event(w, "response.function_call_arguments.done", with(at, object{"arguments": args}))
		} else {
			at["content_index"] = 0
			event(w, "response.output_item.added", object{"output_index": i, "item": with(item, object{"content": []any{}})})
			event(w, "response.content_part.added", with(at, object{"part": outputText("")}))
			for _, piece := range pieces(t.text) {
				event(w, "response.output_text.delta", with(at, object{"delta": piece}))
			}
			event(w, "response.output_text.done", with(at, object{"text": t.text}))
		}
		event(w, "response.output_item.done", object{"output_index": i, "item": item})
	}
	event(w, "response.completed", object{"response": whole})
}

func (t turn) streamAnthropic(w io.Writer) {
	event(w, "message_start", object{"message": object{
		"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []any{},
		"usage": object{"input_tokens": 10, "output_tokens": 0},
	}})
	index := 0
	block := func(start object, kind, field, text string) {
		event(w, "content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces(text) {
			event(w, "content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
		event(w, "content_block_stop", object{"index": index})
		index++
	}
	block(object{"type": "text", "text": ""}, "text_delta", "text", t.text)
	for _, call := range t.calls {
		start := object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": call.name, "input": object{}}
		block(start, "input_json_delta", "partial_json", marshal(call.args))
	}
	event(w, "message_delta", object{"delta": object{"stop_reason": "tool_use"}, "usage": object{"output_tokens": 5}})
	event(w, "message_stop", nil)
}

// event sends a server-sent event. Its name, if it has one, is also its data's type.
func event(w io.Writer, name string, data object) {
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
		data = with(data, object{"type": name})
	}
	fmt.Fprintf(w, "data: %s\n\n", marshal(data))
	w.(http.Flusher).Flush()
}

func pieces(text string) (pieces []string) {
	for piece := range slices.Chunk([]rune(text), 7) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// with returns a copy of base with some fields changed.
func with(base, changes object) object {
	sum := object{}
	maps.Copy(sum, base)
	maps.Copy(sum, changes)
	return sum
}

func marshal(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
