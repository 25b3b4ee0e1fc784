package flaky

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// IsSound reports whether a ranking that was read from a file can be shown.
func (r *Ranking) IsSound() bool {
	isEmpty := func(a *Answer) bool { return a == nil || len(a.Takes) == 0 }
	return !slices.ContainsFunc(r.Steps, func(s *Suspect) bool { return s == nil || slices.ContainsFunc(s.Answers, isEmpty) })
}

// Samples returns a take that shows the trouble, and one to compare it with. The
// first is a failing take of the top step if there is one. Either may be 0, for none.
func (r *Ranking) Samples() (bad, good int) {
	if r.OfProgram && len(r.Failed) == 0 { // its replies always differ, and that alone is no trouble
		return 0, 0
	}
	var faulty, usual []int
	if len(r.Steps) > 0 && r.Steps[0].Blamed() && len(r.Steps[0].Answers) > 0 {
		top := r.Steps[0]
		faulty, usual = slices.Concat(top.Failures, top.Derailed), top.Answers[0].Takes
		if len(faulty) == 0 {
			faulty = top.Answers[len(top.Answers)-1].Takes
		}
	}
	fatal := slices.DeleteFunc(slices.Clone(faulty), func(take int) bool { return !slices.Contains(r.Failed, take) })
	if choices := slices.Concat(fatal, r.Failed, faulty); len(choices) > 0 {
		bad = choices[0]
	}
	usual = slices.Clone(usual)
	for take := range r.Takes {
		usual = append(usual, take+1)
	}
	for _, take := range usual {
		if bad != 0 && take != bad && !slices.Contains(faulty, take) && !slices.Contains(r.Failed, take) {
			return bad, take
		}
	}
	return bad, 0
}

// Summary counts the takes by how they ended.
func (r *Ranking) Summary() string {
	return sheet.Dotted(plain.Count(r.Takes, "take"), fmt.Sprint(r.Takes-len(r.Failed)-len(r.Inconclusive), " completed"),
		sheet.When(len(r.Failed) > 0, "%d failed (%s)", len(r.Failed), takeList(r.Failed)),
		sheet.When(len(r.Inconclusive) > 0, "%d inconclusive (%s)", len(r.Inconclusive), takeList(r.Inconclusive)))
}

// Lines returns the ranking for a terminal.
func (r *Ranking) Lines() []sheet.Line {
	const mostCalls = 3 // nearly every call of a program varies
	var s sheet.Sheet
	s.Add(plain.Strong, 0, r.Summary())
	var varied []string
	for i, step := range r.Steps {
		switch {
		case step.Blamed() && r.OfProgram && i >= mostCalls:
			varied = append(varied, step.ID)
		case step.Blamed():
			s.Gap()
			r.printSuspect(&s, i+1, step)
		}
	}
	for i, line := range slices.Concat(listLine("also unsteady", varied), r.Blameless()) {
		if i == 0 {
			s.Gap()
		}
		s.Add(plain.Faint, 0, line)
	}
	return s.Lines
}

// Blameless returns a line for each group of the steps that are not blamed.
func (r *Ranking) Blameless() []string {
	var steady, following []string
	for _, step := range r.Steps {
		switch {
		case step.Blamed():
		case step.Inputs > 1:
			following = append(following, step.ID)
		case step.Runs > 1:
			steady = append(steady, step.ID+sheet.When(step.SlowestMs >= 1000, " (up to %s)", sheet.Duration(step.SlowestMs)))
		}
	}
	return slices.Concat(listLine("steady", steady), listLine("not blamed, since their input varied with an earlier answer", following))
}

// listLine returns one line that lists some steps, or no line if there are none.
func listLine(label string, ids []string) []string {
	if ids == nil {
		return nil
	}
	return []string{label + ": " + plain.Cut(strings.Join(ids, ", "), 400)}
}

// Facts words how the step behaved.
func (s *Suspect) Facts() string {
	return sheet.Dotted(s.Scope, s.Verb, s.Sign,
		sheet.When(len(s.Failures) > 0, "failed in %d of %d", len(s.Failures), s.Runs),
		sheet.When(len(s.Derailed) > 0 && s.Sign == "", "made a later step fail in %d of %d", len(s.Derailed), s.Runs),
		sheet.When(s.SchemaBreaks > 0, "%s", plain.Count(s.SchemaBreaks, "schema break")),
		sheet.When(s.Distinct > 1, "%d distinct answers", s.Distinct),
		sheet.When(s.SlowestMs > 0, "median %s, slowest %s", sheet.Duration(max(s.MedianMs, 1)), sheet.Duration(s.SlowestMs)))
}

// IsAtFault reports whether one of the step's answers is an error, or led to one.
func (s *Suspect) IsAtFault(a *Answer) bool {
	return a.Error != nil || slices.Contains(s.Derailed, a.Takes[0])
}

// Tally says in which takes an answer came. Of a program's, it also says if they failed.
func (r *Ranking) Tally(a *Answer) string {
	return fmt.Sprintf("%d× in %s%s", len(a.Takes), takeList(a.Takes), sheet.When(r.OfProgram && r.allFailed(a.Takes), ", which failed"))
}

func (r *Ranking) allFailed(takes []int) bool {
	return !slices.ContainsFunc(takes, func(take int) bool { return !slices.Contains(r.Failed, take) })
}

// Split parts a step's answers into those that came with trouble, and the others.
func (r *Ranking) Split(step *Suspect) (troubled, others []*Answer) {
	for _, a := range step.Answers {
		if step.IsAtFault(a) || r.OfProgram && r.allFailed(a.Takes) {
			troubled = append(troubled, a)
		} else {
			others = append(others, a)
		}
	}
	return troubled, others
}

func (r *Ranking) printSuspect(s *sheet.Sheet, place int, step *Suspect) {
	const answerWidth = 160
	mostAnswers := 6
	s.Add(plain.Strong, 0, fmt.Sprint(place, ". ", step.ID), step.Facts())
	if r.OfProgram {
		mostAnswers = 3
	} else if step.Inputs > 1 {
		s.Add(plain.Faint, 3, fmt.Sprintf("it had %d different inputs; to hold its input still, pass --step %s", step.Inputs, plain.Command(step.ID)))
	}
	troubled, others := r.Split(step)
	shown := slices.Concat(others[:min(len(others), mostAnswers)], troubled[:min(len(troubled), mostAnswers)])
	for _, a := range shown {
		tone := plain.Normal
		if step.IsAtFault(a) {
			tone = plain.Bad
		}
		s.Add(tone, 3, r.Tally(a))
		if a.Output != nil {
			s.Quote(plain.Normal, 3, "", plain.Line(jsonval.Text(a.Output), answerWidth))
		}
		if a.Error != nil {
			s.Quote(plain.Bad, 3, "", plain.Line(a.Error.Error(), answerWidth))
		}
	}
	if hidden := len(step.Answers) - len(shown); hidden > 0 {
		s.Add(plain.Faint, 3, "and "+plain.Count(hidden, "more answer")+"; --json has them all")
	}
}

func takeList(takes []int) string {
	return "take" + sheet.When(len(takes) > 1, "s") + " " + plain.Cut(plain.Numbers(takes), 80)
}
