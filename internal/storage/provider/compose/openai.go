package compose

import (
	"fmt"
	"maps"
	"time"

	"github.com/retake/retake/internal/leaf/jsonval"
)

func chat(a answer) (contentType string, body []byte) {
	message, finish := object{"role": "assistant", "content": nil}, "stop"
	if a.hasText() {
		message["content"] = a.text
	}
	var calls []object
	for i, c := range a.calls {
		calls = append(calls, object{"id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": c.Arguments}})
		if a.isStreamed() {
			calls[i]["index"] = i
		}
	}
	if calls != nil {
		finish = "tool_calls"
	}
	usage := object{"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
	created := time.Now().Unix()
	envelope := func(kind string, choices ...object) object {
		return object{"id": "chatcmpl-" + a.id, "object": kind, "created": created, "model": a.model, "choices": choices}
	}
	if !a.isStreamed() {
		if calls != nil {
			message["tool_calls"] = calls
		}
		whole := envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": finish})
		whole["usage"] = usage
		return jsonType, jsonval.Compact(whole)
	}

	const chunk = "chat.completion.chunk"
	var s stream
	s.data(envelope(chunk, object{"index": 0, "delta": message, "finish_reason": nil}))
	for _, call := range calls {
		s.data(envelope(chunk, object{"index": 0, "delta": object{"tool_calls": []object{call}}, "finish_reason": nil}))
	}
	s.data(envelope(chunk, object{"index": 0, "delta": object{}, "finish_reason": finish}))
	if a.request.Get("stream_options.include_usage").Bool() {
		last := envelope(chunk)
		last["usage"] = usage
		s.data(last)
	}
	return streamType, append(s, "data: [DONE]\n\n"...)
}

func responses(a answer) (contentType string, body []byte) {
	part := object{"type": "output_text", "text": a.text, "annotations": []object{}, "logprobs": []object{}}
	var output []object
	if a.hasText() {
		output = append(output, object{"id": "msg_" + a.id, "type": "message", "role": "assistant", "status": "completed", "content": []object{part}})
	}
	for i, c := range a.calls {
		output = append(output, object{"id": fmt.Sprint("fc_", a.id, i), "type": "function_call", "status": "completed", "call_id": c.ID, "name": c.Name, "arguments": c.Arguments})
	}
	whole := object{
		"id": "resp_" + a.id, "object": "response", "created_at": time.Now().Unix(), "model": a.model, "status": "completed", "output": output,
		"error": nil, "incomplete_details": nil, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []object{},
		"usage": object{
			"input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
			"input_tokens_details": object{"cached_tokens": 0}, "output_tokens_details": object{"reasoning_tokens": 0},
		},
	}
	if !a.isStreamed() {
		return jsonType, jsonval.Compact(whole)
	}

	var s stream
	sequence := 0
	event := func(name string, value object) {
		s.event("response."+name, with(value, object{"sequence_number": sequence}))
		sequence++
	}
	begun := with(whole, object{"status": "in_progress", "output": []object{}, "usage": nil})
	event("created", object{"response": begun})
	event("in_progress", object{"response": begun})
	for i, item := range output {
		place := object{"output_index": i, "item_id": item["id"]}
		if item["type"] == "message" {
			place["content_index"] = 0
			event("output_item.added", object{"output_index": i, "item": with(item, object{"status": "in_progress", "content": []object{}})})
			event("content_part.added", with(place, object{"part": with(part, object{"text": ""})}))
			event("output_text.delta", with(place, object{"delta": a.text, "logprobs": []object{}}))
			event("output_text.done", with(place, object{"text": a.text, "logprobs": []object{}}))
			event("content_part.done", with(place, object{"part": part}))
		} else {
			event("output_item.added", object{"output_index": i, "item": with(item, object{"status": "in_progress", "arguments": ""})})
			event("function_call_arguments.delta", with(place, object{"delta": item["arguments"]}))
			event("function_call_arguments.done", with(place, object{"name": item["name"], "arguments": item["arguments"]}))
		}
		event("output_item.done", object{"output_index": i, "item": item})
	}
	event("completed", object{"response": whole})
	return streamType, s
}

// with returns a copy of base that has the members of more too.
func with(base, more object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}
