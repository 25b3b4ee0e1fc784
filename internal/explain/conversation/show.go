package conversation

import (
	"fmt"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/ledger"
)

// bodyLines is how much is shown of a body that is no conversation.
const bodyLines = 20

// Print writes the recording as a conversation.
func (r *Recording) Print(s *sheet.Sheet) {
	s.Add(plain.Strong, 0, r.Name, r.Summary())
	for _, step := range r.Steps {
		if r.Kind != Cassettes {
			printStep(s, step)
			continue
		}
		if step.ID != "" {
			s.Gap()
			s.Add(plain.Strong, 0, "scope "+step.Title())
		}
		for _, event := range step.Events() {
			s.Gap()
			printEvent(s, 0, event)
		}
	}
	if r.Error != nil {
		s.Gap()
		s.Quote(plain.Bad, 0, "the run failed"+sheet.When(r.Error.StepID != "", " at %s", r.Error.StepID), r.Error.Error())
	}
}

// Summary counts what the recording holds.
func (r *Recording) Summary() string {
	calls, others := countCalls(r.Exchanges())
	return sheet.Dotted(
		sheet.When(r.Workflow != "", "workflow %s", r.Workflow), string(r.Status),
		sheet.When(r.Kind != Cassettes, "%s", plain.Count(len(r.Steps), "step")),
		sheet.When(calls > 0, "%s", plain.Count(calls, "model call")),
		sheet.When(others > 0, "%s", plain.Count(others, sheet.When(calls > 0, "other ")+"request")),
		r.Usage.Text(),
	)
}

func printHeading(s *sheet.Sheet, indent int, step *Step) {
	tone := plain.Strong
	if step.Status == ledger.Failed {
		tone = plain.Bad
	}
	s.Add(tone, indent, step.ID, step.Verb, string(step.Status), step.Note, sheet.Duration(step.Ms()))
}

func printEvent(s *sheet.Sheet, indent int, event Event) {
	if event.Exchange != nil {
		printExchange(s, indent, event.Exchange)
		return
	}
	printHeading(s, indent, event.Call)
	printBlocks(s, indent+2, event.Call.Last().Opening())
	for _, inner := range event.Call.Events() {
		printEvent(s, indent+2, inner)
	}
	printBlocks(s, indent+2, event.Call.Last().Closing())
}

func printStep(s *sheet.Sheet, step *Step) {
	s.Gap()
	printHeading(s, 0, step)
	for _, a := range step.Attempts {
		indent := 2
		if len(step.Attempts) > 1 || a.Number > 1 {
			s.Add(plain.Strong, indent, fmt.Sprint("attempt ", a.Number), sheet.Duration(a.Ms))
			indent += 2
		}
		printBlocks(s, indent, a.Opening())
		for _, event := range a.Events() {
			printEvent(s, indent, event)
		}
		printBlocks(s, indent, a.Closing())
	}
	for _, call := range step.Calls { // those that Only has chosen
		printEvent(s, 2, Event{Call: call})
	}
}

func printExchange(s *sheet.Sheet, indent int, e *Exchange) {
	s.Add(plain.Strong, indent, e.Title(), e.Facts())
	if context := e.Context(); context != "" {
		s.Add(plain.Faint, indent+2, context)
	}
	printBlocks(s, indent+2, e.Blocks())
}

func printBlocks(s *sheet.Sheet, indent int, list Blocks) {
	for _, b := range list {
		tone := plain.Normal
		switch b.Kind {
		case ThoughtBlock:
			tone = plain.Faint
		case ErrorBlock:
			tone = plain.Bad
		case BodyBlock:
			b.Text = excerpt(b.Text, bodyLines)
		}
		s.Quote(tone, indent, b.Label, b.Text)
	}
}
