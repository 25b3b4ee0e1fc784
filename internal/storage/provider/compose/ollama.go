package compose

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// ollama writes one line, which is also a whole stream.
func ollama(a answer) (contentType string, body []byte) {
	whole := object{"model": a.model, "created_at": time.Now().UTC(), "done": true, "done_reason": "stop"}
	var calls []object
	for _, c := range a.calls {
		calls = append(calls, object{"function": object{"name": c.Name, "arguments": jsontext.Value(c.Arguments)}})
	}
	switch {
	case !a.request.Get("messages").Exists():
		whole["response"] = a.text
	case calls == nil:
		whole["message"] = object{"role": "assistant", "content": a.text}
	default:
		whole["message"] = object{"role": "assistant", "content": a.text, "tool_calls": calls}
	}
	body = append(jsonval.Compact(whole), '\n')
	if a.isStreamed() || !a.request.Get("stream").Exists() {
		return "application/x-ndjson", body
	}
	return jsonType, body
}
