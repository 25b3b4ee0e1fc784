package changepoint_test

import (
	"math/rand/v2"
	"testing"

	"github.com/retake/retake/internal/explain/hunt/changepoint"
)

// search bisects a run whose forks fail at the given rates, and returns what that cost.
func search(random *rand.Rand, calls int, rateAt func(at int) float64) (s *changepoint.Search, spent int) {
	s = changepoint.New(calls)
	for at := s.Next(); at > 0 && spent+s.Cost(at) <= changepoint.Budget(calls); at = s.Next() {
		outcome := changepoint.Passed
		if random.Float64() < rateAt(at) {
			outcome = changepoint.Failed
		}
		s.Add(at, outcome)
		spent += s.Cost(at)
	}
	return s, spent
}

func TestPlantedReply(t *testing.T) {
	const cases = 200
	for _, tt := range []struct {
		name   string
		before float64
		// isSettled says that the last reply decides, so that a whole replay always fails.
		isSettled bool
	}{{"the program rolls the dice", 0.05, false}, {"the model rolls them", 0.05, true}, {"the bad reply is common", 0.25, true}} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 2))
			right, wrong, spent := 0, 0, 0
			for range cases {
				calls := 5 + random.IntN(36)
				culprit, after := 1+random.IntN(calls), 0.7+0.3*random.Float64()
				s, cost := search(random, calls, func(at int) float64 {
					switch {
					case at <= culprit:
						return tt.before
					case at > calls && tt.isSettled:
						return 1
					}
					return after
				})
				spent += cost
				if named := s.Culprit(); named == culprit {
					right++
				} else if named > 0 {
					wrong++
				}
			}
			t.Logf("%d right, %d wrong, %d not sure; %d live calls a case", right, wrong, cases-right-wrong, spent/cases)
			if right < cases*90/100 || wrong >= cases*3/100 {
				t.Fail()
			}
		})
	}
}

func TestNoPlantedReply(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for _, tt := range []struct {
		rate  float64
		cases int
	}{{0.05, 200}, {0.5, 30}, {1, 30}} {
		for range tt.cases {
			if s, _ := search(random, 5+random.IntN(36), func(int) float64 { return tt.rate }); s.Culprit() > 0 {
				t.Errorf("at a steady rate of %v, call %d was named: %v", tt.rate, s.Culprit(), s.Counts())
			}
		}
	}
}

func TestEveryCallOfAShortRun(t *testing.T) {
	for calls := 1; calls <= 4; calls++ {
		for culprit := 1; culprit <= calls; culprit++ {
			s, _ := search(rand.New(rand.NewPCG(5, 6)), calls, func(at int) float64 { return float64(min(1, max(0, at-culprit))) })
			if s.Culprit() != culprit {
				t.Errorf("call %d of %d: got %d, from %v", culprit, calls, s.Culprit(), s.Counts())
			}
		}
	}
}

func TestInconclusiveForks(t *testing.T) {
	// Forks at calls 1 to blocked make a new write.
	run := func(blocked, culprit int) *changepoint.Search {
		s := changepoint.New(10)
		for at := s.Next(); at > 0; at = s.Next() {
			switch {
			case at <= blocked:
				s.Add(at, changepoint.Inconclusive)
			case at <= culprit:
				s.Add(at, changepoint.Passed)
			default:
				s.Add(at, changepoint.Failed)
			}
		}
		return s
	}
	if s := run(3, 4); s.Culprit() != 4 {
		t.Errorf("a culprit after the write: got %d, from %v", s.Culprit(), s.Counts())
	}
	if s := run(6, 4); s.Culprit() != 0 || !s.IsBlocked() {
		t.Errorf("a culprit before the write: got %d, from %v", s.Culprit(), s.Counts())
	}
}
