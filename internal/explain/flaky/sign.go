package flaky

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// A sign is a trait of a step's answers that is commoner in the takes that failed.
type sign struct {
	trait string
	// failed and passed list the takes that had it, out of ofFailed and ofPassed.
	failed, passed     []int
	ofFailed, ofPassed int
	// chance is how often luck alone would tie a trait to failure so closely, by Fisher's exact test.
	chance float64
	// rivals counts the traits, itself included, that luck could have tied as closely.
	rivals int
}

func (s sign) String() string {
	return fmt.Sprintf("%s in %d of %s, and %d of %d passing", s.trait, len(s.failed), plain.Count(s.ofFailed, "failing take"), len(s.passed), s.ofPassed)
}

// isTelling reports whether a sign is worth a look, given how many steps were searched for
// one. It is a lead and no proof, so the bar is low.
func (s sign) isTelling(steps int) bool { return s.chance*float64(s.rivals*steps) <= 0.35 }

var word = regexp.MustCompile(`[\p{L}\p{N}_]+(?:[.'-][\p{L}\p{N}_]+)*`)

// traits returns what can be said of an answer, each with the words for its opposite.
func (o Observation) traits() map[string]string {
	traits := map[string]string{}
	for _, text := range append(slices.Clip(o.Replies), o.Output) {
		for _, w := range word.FindAllString(text, -1) {
			traits[fmt.Sprintf("says %q", w)] = fmt.Sprintf("lacks %q", w)
		}
		if text = strings.TrimSpace(text); jsonval.IsDocument([]byte(text)) && jsonval.Valid([]byte(text)) {
			traits["is JSON"] = "is not JSON"
		}
	}
	if o.Error != nil {
		traits["ends in an error"] = "ends in no error"
	}
	return traits
}

// bestSign returns the trait that is most closely tied to failure. It reports false if
// the takes all ended alike, or no trait varies.
func bestSign(seen []sighting) (best sign, ok bool) {
	seen = slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool { return !s.isJudged })
	traits, opposites := make([]map[string]string, len(seen)), map[string]string{}
	for i, s := range seen {
		traits[i] = s.traits()
		maps.Copy(opposites, traits[i])
	}
	// Traits that the same takes share are one sign, named by the first of them. A word that
	// is there says more than one that is not, so those come first.
	var signs []sign
	known := map[string]bool{}
	for _, present := range []bool{true, false} {
		for _, trait := range slices.Sorted(maps.Keys(opposites)) {
			s := countSign(seen, func(i int) bool { return traits[i][trait] != "" == present })
			s.trait = trait
			if !present {
				s.trait = opposites[trait]
			}
			takes, size := fmt.Sprint(s.failed, s.passed), len(s.failed)+len(s.passed)
			if !known[takes] && size > 0 && size < len(seen) && s.ofFailed > 0 && s.ofPassed > 0 {
				known[takes], signs = true, append(signs, s)
			}
		}
	}
	if len(signs) == 0 {
		return sign{}, false
	}
	best = signs[0]
	for _, s := range signs {
		if s.chance < best.chance {
			best = s
		}
	}
	for _, s := range signs {
		if size := len(s.failed) + len(s.passed); fisher(min(size, s.ofFailed), size, s.ofFailed, s.ofPassed) <= best.chance {
			best.rivals++
		}
	}
	return best, true
}

func countSign(seen []sighting, has func(index int) bool) (s sign) {
	for i, one := range seen {
		takes, total := &s.passed, &s.ofPassed
		if one.takeFailed {
			takes, total = &s.failed, &s.ofFailed
		}
		*total++
		if has(i) {
			*takes = append(*takes, one.take)
		}
	}
	s.chance = fisher(len(s.failed), len(s.failed)+len(s.passed), s.ofFailed, s.ofPassed)
	return s
}

// fisher returns the chance that, of size takes drawn at random, least or more have failed.
func fisher(least, size, failed, passed int) (chance float64) {
	for n := least; n <= min(size, failed); n++ {
		chance += math.Exp(logChoose(failed, n) + logChoose(passed, size-n) - logChoose(failed+passed, size))
	}
	return chance
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1)) // it is positive for any count
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
