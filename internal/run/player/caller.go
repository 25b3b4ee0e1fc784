package player

import (
	"slices"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// withoutOtherCallers drops the replies that were given to another caller, such as another
// session, where a file also has some for this one. The replies of a file are from one run.
func (s *search) withoutOtherCallers(unserved, used []candidate) []candidate {
	shared := func(c candidate) int { return match.SharedCaller(c.Request, s.live.Request) }
	all := slices.Concat(unserved, used)
	if !slices.ContainsFunc(all, func(c candidate) bool { return shared(c) != shared(all[0]) }) {
		return unserved
	}
	// If all got the same reply, it does not matter who asks. Some clients change their
	// user agent as they start, and race to make their first requests.
	first := match.ReplyKey(all[0].Response)
	if !slices.ContainsFunc(all[1:], func(c candidate) bool { return match.ReplyKey(c.Response) != first }) {
		return unserved
	}
	// Credentials say more, so only recordings that they leave level are rivals.
	type rivals struct {
		file   string
		misfit int
	}
	most := map[rivals]int{}
	for _, c := range all {
		key := rivals{c.File, c.result.Misfit()}
		most[key] = max(most[key], shared(c))
	}
	return slices.DeleteFunc(unserved, func(c candidate) bool { return shared(c) < most[rivals{c.File, c.result.Misfit()}] })
}

// ownLaneFirst moves the reply that the request's lane should get to the front.
func (s *search) ownLaneFirst(unserved []candidate) []candidate {
	i := exchange.Pick(s.live.Lane, unserved, func(c candidate) exchange.Lane { return c.Request.Lane })
	if i == 0 {
		return unserved
	}
	return slices.Concat(unserved[i:i+1], unserved[:i], unserved[i+1:])
}
