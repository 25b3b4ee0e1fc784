package player

import (
	"cmp"
	"slices"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/storage/transcript"
)

// A search is the look-up of one request. It runs under its round's lock.
type search struct {
	*Player
	scope   string
	round   *round
	live    *match.Request
	address match.Address

	// These say how it ended.
	result *match.Result // of the recording that was chosen, unless its address proved it
	spent  []candidate   // the recordings that match, and have been served already
	damage error         // of a file that could not be read
}

// A candidate is a recording that matches.
type candidate struct {
	store.Recording
	result *match.Result
}

// run returns the recording that answers the request, or nil. quick is the only one with
// its address, if that is known.
func (s *search) run(quick *store.Entry) *Hit {
	if quick != nil && (s.isUnserved(quick.File, 0) || s.opts.Repeat && s.round.overrun[s.address] > 0) {
		return &Hit{Entry: *quick}
	}
	hit := s.next()
	if hit != nil {
		return hit
	}
	if searched := s.live.Searched(); searched != s.live {
		s.live, s.address = searched, searched.Address()
		hit = s.next()
	}
	if hit == nil && s.opts.Repeat {
		hit = s.repeat()
	}
	if hit == nil && s.opts.Learn && s.damage == nil && len(s.spent) == 0 {
		hit = s.learn()
	}
	return hit
}

// next returns the first recording that matches and has not been served. It looks at one
// group of recordings at a time, the likeliest first, since each costs more to find.
func (s *search) next() *Hit {
	s.spent, s.damage = nil, nil
	for group, err := range s.folder.Candidates(s.scope, s.live, s.address, !s.opts.TopUp) {
		s.damage = cmp.Or(s.damage, err)
		unserved, used := s.matching(group)
		s.spent = append(s.spent, used...)
		unserved = s.withoutOtherCallers(unserved, used)
		if len(unserved) > 0 && !areAnothers(unserved, used) {
			return s.hit(bestOf(s.ownLaneFirst(unserved)), slices.Concat(unserved, used))
		}
		if err != nil && len(s.spent) == 0 { // the damaged file may be the one that was meant
			break
		}
	}
	return nil
}

// largeGroup is the size past which comparing a whole group would make a run quadratic.
const largeGroup = 64

// matching returns the recordings of a group that match. In a large group it passes over
// those that are used up, and stops at the first that fits well.
func (s *search) matching(group []store.Recording) (unserved, used []candidate) {
	// A request that was recorded with its very own ids never gets the replies for others.
	hasOwn := len(s.spent) > 0 && !s.spent[0].result.Renames
	compare := s.comparer(group, &s.round.bindings)
	for _, r := range group {
		isUnserved := s.isUnserved(r.File, r.Index)
		hurries := len(group) > largeGroup && r.Count == 1
		if hurries && !isUnserved {
			continue
		}
		switch result := compare(r); {
		case !result.Matches() || hasOwn && result.Renames:
		case !isUnserved:
			used = append(used, candidate{r, result})
		case hurries && !result.Doubtful && result.OtherCredentials() == 0:
			return append(unserved, candidate{r, result}), used
		default:
			unserved = append(unserved, candidate{r, result})
		}
	}
	return unserved, used
}

// comparer returns a function that compares a recording of a group with the request.
// Neighbours with one request, such as the turns of a poll, share one result.
func (s *search) comparer(group []store.Recording, bindings *match.Bindings) func(store.Recording) *match.Result {
	telling := s.tellingHeaders(group)
	var last *match.Request
	var result *match.Result
	return func(r store.Recording) *match.Result {
		if r.Prepared != last {
			last = r.Prepared
			result = s.folder.Policy().Compare(last, s.live, bindings, telling...)
		}
		return result
	}
}

// tellingHeaders returns the headers that must count although the recordings are imported
// or old, because nothing else tells apart those that match the request.
func (s *search) tellingHeaders(group []store.Recording) []string {
	if len(group) < 2 {
		return nil
	}
	var alike []*match.Request
	for _, r := range group {
		if !r.Request.Strict && !slices.Contains(alike, r.Prepared) && s.folder.Policy().Compare(r.Prepared, s.live, &s.round.bindings).Matches() {
			alike = append(alike, r.Prepared)
		}
	}
	return match.Telling(alike)
}

