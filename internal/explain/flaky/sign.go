package flaky

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// A sign is a trait of a step's answers that is commoner in the takes that failed, as in
// `says "refund" in 3 of 3 failing takes, and 0 of 7 passing`.
type sign struct {
	trait string
	// failed and passed list the takes that had it, out of ofFailed and ofPassed.
	failed, passed     []int
	ofFailed, ofPassed int
	// chance is how often luck alone would tie a trait to failure so closely, by Fisher's exact test.
	chance float64
	// rivals counts the traits, itself included, that luck could have tied as closely.
	rivals int
	// isWeak says that luck could well have made as good a sign in some step.
	isWeak bool
}

func (s sign) String() string {
	return fmt.Sprintf("%s in %d of %s, and %d of %d passing%s", s.trait, len(s.failed), plain.Count(s.ofFailed, "failing take"),
		len(s.passed), s.ofPassed, sheet.When(s.isWeak, ", which may be chance"))
}

// flukes returns how many signs as good as this one luck would give its step, on average.
func (s sign) flukes() float64 { return s.chance * float64(s.rivals) }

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
func bestSign(seen []sighting) (_ sign, ok bool) {
	seen = slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool { return !s.isJudged })
	traits, opposites := make([]map[string]string, len(seen)), map[string]string{}
	for i, s := range seen {
		traits[i] = s.traits()
		maps.Copy(opposites, traits[i])
	}
	// Traits that the same takes share are one sign, named by the first of them.
	signsOf := func(present bool) (signs []sign) {
		known := map[string]bool{}
		for _, trait := range slices.Sorted(maps.Keys(opposites)) {
			s := countSign(seen, func(i int) bool { return (traits[i][trait] != "") == present })
			s.trait = trait
			if !present {
				s.trait = opposites[trait]
			}
			takes, size := fmt.Sprint(s.failed, s.passed), len(s.failed)+len(s.passed)
			if !known[takes] && size > 0 && size < len(seen) && s.ofFailed > 0 && s.ofPassed > 0 {
				known[takes] = true
				signs = append(signs, s)
			}
		}
		return signs
	}
	// Any answer has words that no other has, but few lack a word that all others have. So each
	// kind is weighed against rivals of its own kind.
	having, lacking := signsOf(true), signsOf(false)
	if len(having) == 0 {
		return sign{}, false
	}
	has, lacks := closest(having), closest(lacking)
	if len(has.failed) > 1 && slices.Equal(has.failed, lacks.failed) && slices.Equal(has.passed, lacks.passed) {
		lacks.trait = has.trait // a word that is there says more than one that is not
	}
	if lacks.flukes() < has.flukes() {
		return lacks, true
	}
	return has, true
}

// closest returns the sign that is most closely tied to failure, with its rivals counted. A
// rival is one that would be tied as closely if it had fallen on failing takes alone.
func closest(signs []sign) sign {
	best := slices.MinFunc(signs, func(a, b sign) int { return cmp.Compare(a.chance, b.chance) })
	for _, s := range signs {
		if size := len(s.failed) + len(s.passed); fisher(min(size, s.ofFailed), size, s.ofFailed, s.ofPassed) <= best.chance {
			best.rivals++
		}
	}
	return best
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
