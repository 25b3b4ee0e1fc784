package inspect

import (
	"fmt"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/ledger"
)

// bodyLines is how much is shown of a body that is no conversation.
const bodyLines = 20

// Lines returns the recording as a conversation.
func (r *Recording) Lines() []Line {
	var s sheet
	s.add(plain.Strong, 0, r.Name, r.summary())
	for _, step := range r.Steps {
		if r.Kind != Cassettes {
			s.step(step)
			continue
		}
		if step.ID != "" {
			s.gap()
			s.add(plain.Strong, 0, "scope "+step.ID)
		}
		for _, e := range step.exchanges() {
			s.gap()
			s.exchange(0, e)
		}
	}
	if r.Error != nil {
		s.gap()
		s.quote(plain.Bad, 0, "the run failed"+when(r.Error.StepID != "", " at %s", r.Error.StepID), r.Error.Error())
	}
	return s.lines
}

func (r *Recording) summary() string {
	calls, others := countCalls(r.exchanges())
	return dotted(
		when(r.Workflow != "", "workflow %s", r.Workflow), string(r.Status),
		when(r.Kind != Cassettes, "%s", plain.Count(len(r.Steps), "step")),
		when(calls > 0, "%s", plain.Count(calls, "model call")),
		when(others > 0, "%s", plain.Count(others, when(calls > 0, "other ")+"request")),
		r.Usage.Text(),
	)
}

func (s *sheet) step(step *Step) {
	s.gap()
	s.add(map[bool]plain.Tone{false: plain.Strong, true: plain.Bad}[step.Status == ledger.Failed], 0, step.ID, step.Verb, string(step.Status), step.Note, duration(step.ms()))
	for _, a := range step.Attempts {
		indent := 2
		if len(step.Attempts) > 1 || a.Number > 1 {
			s.add(plain.Strong, indent, fmt.Sprint("attempt ", a.Number), duration(a.Ms))
			indent += 2
		}
		s.blocks(indent, a.opening())
		for _, e := range a.Exchanges {
			s.exchange(indent, e)
		}
		s.blocks(indent, a.closing())
	}
}

func (s *sheet) exchange(indent int, e *Exchange) {
	s.add(plain.Strong, indent, e.title(), e.facts())
	if context := e.context(); context != "" {
		s.add(plain.Faint, indent+2, context)
	}
	s.blocks(indent+2, e.blocks())
}

func (s *sheet) blocks(indent int, list blocks) {
	for _, b := range list {
		tone := plain.Normal
		switch b.Kind {
		case thoughtBlock:
			tone = plain.Faint
		case errorBlock:
			tone = plain.Bad
		case bodyBlock:
			b.Text = excerpt(b.Text, bodyLines)
		}
		s.quote(tone, indent, b.Label, b.Text)
	}
}
