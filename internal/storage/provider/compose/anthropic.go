package compose

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
)

func anthropic(a answer) (contentType string, body []byte) {
	// A block is streamed as its empty start, and a delta that fills it.
	type block struct{ whole, start, delta object }
	var blocks []block
	if a.hasText() {
		blocks = append(blocks, block{object{"type": "text", "text": a.text}, object{"type": "text", "text": ""}, object{"type": "text_delta", "text": a.text}})
	}
	stop := "end_turn"
	for _, c := range a.calls {
		start := object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}
		blocks = append(blocks, block{with(start, object{"input": jsontext.Value(c.Arguments)}), start, object{"type": "input_json_delta", "partial_json": c.Arguments}})
		stop = "tool_use"
	}
	usage := object{"input_tokens": 0, "output_tokens": 0}
	message := object{"id": "msg_" + a.id, "type": "message", "role": "assistant", "model": a.model, "stop_sequence": nil, "usage": usage}
	if !a.isStreamed() {
		var content []object
		for _, b := range blocks {
			content = append(content, b.whole)
		}
		return jsonType, jsonval.Compact(with(message, object{"content": content, "stop_reason": stop}))
	}

	var s stream
	s.event("message_start", object{"message": with(message, object{"content": []object{}, "stop_reason": nil})})
	for i, b := range blocks {
		s.event("content_block_start", object{"index": i, "content_block": b.start})
		s.event("content_block_delta", object{"index": i, "delta": b.delta})
		s.event("content_block_stop", object{"index": i})
	}
	s.event("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": usage})
	s.event("message_stop", object{})
	return streamType, s
}
