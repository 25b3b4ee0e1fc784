package fake

import (
	"cmp"
	"fmt"
	"iter"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// texts proposes strings: from the format, then "mock", then from the patterns.
func texts(all demands) iter.Seq[any] {
	least, most := all.bounds(func(d *jsonschema.Schema) (*int, *int) { return d.MinLength, d.MaxLength })
	return func(yield func(any) bool) {
		if least > min(most, longest) {
			return
		}
		random := rand.New(rand.NewPCG(1, 1))
		var patterns []*pattern
		format := ""
		for _, d := range all {
			if d.Format != nil {
				format = d.Format.Name
			}
			if d.Pattern != nil {
				patterns = append(patterns, parsePattern(d.Pattern.String()))
			}
		}
		for n := 0; ; n++ {
			text, hasFormat := formatted(format, n, least)
			if !hasFormat {
				text = mock(n, least, most)
			}
			if (hasFormat || n == 0 || patterns == nil) && !yield(text) {
				return
			}
			// One pattern may say how the text starts, and another how it ends.
			var samples []string
			for _, p := range patterns {
				sample := p.sample(random, n, least, most)
				samples = append(samples, sample)
				if !yield(sample) {
					return
				}
			}
			if len(patterns) > 1 && !yield(strings.Join(samples, "")) {
				return
			}
		}
	}
}

// mock returns "mock", "mock2" and so on, padded or cut to fit.
func mock(n, least, most int) string {
	suffix := ""
	if n > 0 {
		suffix = strconv.FormatInt(int64(n+1), 36)
	}
	stem := "mock" + strings.Repeat("x", max(0, least-len("mock")-len(suffix)))
	return stem[:min(len(stem), max(0, most-len(suffix)))] + suffix
}

// formatted returns the nth value of a format. Those that can grow have at least
// least characters.
func formatted(format string, n, least int) (string, bool) {
	at := time.Date(2025, 1, 1+n, 0, 0, n, 0, time.UTC)
	around := func(before, after string) string { return before + mock(n, least-len(before+after), longest) + after }
	text, known := map[string]string{
		"date-time": at.Format(time.RFC3339), "date": at.Format(time.DateOnly), "time": at.Format("15:04:05Z07:00"),
		"duration": fmt.Sprintf("P%dD", n+1), "period": at.Format(time.RFC3339) + "/P1D",
		"email": around("", "@example.com"), "hostname": around("", ".example.com"),
		"uri": around("https://example.com/", ""), "iri": around("https://example.com/", ""),
		"ipv4": fmt.Sprintf("192.0.%d.%d", 2+n/254, 1+n%254), "ipv6": fmt.Sprintf("2001:db8::%x", n+1),
		"uuid":         fmt.Sprintf("00000000-0000-4000-8000-%012x", n),
		"json-pointer": around("/", ""), "relative-json-pointer": around("0/", ""), "semver": fmt.Sprintf("1.0.%d", n),
	}[format]
	return text, known
}

// numbers proposes the values nearest to 0 within the bounds: whole ones or
// multiples first, then ever finer fractions.
func numbers(all demands, whole bool) iter.Seq[any] {
	var least, most, step *big.Rat
	for _, d := range all {
		for _, bound := range []*big.Rat{d.Minimum, d.ExclusiveMinimum} {
			if bound != nil && (least == nil || bound.Cmp(least) > 0) {
				least = bound
			}
		}
		for _, bound := range []*big.Rat{d.Maximum, d.ExclusiveMaximum} {
			if bound != nil && (most == nil || bound.Cmp(most) < 0) {
				most = bound
			}
		}
		step = commonMultiple(step, d.MultipleOf)
	}
	refinable := step == nil && !whole
	if whole || step == nil {
		step = commonMultiple(step, big.NewRat(1, 1))
	}
	within := func(x *big.Rat) bool { return (least == nil || x.Cmp(least) >= 0) && (most == nil || x.Cmp(most) <= 0) }
	centre := new(big.Rat)
	if least != nil && least.Sign() > 0 {
		centre = least
	} else if most != nil && most.Sign() < 0 {
		centre = most
	}
	return func(yield func(any) bool) {
		const finest = 12
		step := new(big.Rat).Set(step)
		for range finest {
			ratio := new(big.Rat).Quo(centre, step)
			nearest := new(big.Int).Quo(ratio.Num(), ratio.Denom())
			// The offsets go 0, 1, -1, 2, -2 and so on, until both sides are out of bounds.
			for n, outside := int64(0), 0; outside < 3; n++ {
				k := new(big.Int).Add(nearest, big.NewInt((n+1)/2*(n%2*2-1)))
				x := new(big.Rat).Mul(new(big.Rat).SetInt(k), step)
				outside++
				if within(x) {
					digits, _ := x.FloatPrec() // exact, since all came from decimals
					outside = 0
					if !yield(jsonval.ParseNumber(x.FloatString(digits))) {
						return
					}
				}
			}
			step.Quo(step, big.NewRat(10, 1))
			if !refinable {
				return
			}
		}
	}
}

// commonMultiple returns the least common multiple of two positive numbers. Nil
// stands for no demand.
func commonMultiple(a, b *big.Rat) *big.Rat {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	ratio := new(big.Rat).Quo(a, b)
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(ratio.Denom()))
}
