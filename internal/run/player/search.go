package player

import (
	"cmp"
	"slices"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

// A search is the look-up of one request. It runs under its round's lock.
type search struct {
	*Player
	scope   string
	round   *round
	live    *match.Request
	address match.Address

	result   *match.Result // of the recording that was chosen, unless its address proved it
	recorded int           // how many recordings match and are used up
	damage   error
}

// A candidate is a recording that matches.
type candidate struct {
	store.Recording
	result *match.Result
}

// run returns the recording that answers the request, or nil. quick is the only one with
// its address, if that is known.
func (s *search) run(quick *store.Entry) *Hit {
	if quick != nil && (!s.round.served.has(quick.File, 0) || s.opts.Repeat && s.round.overrun[s.address] > 0) {
		return &Hit{Entry: *quick}
	}
	s.recorded, s.damage = 0, nil
	var spent []candidate
	for group, err := range s.folder.Candidates(s.scope, s.live, s.address, !s.opts.TopUp) {
		s.damage = cmp.Or(s.damage, err)
		hasOwn := len(spent) > 0 && !spent[0].result.Renames
		fresh, used := s.matching(group, hasOwn)
		spent = append(spent, used...)
		if len(fresh) > 0 && !s.isAnothersTurn(fresh, used) {
			return s.hit(s.choose(fresh), slices.Concat(fresh, used))
		}
		if err != nil && len(spent) == 0 { // the damaged file may be the one that was meant
			break
		}
	}
	s.recorded = len(spent)
	if s.opts.Repeat {
		if hit := s.repeat(spent); hit != nil {
			return hit
		}
	}
	if s.opts.Learn && s.damage == nil && len(spent) == 0 {
		return s.learn()
	}
	return nil
}

// matching returns those of a group that match: the unserved, and the served. If the
// request has recordings with its very own ids, it never takes those of other ids.
func (s *search) matching(group []store.Recording, hasOwn bool) (fresh, used []candidate) {
	policy, telling := s.folder.Policy(), s.telling(group)
	// Among many files, the search skips what is used up and stops at the first good fit.
	isLarge := len(group) > 64
	var last *match.Request
	var result *match.Result
	for _, r := range group {
		isServed := s.round.served.has(r.File, r.Index)
		if r.Prepared != last {
			if isServed && isLarge && r.Count == 1 {
				continue
			}
			last, result = r.Prepared, policy.Compare(r.Prepared, s.live, &s.round.bindings, telling...)
		}
		switch {
		case !result.Matches() || hasOwn && result.Renames:
		case isServed:
			used = append(used, candidate{r, result})
		default:
			fresh = append(fresh, candidate{r, result})
			if isLarge && r.Count == 1 && !result.Doubtful && result.OtherCredentials() == 0 {
				return fresh, used
			}
		}
	}
	return fresh, used
}

// telling returns the headers that tell apart the recordings that lack some headers and
// are otherwise equal to the request.
func (s *search) telling(group []store.Recording) []string {
	var alike []*match.Request
	for _, r := range group {
		if !r.Request.Strict && len(group) > 1 && !slices.Contains(alike, r.Prepared) && s.folder.Policy().Compare(r.Prepared, s.live, &s.round.bindings).Matches() {
			alike = append(alike, r.Prepared)
		}
	}
	return match.Telling(alike)
}

// isAnothersTurn reports whether the request's own replies are used up, and those that are
// left were given to another credential: a guest must not get an admin's.
func (s *search) isAnothersTurn(fresh, used []candidate) bool {
	isOwn := func(c candidate) bool { return c.result.SameCredentials() }
	mayBeOwn := func(c candidate) bool { return c.result.OtherCredentials() == 0 }
	return len(used) > 0 && used[0].result != fresh[len(fresh)-1].result && slices.ContainsFunc(used, isOwn) && !slices.ContainsFunc(fresh, mayBeOwn)
}

// choose returns the candidate that fits best or, of equals, the earliest.
func (s *search) choose(candidates []candidate) candidate {
	best := candidates[0]
	if !slices.ContainsFunc(candidates, func(c candidate) bool { return c.result != best.result }) {
		return best
	}
	least := best.result.Misfit()
	for i, c := range candidates[1:] {
		if c.result != candidates[i].result {
			if misfit := c.result.Misfit(); misfit < least {
				best, least = c, misfit
			}
		}
	}
	return best
}

func (s *search) hit(chosen candidate, all []candidate) *Hit {
	s.result = chosen.result
	onlyFailures := !slices.ContainsFunc(all, func(c candidate) bool { return !c.Response.Transient() })
	return &Hit{Entry: chosen.Entry, OnlyFailures: onlyFailures}
}

// repeat serves the last reply again. Its ids may be new each time.
func (s *search) repeat(spent []candidate) *Hit {
	for group := range s.folder.Candidates(s.scope, s.live, s.address, true) {
		if len(spent) > 0 {
			break
		}
		for _, r := range group {
			if result := s.folder.Policy().Compare(r.Prepared, s.live, nil, s.telling(group)...); result.Matches() && s.round.served.has(r.File, r.Index) {
				spent = append(spent, candidate{r, result})
			}
		}
	}
	if len(spent) == 0 {
		return nil
	}
	slices.Reverse(spent)
	s.round.overrun[s.address] = 1
	return s.hit(s.choose(spent), spent)
}

// learn serves the nearest recording that new rules would make equal.
func (s *search) learn() *Hit {
	for _, r := range s.folder.Nearest(s.scope, s.live, s.isUnserved) {
		if rules, result := s.folder.Policy().Learn(r.Prepared, s.live, &s.round.bindings); result.Matches() && len(rules) > 0 {
			s.result = result
			return &Hit{Entry: r.Entry, Learnt: rules}
		}
	}
	return nil
}

func (s *search) isUnserved(file string, index int) bool { return !s.round.served.has(file, index) }

func (s *search) miss(advance bool) *Miss {
	m := &Miss{Scope: s.scope, Method: s.live.Method, URL: s.live.URL, Recorded: s.recorded, folder: s.folder, live: s.live, bindings: &s.round.bindings}
	if s.recorded == 0 {
		m.Cause = s.damage
		return m
	}
	m.Asked = s.recorded + s.round.overrun[s.address] + 1
	if advance {
		s.round.overrun[s.address]++
	}
	return m
}
