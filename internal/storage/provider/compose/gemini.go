package compose

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// unsigned is the thought signature that Gemini documents for a call that it did not make
// itself. With none, it refuses the next turn.
const unsigned = "skip_thought_signature_validator"

func gemini(a answer) (contentType string, body []byte) {
	var parts []object
	if a.hasText() {
		parts = append(parts, object{"text": a.text})
	}
	for _, c := range a.calls {
		parts = append(parts, object{"functionCall": object{"name": c.Name, "args": jsontext.Value(c.Arguments)}, "thoughtSignature": []byte(unsigned)})
	}
	whole := object{
		"candidates":    []object{{"index": 0, "content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
		"modelVersion":  a.model, "responseId": a.id,
	}
	switch {
	case !strings.Contains(a.url, ":streamGenerateContent"):
		return jsonType, jsonval.Compact(whole)
	case !strings.Contains(a.url, "alt=sse"):
		return jsonType, jsonval.Compact([]object{whole})
	}
	var s stream
	s.data(whole)
	return streamType, s
}
