package provider

import "strings"

// An Ending is why a model stopped, whatever its provider's word for that.
type Ending int

// The answers of [Reply.Ending].
const (
	// Complete is for a whole answer or tool call, and for a word that is not known.
	Complete Ending = iota
	// Truncated is for a reply that met the limit of its tokens or of the context.
	Truncated
	// Refused is for a model that declined to answer.
	Refused
	// Filtered is for a prompt or a reply that a content filter blocked.
	Filtered
	// Aborted is for a reply that the provider gave up on, or has yet to finish.
	Aborted
)

// Ending returns why the model stopped.
func (r Reply) Ending() Ending {
	if r.declined != Complete {
		return r.declined
	}
	switch strings.ToLower(r.Finish) {
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		return Truncated
	case "refusal":
		return Refused
	case "content_filter", "content_filtered", "guardrail_intervened", "safety", "recitation", "blocklist", "prohibited_content", "spii",
		"image_safety", "image_prohibited_content", "image_recitation":
		return Filtered
	case "error", "abort", "failed", "cancelled", "incomplete", "in_progress", "queued", "pause_turn", "insufficient_system_resource":
		return Aborted
	case "", "stop":
		return Complete
	}
	if r.API == Gemini { // it has one word for success, and keeps adding others
		return Aborted
	}
	return Complete
}
