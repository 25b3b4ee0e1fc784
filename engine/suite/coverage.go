package suite

import (
	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

// Coverage says how much of the workflows the tests reached: each step, both
// outcomes of each `when`, and both decisions of each approval.
type Coverage struct {
	Reached int `json:"reached"`
	Total   int `json:"total"`
	// Missed lists the rest, in the order of the files and their graphs.
	Missed []Point `json:"missed"`
}

// A Point is one thing for a test to reach.
type Point struct {
	File string `json:"file"`
	Step string `json:"step"`
	// Outcome is "ran", "when true", "when false", "approved" or "denied".
	Outcome string `json:"outcome"`
}

// Coverage returns what the report's tests reached. A child workflow's steps count
// wherever they ran.
func (r *Report) Coverage() Coverage {
	var points []Point
	reached := map[Point]bool{}
	for _, t := range r.Tests {
		if t.scenario == nil {
			continue
		}
		steps := map[string]engine.StepInfo{}
		for _, s := range t.scenario.workflow.Steps() {
			steps[s.ID] = s
			for _, outcome := range possible(s) {
				p := Point{s.Path, s.Task, outcome}
				if _, listed := reached[p]; !listed {
					points = append(points, p)
					reached[p] = false
				}
			}
		}
		if t.Ledger == nil {
			continue
		}
		for id, step := range t.Ledger.Steps {
			if t.Ledger.Steps[id+"[0]"] != nil {
				continue // its items say what happened
			}
			s := steps[stepid.Task(id)]
			for _, outcome := range outcomes(step) {
				reached[Point{s.Path, s.Task, outcome}] = true
			}
		}
	}
	c := Coverage{Total: len(points), Missed: []Point{}}
	for _, p := range points {
		if reached[p] {
			c.Reached++
		} else {
			c.Missed = append(c.Missed, p)
		}
	}
	return c
}

// possible returns the outcomes that a task can have.
func possible(s engine.StepInfo) []string {
	all := []string{"ran"}
	if s.Conditional {
		all = append(all, "when true", "when false")
	}
	if s.Verb == "approval" {
		all = append(all, "approved", "denied")
	}
	return all
}

// outcomes returns those that a step had.
func outcomes(s *ledger.Step) []string {
	output, _ := s.Output.(map[string]any)
	switch {
	case s.Reason == ledger.When:
		return []string{"when false"}
	case !attempted(s):
		return nil
	case output["approved"] == true:
		return []string{"ran", "when true", "approved"}
	case output["approved"] == false || s.Error != nil && s.Error.Code == ledger.ApprovalDenied:
		return []string{"ran", "when true", "denied"}
	}
	return []string{"ran", "when true"}
}
