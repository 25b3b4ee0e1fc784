// Package changepoint finds the call of a failed run after which failure became likely.
//
// A fork at call k keeps the run's replies before k, and gets new ones from k on. If reply c
// is at fault, forks at c or earlier fail at one rate, and later ones at a higher rate. If
// no reply is, all fail at the same rate. The rates are unknown, so a [Search] weighs every
// culprit with every pair of rates by Bayes' rule, and asks for the fork that should tell it
// the most for its price.
package changepoint

import (
	"math"
	"slices"
)

const (
	// A culprit is named once it is this probable, and the forks just before and just after
	// it are, on their own, this many times likelier with a jump between them than with none.
	// The second test keeps a slow rise, which the model has no place for, from passing for a jump.
	sureOfCulprit, confirmation = 0.999, 200
	// sureOfNone is how probable it must be that no call is at fault.
	sureOfNone = 0.99
	// mostForks ends a search whose forks cost nothing.
	mostForks = 300
)

// An Outcome is how a fork ended.
type Outcome string

// The outcomes.
const (
	Passed       Outcome = "passed"
	Failed       Outcome = "failed"
	Inconclusive Outcome = "inconclusive"
)

// A Count says how the forks at one call ended.
type Count struct {
	// At is the first call that was live. One past the last call, all were replayed.
	At           int `json:"at"`
	Passed       int `json:"passed"`
	Failed       int `json:"failed"`
	Inconclusive int `json:"inconclusive"`
}

// Judged counts the forks that passed or failed.
func (c Count) Judged() int { return c.Passed + c.Failed }

// A Search holds the evidence about one run.
type Search struct {
	counts []Count    // by At-1
	byCall []*suspect // by call-1
	none   *suspect
	forks  int
}

// New starts a search among a run's calls, of which there must be at least one.
func New(calls int) *Search {
	const chanceOfNone = 0.25
	s := &Search{none: &suspect{models: steady(chanceOfNone)}}
	for call := 1; call <= calls; call++ {
		s.byCall = append(s.byCall, &suspect{call: call, models: jumps((1-chanceOfNone)/float64(calls), call < calls)})
	}
	for at := range calls + 1 {
		s.counts = append(s.counts, Count{At: at + 1})
	}
	s.weigh(func(*suspect, rates) float64 { return 1 })
	return s
}

func (s *Search) suspects() []*suspect { return append(slices.Clip(s.byCall), s.none) }

// Add notes how a fork ended.
func (s *Search) Add(at int, outcome Outcome) {
	s.forks++
	count := &s.counts[at-1]
	switch outcome {
	case Passed:
		count.Passed++
		s.weigh(func(of *suspect, r rates) float64 { return 1 - s.rateAt(at, of, r) })
	case Failed:
		count.Failed++
		s.weigh(func(of *suspect, r rates) float64 { return s.rateAt(at, of, r) })
	case Inconclusive:
		count.Inconclusive++
	}
}

// rateAt returns how often a fork fails, if a suspect is at fault with those rates.
func (s *Search) rateAt(at int, of *suspect, r rates) float64 {
	switch {
	case at == len(s.counts):
		return r.replayed
	case at <= of.call:
		return r.before
	}
	return r.after
}

// weigh applies Bayes' rule.
func (s *Search) weigh(likelihood func(*suspect, rates) float64) {
	total := 0.0
	for _, of := range s.suspects() {
		for i := range of.models {
			of.models[i].chance *= likelihood(of, of.models[i].rates)
			total += of.models[i].chance
		}
	}
	for _, of := range s.suspects() {
		of.normalise(total)
	}
}

// Counts returns the evidence, for the calls that have any.
func (s *Search) Counts() []Count {
	return slices.DeleteFunc(slices.Clone(s.counts), func(c Count) bool { return c.Judged()+c.Inconclusive == 0 })
}

// Likeliest returns the call that is most likely at fault, and the probability that it is.
func (s *Search) Likeliest() (call int, chance float64) {
	best := s.byCall[0]
	for _, of := range s.byCall {
		if of.chance > best.chance {
			best = of
		}
	}
	return best.call, best.chance
}

// Culprit returns the call at fault, or 0 if the evidence does not show one.
func (s *Search) Culprit() int {
	call, chance := s.Likeliest()
	if chance < sureOfCulprit || jumpOdds(s.counts[call-1], s.counts[call]) < confirmation {
		return 0
	}
	return call
}

// HasNoCulprit reports whether the evidence shows that the replies make no difference.
func (s *Search) HasNoCulprit() bool { return s.none.chance >= sureOfNone }

// IsBlocked reports whether so many forks were inconclusive that more would be wasted.
func (s *Search) IsBlocked() bool {
	// Eight are allowed, and three more for each conclusive fork at a call that has had one.
	allowance := 8
	for _, c := range s.counts {
		if c.Inconclusive > 0 {
			allowance += 3*c.Judged() - c.Inconclusive
		}
	}
	return allowance <= 0
}

// IsSkewed reports whether enough forks were inconclusive to hide a culprit. The ones that
// would have passed may be just those that were stopped.
func (s *Search) IsSkewed() bool {
	return slices.ContainsFunc(s.counts, func(c Count) bool { return 3*c.Inconclusive > c.Judged() })
}

// Cost returns how many live calls a fork makes, if it is as long as the run.
func (s *Search) Cost(at int) int { return len(s.counts) - at }

// Next returns the call at which to fork next, or 0 if the search is over.
func (s *Search) Next() int {
	switch call, chance := s.Likeliest(); {
	case s.Culprit() > 0, s.HasNoCulprit(), s.IsBlocked(), s.forks >= mostForks:
		return 0
	case s.forks == 0: // it is free, and shows whether the run replays at all
		return len(s.counts)
	case chance >= sureOfCulprit && s.counts[call-1].Judged() < s.counts[call].Judged():
		return call
	case chance >= sureOfCulprit:
		return call + 1
	}
	best, most := 0, math.Inf(-1)
	for _, c := range s.counts {
		// Even a fork with no live call takes time.
		price := float64(s.Cost(c.At)) + 1 + float64(len(s.byCall))/4
		conclusive := float64(c.Judged()+1) / float64(c.Judged()+1+2*c.Inconclusive)
		if worth := s.information(c.At) * conclusive / price; worth > most {
			best, most = c.At, worth
		}
	}
	return best
}

// information returns the mutual information between a fork's outcome and the culprit.
func (s *Search) information(at int) float64 {
	rate, noise := 0.0, 0.0
	for _, of := range s.suspects() {
		own := s.rateAt(at, of, of.mean)
		rate += of.chance * own
		noise += of.chance * entropy(own)
	}
	return entropy(rate) - noise
}

func entropy(p float64) float64 {
	if p <= 0 || p >= 1 {
		return 0
	}
	return -p*math.Log(p) - (1-p)*math.Log(1-p)
}

// Budget returns a number of live calls that is nearly always enough for a run of that many.
// Most searches take a sixth of it.
func Budget(calls int) int { return 80 * max(calls, 10) }
