// Package flaky ranks the steps of a workflow or a program by how they behaved over many takes.
package flaky

import (
	"cmp"
	"slices"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/ledger"
)

// A Ranking says which steps are unsteady, over many takes.
type Ranking struct {
	Takes int `json:"takes"`
	// Failed lists the takes that did not complete. Takes count from 1.
	Failed []int `json:"failed"`
	// Inconclusive lists those that were stopped before a new effect. They are not in Failed.
	Inconclusive []int `json:"inconclusive,omitempty"`
	// Steps holds the most suspect first, and the blameless last.
	Steps []*Suspect `json:"steps"`
	// OfProgram says that the takes are a command's, and not a workflow's.
	OfProgram bool `json:"ofProgram,omitzero"`
}

// A Suspect is how one step behaved.
type Suspect struct {
	ID   string `json:"id"`
	Verb string `json:"verb,omitempty"`
	// Scope is the test that it belongs to, and Call the number of its first model call in
	// the first take that failed. Only a program's have them.
	Scope string `json:"scope,omitempty"`
	Call  int    `json:"call,omitzero"`
	// Sign says what sets its answers in the failing takes apart, if anything does.
	Sign string `json:"sign,omitempty"`
	// Runs counts the takes in which it ran and was not replayed.
	Runs int `json:"runs"`
	// Failures lists the takes in which an attempt failed of its own accord.
	// SchemaBreaks counts the attempts whose answer did not fit the schema.
	Failures     []int `json:"failures"`
	SchemaBreaks int   `json:"schemaBreaks"`
	// Derailed lists the takes in which a later step failed on its answer.
	Derailed []int `json:"derailed"`
	// Distinct counts its different answers to the input that it most often had.
	Distinct int `json:"distinct"`
	// Inputs counts the different inputs that earlier steps gave it.
	Inputs    int   `json:"inputs"`
	MedianMs  int64 `json:"medianMs"`
	SlowestMs int64 `json:"slowestMs"`
	// Answers holds those answers, and any others at fault. The commonest is first.
	Answers []*Answer `json:"answers"`
}

// An Answer is one way that an attempt ended, and the takes in which it did.
type Answer struct {
	Output any           `json:"output,omitzero"`
	Error  *ledger.Error `json:"error,omitempty"`
	Takes  []int         `json:"takes"`
}

// Blamed reports whether the step varied or failed for no reason that came before it.
func (s *Suspect) Blamed() bool { return len(s.Failures)+len(s.Derailed) > 0 || s.Distinct > 1 }

// A sample is what a step did in one take.
type sample struct {
	*conversation.Step
	take          int
	input, answer diff.Digest
	attempts      []diff.Digest
}

func (s sample) failed() bool {
	return slices.ContainsFunc(s.Attempts, func(a *conversation.Attempt) bool { return a.Error != nil })
}

// samplesOf returns the steps that ran in a take. One with no recorded input is
// taken to have had all the answers before it.
func samplesOf(take int, r *conversation.Recording) (samples []sample) {
	filter, gatherers := diff.NewFilter(), r.Gatherers()
	answers := conversation.NewTrail(r.Graph, diff.Digest.Then)
	for _, step := range r.Steps {
		if gatherers[step.ID] || len(step.Attempts) == 0 || step.Status == ledger.Cancelled || isNotRepeated(step.Last().Error) {
			continue
		}
		s := sample{Step: step, take: take, input: filter.Input(step)}
		if step.Last().Input == nil {
			s.input = answers.Before(step.ID)
		}
		for _, a := range step.Attempts {
			s.attempts = append(s.attempts, filter.Outcome(step, a))
		}
		s.answer = s.attempts[len(s.attempts)-1]
		answers.Mark(step.ID, s.answer)
		samples = append(samples, s)
	}
	return samples
}

func isNotRepeated(e *ledger.Error) bool { return e != nil && e.Code == ledger.NotRepeated }

type ranker struct {
	takes    []*conversation.Recording
	byTake   [][]sample
	byStep   map[string][]sample
	suspects map[string]*Suspect
}

// Rank orders the steps of several takes by failures, schema breaks, distinct
// answers and latency. A step is judged only against takes that gave it the same
// input, so it is not blamed for what an earlier step's answer did to it.
func Rank(takes []*conversation.Recording) *Ranking {
	ranking := &Ranking{Takes: len(takes)}
	r := &ranker{takes: takes, byStep: map[string][]sample{}, suspects: map[string]*Suspect{}}
	for i, take := range takes {
		if isNotRepeated(take.Error) {
			ranking.Inconclusive = append(ranking.Inconclusive, i+1)
		} else if take.Status != ledger.Completed {
			ranking.Failed = append(ranking.Failed, i+1)
		}
		r.byTake = append(r.byTake, samplesOf(i+1, take))
		for _, s := range r.byTake[i] {
			r.byStep[s.ID] = append(r.byStep[s.ID], s)
			if r.suspects[s.ID] == nil {
				r.suspects[s.ID] = &Suspect{ID: s.ID, Verb: s.Verb}
				ranking.Steps = append(ranking.Steps, r.suspects[s.ID])
			}
		}
	}
	// The last step goes first, since its failures may count against an earlier one.
	for _, suspect := range slices.Backward(ranking.Steps) {
		r.judge(suspect)
	}
	slices.SortStableFunc(ranking.Steps, bySeverity)
	return ranking
}

