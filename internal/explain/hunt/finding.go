package hunt

import (
	"fmt"
	"slices"

	"github.com/retake/retake/internal/explain/hunt/changepoint"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// An Ending says why a bisection stopped.
type Ending string

// The endings. With any but Found, no call is named.
const (
	Found       Ending = "found"
	NoCulprit   Ending = "no-culprit" // forks fail about as often wherever they start
	OutOfBudget Ending = "out-of-budget"
	OutOfForks  Ending = "out-of-forks" // many forks have shown no one jump
	Blocked     Ending = "blocked"      // too many forks were inconclusive
	Unfinished  Ending = "unfinished"
)

// A Finding is what a bisection has shown, and its --json document.
type Finding struct {
	Take    string  `json:"take"`
	Ending  Ending  `json:"ending"`
	Culprit Culprit `json:"culprit"`
	// Likeliest is the best guess, even if that is too weak to name.
	Likeliest Guess `json:"likeliest"`
	// Calls counts the take's model calls, and LiveCalls those that the forks made.
	Calls     int `json:"calls"`
	Forks     int `json:"forks"`
	LiveCalls int `json:"liveCalls"`
	MaxCalls  int `json:"maxCalls"`
	// Evidence says how the forks at each call ended.
	Evidence []changepoint.Count `json:"evidence"`
	// Passing holds, by a call's number, the reply that it got in a passing fork that began there.
	Passing map[string]string `json:"passingReplies"`
	// Obstacle says why the latest inconclusive fork was so.
	Obstacle string `json:"obstacle,omitempty"`
	// Key tells whether a later bisection is of the same take, by the same command.
	Key string `json:"key"`
}

// A Culprit is the call after whose reply failure became likely.
type Culprit struct {
	// Call is nil if none is named, and Step also if the call is in no step.
	Call  *int    `json:"call"`
	Step  *string `json:"step"`
	Scope string  `json:"scope,omitempty"`
	// Reply is the one at fault, and PassingReply another to the same request.
	Reply        string `json:"reply,omitempty"`
	PassingReply string `json:"passingReply,omitempty"`
}

// Is reports whether the culprit is the call with that number.
func (c Culprit) Is(call int) bool { return c.Call != nil && *c.Call == call }

// A Guess is a call, and the probability that it is at fault.
type Guess struct {
	Call   int     `json:"call"`
	Chance float64 `json:"chance"`
}

// isSound reports whether a finding that was read from a file fits a take with that many calls.
func (f *Finding) isSound(calls int) bool {
	const most = 1000
	return f.Passing != nil && !slices.ContainsFunc(f.Evidence, func(c changepoint.Count) bool {
		return c.At < 1 || c.At > calls+1 || max(c.Passed, c.Failed, c.Inconclusive) > most
	})
}

// Headline gives the answer.
func (f *Finding) Headline() string {
	if c := f.Culprit; c.Call != nil {
		step := ""
		if c.Step != nil {
			step = "step " + *c.Step
		}
		return sheet.Dotted(fmt.Sprintf("culprit: call %d of %d", *c.Call, f.Calls), step, c.Scope)
	}
	return "not sure: " + map[Ending]string{
		NoCulprit:   "no reply stands out, since forks fail about as often wherever they start",
		OutOfBudget: "the budget of " + plain.Count(f.MaxCalls, "live call") + " ran out",
		OutOfForks:  "failure does not become likely at any one reply",
		Blocked:     "too many forks were inconclusive",
		Unfinished:  "the search was cut short",
	}[f.Ending]
}

// Advice says what to make of a finding with no culprit.
func (f *Finding) Advice() string {
	guess := sheet.When(f.Likeliest.Chance >= 0.5, "The likeliest is call %d, at %.0f%%. ", f.Likeliest.Call, min(99, 100*f.Likeliest.Chance))
	return map[Ending]string{
		NoCulprit:   "Look outside the replies: at the prompt, a service, the clock or the program's own chance.",
		OutOfBudget: guess + "Allow more with --max-calls.",
		OutOfForks:  guess + "Several replies may each add to the risk.",
		Blocked:     "The latest was " + f.Obstacle,
		Unfinished:  guess + sheet.When(numberOf(f.Take) > 0, "The same command carries on from here."),
	}[f.Ending]
}

// Label words which of the take's replies the forks at a call kept.
func (f *Finding) Label(at int) string {
	switch {
	case at == 1:
		return "no reply kept"
	case at > f.Calls:
		return "every reply kept"
	case at == 2:
		return "reply 1 kept"
	}
	return fmt.Sprintf("replies 1 to %d kept", at-1)
}

// IsDecisive reports whether the forks at a call are the last without the culprit's reply,
// or the first with it.
func (f *Finding) IsDecisive(at int) bool { return f.Culprit.Is(at) || f.Culprit.Is(at-1) }

// Tally words how the forks at a call ended.
func Tally(c changepoint.Count) string {
	return sheet.Dotted(sheet.When(c.Judged() > 0, "%d of %d failed", c.Failed, c.Judged()), sheet.When(c.Inconclusive > 0, "%d inconclusive", c.Inconclusive))
}

// Spending words what the search cost.
func (f *Finding) Spending() string {
	return sheet.Dotted(plain.Count(f.Forks, "fork"), plain.Count(f.LiveCalls, "live call"))
}

// Lines returns the finding for a terminal.
func (f *Finding) Lines() []sheet.Line {
	const longestReply = 2000
	var s sheet.Sheet
	s.Add(plain.Strong, 0, f.Headline())
	s.Quote(plain.Bad, 2, "its reply in "+f.Take, plain.Cut(f.Culprit.Reply, longestReply))
	s.Quote(plain.Good, 2, "its reply in a fork that passed", plain.Cut(f.Culprit.PassingReply, longestReply))
	s.Gap()
	for _, c := range f.Evidence {
		tone := plain.Normal
		if f.IsDecisive(c.At) {
			tone = plain.Strong
		}
		s.Add(tone, 2, fmt.Sprintf("%-22s %s", f.Label(c.At), Tally(c)))
	}
	s.Add(plain.Faint, 2, f.Spending())
	if advice := f.Advice(); advice != "" {
		s.Gap()
		s.Add(plain.Normal, 0, advice)
	}
	return s.Lines
}
