package session

import (
	"maps"
	"slices"

	"github.com/retake/retake/internal/leaf/lists"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
)

// A Tally counts a run's requests.
type Tally struct {
	// Requests counts all but those that stay out of the recordings.
	Requests                                          int
	Hits, Misses, Passed, Blocked, Stubbed, Telemetry int
	// Calls counts the calls of a program's steps and tools.
	Calls int
	// InSessions counts the misses at which a client departed from a two-way session.
	InSessions int
	// Withheld counts requests that were not sent, for want of a real credential.
	Withheld int
	// Refused describes each request or tool call that a repeated run did not make.
	Refused []string
	// Tokens adds up the usage in the replayed replies.
	Tokens provider.Usage
	// Learnt holds the rules that would mend some of the misses, if the player learns.
	Learnt []match.Limited
	// Repeated counts the misses that have the cause of an earlier one.
	Repeated int
	// Unrecorded describes each connection that skipped the proxy and could not be recorded.
	Unrecorded []string
	// Local lists the local addresses that were reached unrecorded, other than the run's own.
	Local []string
	// Guarded says that the program ran under the guard.
	Guarded bool
	// FirstMiss is nil if there was none.
	FirstMiss *player.Miss
}

// Tally returns the counts so far.
func (s *Session) Tally() Tally { return s.count(func(*Tally) {}) }

// count changes the tally under the session's lock, and returns the result.
func (s *Session) count(change func(*Tally)) Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.tally)
	return s.tally
}

// A Verdict says how a program's run went. Of several that apply, the first counts.
type Verdict int

// The verdicts.
const (
	Learnt          Verdict = iota // there were misses, and rules were found that mend some
	Missed                         // a request had no recording
	Interrupted                    // retake was asked to stop
	NoRequests                     // a replayed program made none
	FaultNotReached                // the program ended before a request that was to fail
	Failed                         // the program's exit code is not 0
	Unrecorded                     // a connection skipped the proxy, and could not be recorded
	Withheld                       // a request was not sent, for want of a real credential
	Served                         // it only listened, and cannot know how its clients fared
	Passed
)

// verdict judges a program that has ended.
func (s *Session) verdict(p Program, ended exit) Verdict {
	switch tally := s.Tally(); {
	case len(tally.Learnt) > 0:
		return Learnt
	case tally.Misses > 0:
		return Missed
	case ended.interrupted:
		return Interrupted
	case !tally.SawTraffic() && s.take == nil && len(p.Command) > 0 && !p.AllowEmpty:
		return NoRequests
	case s.UnreachedFault() > 0:
		return FaultNotReached
	case ended.code != 0:
		return Failed
	case len(tally.Unrecorded) > 0:
		return Unrecorded
	case tally.Withheld > 0:
		return Withheld
	case !ended.isKnown:
		return Served
	}
	return Passed
}

// UnreachedFault returns the lowest number of a fault whose request never came, or 0.
func (s *Session) UnreachedFault() int {
	for _, n := range slices.Sorted(maps.Keys(s.opts.Faults)) {
		if n > s.Tally().Requests {
			return n
		}
	}
	return 0
}

// SawTraffic reports whether any request reached retake, other than telemetry.
func (t Tally) SawTraffic() bool { return t.Requests+t.Calls+t.Passed+t.Blocked+t.Stubbed > 0 }

// CountCall counts a call of a step or a tool.
func (s *Session) CountCall() { s.count(func(n *Tally) { n.Calls++ }) }

// CountLearnt counts a miss that some new rules would mend.
func (s *Session) CountLearnt(rules []match.Limited) {
	s.count(func(n *Tally) {
		n.Misses++
		n.Learnt = match.Merge(n.Learnt, rules...)
	})
}

// noteLocal notes a local address that the program has reached unrecorded.
func (s *Session) noteLocal(host string) {
	s.count(func(n *Tally) { n.Local = lists.Union(n.Local, host) })
}
