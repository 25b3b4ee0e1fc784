package diff

import (
	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// Hidden counts the exchanges and steps that differ in ways that a comparison leaves out.
type Hidden struct {
	// Inputs differ in ids, times, layout, or values that replay accepts.
	Inputs int `json:"inputs,omitzero"`
	// Outputs differ in ids, times, layout, token counts or chunks.
	Outputs   int `json:"outputs,omitzero"`
	Reasoning int `json:"reasoning,omitzero"`
	// Traffic counts the steps whose requests or replies differ, though their input and output do not.
	Traffic int `json:"traffic,omitzero"`
}

// count notes how two exchanges with the same answer differ.
func (h *Hidden) count(was, now *conversation.Exchange, sameQuestion bool) {
	if sameQuestion && was.Sent != now.Sent {
		h.Inputs++
	}
	if reasoning(was) != reasoning(now) {
		h.Reasoning++
	} else if was.Received != now.Received {
		h.Outputs++
	}
}

func reasoning(e *conversation.Exchange) string {
	if e.Turn == nil {
		return ""
	}
	return e.Turn.Reply.Reasoning
}

// Note says what was hidden. It is empty if nothing was.
func (h Hidden) Note() string {
	return sheet.Dotted(
		sheet.When(h.Inputs > 0, "ids, times, layout or values that replay accepts in %s", plain.Count(h.Inputs, "input")),
		sheet.When(h.Outputs > 0, "ids, times, layout, token counts or chunks in %s", plain.Count(h.Outputs, "output")),
		sheet.When(h.Reasoning > 0, "the reasoning in %s", plain.Count(h.Reasoning, "reply")),
		sheet.When(h.Traffic > 0, "the traffic of %s", plain.Count(h.Traffic, "step")),
	)
}

// What two inputs may differ in, and still count as the same; see [Difference.Apart].
const (
	ids            = "ids"
	times          = "times"
	acceptedValues = "values that replay accepts"
)

// differingNoise says what two questions differ in, given that they mean the same: times,
// or else ids, or nothing.
func differingNoise(old, updated fields) (kind string) {
	for i := range min(len(old), len(updated)) {
		was, now := old[i].hidden, updated[i].hidden
		for j := range min(len(was), len(now)) {
			switch {
			case was[j] != now[j] && now[j].kind == timeNoise:
				return times
			case was[j] != now[j]:
				kind = ids
			}
		}
	}
	return kind
}
