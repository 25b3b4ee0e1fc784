package flaky

import (
	"cmp"
	"slices"

	"github.com/retake/retake/ledger"
)

// A Run is one take of a program, which has no graph to say what led to what.
type Run struct {
	Failed, Inconclusive bool
	// Seen holds its steps and its other model calls, in the order they ended.
	Seen []Observation
}

// An Observation is what one step or model call did in one take.
type Observation struct {
	// Key is the same for the observations of one thing in different takes.
	Key string
	// ID, Scope, Verb and Call are as in [Suspect].
	ID, Scope, Verb string
	Call            int
	// Input is equal for observations that were asked the same.
	Input  string
	Output string
	// Replies holds what the models said inside a step.
	Replies []string
	Error   *ledger.Error
	// Retried says that an earlier try failed.
	Retried bool
	// IsCleared says that its test passed, and that another failed the take.
	IsCleared bool
	Ms        int64
}

func (o Observation) answer() string {
	if o.Error != nil {
		return "\x00" + o.Error.Message
	}
	return o.Output
}

// A sighting is an observation and its take.
type sighting struct {
	Observation
	take       int
	takeFailed bool
	isJudged   bool // its take passed or failed
}

// RankRuns orders the steps and model calls of a program's takes. A model words each reply
// anew, so that being different says little. First come those whose replies have something
// that goes with failure, and then the rest as in [Rank].
func RankRuns(runs []Run) *Ranking {
	ranking := &Ranking{Takes: len(runs), OfProgram: true}
	var keys []string
	byKey := map[string][]sighting{}
	for i, run := range runs {
		if run.Inconclusive {
			ranking.Inconclusive = append(ranking.Inconclusive, i+1)
		} else if run.Failed {
			ranking.Failed = append(ranking.Failed, i+1)
		}
		for _, o := range run.Seen {
			if byKey[o.Key] == nil {
				keys = append(keys, o.Key)
			}
			byKey[o.Key] = append(byKey[o.Key], sighting{o, i + 1, run.Failed && !o.IsCleared, !run.Inconclusive})
		}
	}

	signs := map[*Suspect]sign{}
	failing := map[*Suspect]int{} // 1 for those that may have had a part in a failure
	for _, key := range keys {
		seen := byKey[key]
		suspect := summarise(seen)
		ranking.Steps = append(ranking.Steps, suspect)
		if len(suspect.Failures) > 0 || slices.ContainsFunc(seen, func(s sighting) bool { return s.takeFailed }) {
			failing[suspect] = 1
		}
		// Code that asks no model, and never gave two answers to one input, only passes trouble on.
		if found, ok := bestSign(seen); ok && (suspect.Call > 0 || suspect.Distinct > 1) {
			signs[suspect] = found
		}
	}
	strength := map[*Suspect]float64{}
	for suspect, found := range leads(ranking.Steps, signs) {
		suspect.Sign, strength[suspect] = found.String(), 1-found.chance
		suspect.Derailed = slices.DeleteFunc(found.failed, func(take int) bool { return slices.Contains(suspect.Failures, take) })
	}
	// Of equally strong signs the earliest is first, since later replies may only echo it.
	slices.SortStableFunc(ranking.Steps, func(a, b *Suspect) int {
		if strength[a]+strength[b] > 0 {
			return cmp.Compare(strength[b], strength[a])
		}
		return cmp.Or(cmp.Compare(failing[b], failing[a]), bySeverity(a, b))
	})
	return ranking
}

// leads returns the signs that are worth a look: those that luck is unlikely to have made in
// any of the steps. With none, it returns the best sign, marked as weak, if luck is at least
// unlikely to have made it in that one step.
func leads(steps []*Suspect, signs map[*Suspect]sign) map[*Suspect]sign {
	const mostFlukes = 0.35 // a lead is no proof, so the bar is low
	worthy := map[*Suspect]sign{}
	var best *Suspect
	for _, step := range steps {
		found, ok := signs[step]
		if !ok || found.flukes() > mostFlukes {
			continue
		}
		if found.flukes()*float64(len(signs)) <= mostFlukes {
			worthy[step] = found
		}
		if best == nil || found.flukes() < signs[best].flukes() {
			best = step
		}
	}
	if len(worthy) == 0 && best != nil {
		weak := signs[best]
		weak.isWeak = true
		worthy[best] = weak
	}
	return worthy
}

func summarise(seen []sighting) *Suspect {
	// A call's number may differ from take to take, and a failing take is the one to fork.
	named := seen[max(0, slices.IndexFunc(seen, func(s sighting) bool { return s.takeFailed }))]
	suspect := &Suspect{ID: named.ID, Scope: named.Scope, Verb: named.Verb, Call: named.Call, Runs: len(seen)}
	answers, byInput := map[string]*Answer{}, map[string]map[string]bool{}
	var times []int64
	for _, s := range seen {
		if s.Error != nil || s.Retried {
			suspect.Failures = append(suspect.Failures, s.take)
		}
		answer := answers[s.answer()]
		if answer == nil {
			answer = &Answer{Error: s.Error}
			if s.Output != "" {
				answer.Output = s.Output
			}
			answers[s.answer()] = answer
			suspect.Answers = append(suspect.Answers, answer)
		}
		answer.Takes = append(answer.Takes, s.take)
		if byInput[s.Input] == nil {
			byInput[s.Input] = map[string]bool{}
		}
		byInput[s.Input][s.answer()] = true
		suspect.Distinct = max(suspect.Distinct, len(byInput[s.Input]))
		times = append(times, s.Ms)
	}
	suspect.Inputs = len(byInput)
	suspect.setTimes(times)
	suspect.sortAnswers()
	return suspect
}