// areAnothers reports whether the replies to the request's own credential are used up, and
// those that are left were given to another: a guest must not get an admin's.
func areAnothers(unserved, used []candidate) bool {
	isOwn := func(c candidate) bool { return c.result.SameCredentials() }
	mayBeOwn := func(c candidate) bool { return c.result.OtherCredentials() == 0 }
	return !areOneRequest(slices.Concat(used, unserved)) && slices.ContainsFunc(used, isOwn) && !slices.ContainsFunc(unserved, mayBeOwn)
}

// areOneRequest reports whether there is nothing to choose between candidates. That spares
// comparing their credentials, which may take a slow digest.
func areOneRequest(candidates []candidate) bool {
	return !slices.ContainsFunc(candidates, func(c candidate) bool { return c.result != candidates[0].result })
}

// bestOf returns the candidate that fits best or, of equals, the first.
func bestOf(candidates []candidate) candidate {
	if areOneRequest(candidates) {
		return candidates[0]
	}
	distinct := slices.CompactFunc(slices.Clone(candidates), func(a, b candidate) bool { return a.result == b.result })
	return slices.MinFunc(distinct, func(a, b candidate) int { return a.result.Misfit() - b.result.Misfit() })
}

func (s *search) hit(chosen candidate, all []candidate) *Hit {
	s.result = chosen.result
	onlyFailures := !slices.ContainsFunc(all, func(c candidate) bool { return !c.Response.Transient() })
	hit := &Hit{Entry: chosen.Entry, OnlyFailures: onlyFailures}
	for _, c := range all {
		if transcript.Is(c.Response.ContentType()) && (c.result == chosen.result || c.result.OtherCredentials() <= chosen.result.OtherCredentials()) {
			hit.alike = append(hit.alike, c.Entry)
		}
	}
	return hit
}

// ready gives a hit what it needs to be played.
func (s *search) ready(hit *Hit, isUsedUp bool) *Hit {
	hit.player, hit.scope, hit.round, hit.peeked = s.Player, s.scope, s.round, !isUsedUp
	hit.live, hit.speed, hit.policy, hit.bindings = s.live.Request, s.opts.Speed, s.folder.Policy(), &s.round.bindings
	return hit
}

// repeat serves the last reply again.
func (s *search) repeat() *Hit {
	used := slices.Clone(s.spent)
	if len(used) == 0 {
		used = s.usedWithOtherIDs()
	}
	if len(used) == 0 {
		return nil
	}
	used = s.withoutOtherCallers(used, nil)
	slices.Reverse(used)
	s.round.overrun[s.address] = 1
	return s.hit(bestOf(used), used)
}

// usedWithOtherIDs returns the served recordings that would match if their ids were not
// bound yet. A request that is repeated may have new ids each time.
func (s *search) usedWithOtherIDs() (used []candidate) {
	for group := range s.folder.Candidates(s.scope, s.live, s.address, true) {
		compare := s.comparer(group, nil)
		for _, r := range group {
			if !s.isUnserved(r.File, r.Index) && compare(r).Matches() {
				used = append(used, candidate{r, compare(r)})
			}
		}
		if len(used) > 0 {
			break
		}
	}
	return used
}

// learn serves the earliest of the nearest recordings that new rules would make equal.
func (s *search) learn() *Hit {
	nearest := s.folder.NearestAmong(s.scope, s.live, s.isUnserved)
	slices.SortStableFunc(nearest, func(a, b store.Recording) int { return a.At.Compare(b.At) })
	for _, r := range nearest {
		if rules, result := s.folder.Policy().Learn(r.Prepared, s.live, &s.round.bindings); len(rules) > 0 {
			s.result = result
			return &Hit{Entry: r.Entry, Learnt: rules}
		}
	}
	s.round.bindings.NoteMiss(s.live)
	return nil
}

func (s *search) isUnserved(file string, index int) bool { return !s.round.served.has(file, index) }

// miss describes a search that has found nothing. Unless it only peeks, it counts as one
// more time that the request was asked.
func (s *search) miss(advance bool) *Miss {
	m := &Miss{Scope: s.scope, Method: s.live.Method, URL: s.live.URL, Recorded: len(s.spent), folder: s.folder, live: s.live, bindings: &s.round.bindings}
	if m.Recorded == 0 {
		m.Cause = s.damage
		return m
	}
	m.Asked = m.Recorded + s.round.overrun[s.address] + 1
	if advance {
		s.round.overrun[s.address]++
	}
	return m
}