func bySeverity(a, b *Suspect) int {
	return cmp.Or(
		cmp.Compare(len(b.Failures)+len(b.Derailed), len(a.Failures)+len(a.Derailed)), cmp.Compare(b.SchemaBreaks, a.SchemaBreaks),
		cmp.Compare(max(b.Distinct, 1), max(a.Distinct, 1)), cmp.Compare(b.SlowestMs, a.SlowestMs),
	)
}

func (s *Suspect) setTimes(ms []int64) {
	slices.Sort(ms)
	s.MedianMs, s.SlowestMs = ms[len(ms)/2], ms[len(ms)-1]
}

func (s *Suspect) sortAnswers() {
	slices.SortStableFunc(s.Answers, func(a, b *Answer) int { return cmp.Compare(len(b.Takes), len(a.Takes)) })
}

// judge fills in a suspect from its samples. Its answers count only where it had its usual
// input, which is the commonest, or where they are at fault.
func (r *ranker) judge(suspect *Suspect) {
	all := r.byStep[suspect.ID]
	ran := slices.DeleteFunc(slices.Clone(all), func(s sample) bool { return s.Note == string(ledger.Fixture) })
	suspect.Runs = len(ran)
	if len(ran) == 0 {
		return
	}
	inputs, usual := map[diff.Digest]int{}, ran[0].input
	var times []int64
	for _, s := range ran {
		inputs[s.input]++
		if inputs[s.input] > inputs[usual] {
			usual = s.input
		}
		times = append(times, s.Ms())
	}
	suspect.Inputs = len(inputs)
	suspect.setTimes(times)

	answers, toUsual := map[diff.Digest]*Answer{}, map[diff.Digest]bool{}
	for _, s := range ran {
		if s.failed() {
			// With no steady input to go by, a model's bad answer is its own.
			if cause := r.cause(s, all); cause != nil && (inputs[usual] > 1 || !s.IsModel()) {
				cause.Derailed = include(cause.Derailed, s.take)
				continue
			}
			suspect.Failures = append(suspect.Failures, s.take)
		} else if s.input != usual && !slices.Contains(suspect.Derailed, s.take) {
			continue
		}
		for i, a := range s.Attempts {
			answer := answers[s.attempts[i]]
			if answer == nil {
				answer = &Answer{Output: a.Output, Error: a.Error}
				answers[s.attempts[i]] = answer
				suspect.Answers = append(suspect.Answers, answer)
			}
			answer.Takes = include(answer.Takes, s.take)
			if s.input == usual {
				toUsual[s.attempts[i]] = true
			}
			if a.Error != nil && a.Error.Code == ledger.SchemaMismatch {
				suspect.SchemaBreaks++
			}
		}
	}
	suspect.Distinct = len(toUsual)
	suspect.sortAnswers()
}

// include adds a number to a sorted set.
func include(set []int, n int) []int {
	if i, found := slices.BinarySearch(set, n); !found {
		return slices.Insert(set, i, n)
	}
	return set
}

// cause returns the earlier step whose answer a failure came of, or nil if the
// failure is the step's own. That is the nearest one to have had an input like
// those of the takes where the step succeeded, and an answer unlike theirs.
func (r *ranker) cause(failure sample, all []sample) *Suspect {
	succeeded := map[int]bool{}
	for _, s := range all {
		if s.Last().Error == nil && s.input == failure.input {
			return nil
		}
		succeeded[s.take] = s.Last().Error == nil
	}
	if failure.Last().Transient() {
		return nil
	}
	steps := r.byTake[failure.take-1]
	odd := conversation.NewTrail(r.takes[failure.take-1].Graph, func(a, b int) int { return max(a, b) })
	for i, s := range steps {
		if s.ID == failure.ID {
			break
		}
		usualInput, usualAnswer := false, false
		for _, other := range r.byStep[s.ID] {
			usualInput = usualInput || succeeded[other.take] && other.input == s.input
			usualAnswer = usualAnswer || succeeded[other.take] && other.answer == s.answer
		}
		if usualInput && !usualAnswer {
			odd.Mark(s.ID, i+1)
		}
	}
	if nearest := odd.Before(failure.ID); nearest > 0 {
		return r.suspects[steps[nearest-1].ID]
	}
	return nil
}
