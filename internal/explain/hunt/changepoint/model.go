package changepoint

import "math"

// rates say how often forks fail: those that replace the culprit's reply, those that keep
// it, and those that keep every reply.
type rates struct{ before, after, replayed float64 }

// A model is one set of rates, and its probability.
type model struct {
	rates
	chance float64
}

// A suspect is the hypothesis that one call is at fault or, with call 0, that none is.
type suspect struct {
	call   int
	models []model
	// chance and mean sum up the models.
	chance float64
	mean   rates
}

func (s *suspect) normalise(total float64) {
	s.chance, s.mean = 0, rates{}
	for i := range s.models {
		s.models[i].chance /= total
		s.chance += s.models[i].chance
	}
	for _, m := range s.models {
		share := m.chance / max(s.chance, math.SmallestNonzeroFloat64)
		s.mean = rates{s.mean.before + share*m.before, s.mean.after + share*m.after, s.mean.replayed + share*m.replayed}
	}
}

// always is the highest rate. It is short of 1 so that one odd fork rules nothing out.
const always = 0.98

// percents returns the rates that a search considers.
func percents() []float64 { return []float64{2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100 * always} }

// steady returns the models in which the replies make no difference. They share chance.
func steady(chance float64) (models []model) {
	for _, percent := range percents() {
		rate := percent / 100
		models = append(models, model{rates{rate, rate, rate}, 1})
	}
	return scaled(models, chance)
}

// jumps returns the models in which one reply makes failure likelier. They share chance, and
// large jumps get more of it, since a flaky run mostly passes. If later replies follow, they
// may settle what the culprit only made likely, so that a whole replay always fails.
func jumps(chance float64, hasLater bool) (models []model) {
	const leastJump = 28
	for _, before := range percents() {
		for _, after := range percents() {
			if after-before < leastJump {
				continue
			}
			r, weight := rates{before / 100, after / 100, after / 100}, (after-before)*(after-before)
			models = append(models, model{r, weight})
			if hasLater {
				models = append(models, model{rates{r.before, r.after, always}, weight})
			}
		}
	}
	return scaled(models, chance)
}

func scaled(models []model, chance float64) []model {
	total := 0.0
	for _, m := range models {
		total += m.chance
	}
	for i := range models {
		models[i].chance *= chance / total
	}
	return models
}

// jumpOdds returns the Bayes factor for a jump between two neighbouring counts.
func jumpOdds(before, after Count) float64 {
	likelihood := func(c Count, rate float64) float64 {
		return math.Pow(rate, float64(c.Failed)) * math.Pow(1-rate, float64(c.Passed))
	}
	evidence := func(models []model) (sum float64) {
		for _, m := range models {
			sum += m.chance * likelihood(before, m.before) * likelihood(after, m.after)
		}
		return sum
	}
	return evidence(jumps(1, false)) / evidence(steady(1))
}
