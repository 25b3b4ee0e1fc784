package flaky_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/flaky"
)

// chatter returns the takes of a program whose five calls are each worded anew. The first few
// takes fail, and say gives what call 3 adds in each.
func chatter(random *rand.Rand, takes, failing int, say func(failed bool) string) (runs []flaky.Run) {
	words := strings.Fields("so well the order looks fine we should check it twice and then maybe ask for more about that one")
	for take := range takes {
		run := flaky.Run{Failed: take < failing}
		for call := 1; call <= 5; call++ {
			random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
			o := flaky.Observation{Key: fmt.Sprint(call), ID: fmt.Sprint("call ", call), Call: call, Output: fmt.Sprint(words[:5], random.Int())}
			if call == 3 {
				o.Output += say(run.Failed)
			}
			run.Seen = append(run.Seen, o)
		}
		runs = append(runs, run)
	}
	return runs
}

func TestRankRunsAmongNewWordings(t *testing.T) {
	const cases = 100
	for _, tt := range []struct {
		name           string
		takes, failing int
		bad, good      string
		least          int
	}{
		{"a word in the failing takes", 20, 4, " deny", "", 95},
		{"the same in two of ten", 10, 2, " deny", "", 70},
		{"a word that one failing take lacks", 10, 1, "", " refund", 95},
	} {
		random, first := rand.New(rand.NewPCG(1, 2)), 0
		for range cases {
			runs := chatter(random, tt.takes, tt.failing, func(failed bool) string { return map[bool]string{true: tt.bad, false: tt.good}[failed] })
			if flaky.RankRuns(runs).Steps[0].ID == "call 3" {
				first++
			}
		}
		t.Log(tt.name, first)
		if first < tt.least {
			t.Errorf("%s: its call was first in %d of %d cases, want %d", tt.name, first, cases, tt.least)
		}
	}
}

func TestRankRunsSparesATestThatPassed(t *testing.T) {
	var runs []flaky.Run
	for take, greeting := range []string{"hi", "hi", "hi", "hi", "yo", "yo"} {
		failed := greeting == "yo"
		runs = append(runs, flaky.Run{Failed: failed, Seen: []flaky.Observation{
			{Key: "greet", ID: "greet", Call: 1, Output: greeting, IsCleared: failed},
			{Key: "decide", ID: "decide", Call: 2, Output: fmt.Sprint(take % 2)},
		}})
	}
	steps := flaky.RankRuns(runs).Steps
	if steps[0].ID != "decide" || slices.ContainsFunc(steps, func(s *flaky.Suspect) bool { return s.Sign != "" }) {
		t.Errorf("got %+v and then %+v", steps[0], steps[1])
	}
}
