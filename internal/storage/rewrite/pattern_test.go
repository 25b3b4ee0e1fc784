package rewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const event = `{"id":"c-1","n":12,"choices":[{"delta":{"content":" the"},"list":[1,"a"]}],"name":"KEY","value":"v","end":null}`

// readsAlike demands that text has the same literals after first as it has alone, and reports
// whether it was spared parsing.
func readsAlike(t *testing.T, first, text string) (fits bool) {
	t.Helper()
	collect := func(into *[]string) func(*Literal) {
		return func(l *Literal) {
			*into = append(*into, fmt.Sprintf("%q %q %q %q %d %d %v", l.Text, l.Path, l.Label, l.Previous, l.start, l.end, l.isString))
		}
	}
	var p pattern
	var got, want []string
	p.read([]byte(first), func(*Literal) {})
	fits = p.fit([]byte(text))
	if p.read([]byte(text), collect(&got)) != literals([]byte(text), collect(&want)) || !slices.Equal(got, want) {
		t.Fatalf("after %s\n%s reads as\n%q, want\n%q", first, text, got, want)
	}
	return fits
}

func TestAPatternReadsAsTheParserDoes(t *testing.T) {
	if next := strings.NewReplacer(" the", `\"end\"`, "12", "123").Replace(event); !readsAlike(t, event, next) {
		t.Errorf("%s does not fit %s", next, event)
	}
	bits := strings.Split("|\"|\\|\\n|\\u00e9|\n|{|}|[|]|,|:| |1|0|-|e|.5|null|a|\xff", "|")
	random := rand.New(rand.NewPCG(1, 2))
	edited := func(text string) string {
		for range random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + bits[random.IntN(len(bits))] + text[min(at+random.IntN(3), len(text)):]
		}
		return text
	}
	for range 5000 {
		first := edited(event)
		readsAlike(t, first, edited(first))
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(event, event)
	f.Fuzz(func(t *testing.T, first, text string) { readsAlike(t, first, text) })
}
