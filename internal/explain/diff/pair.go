package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/similar"
)

// A shape is what two items must share to be versions of one another.
type shape struct {
	function string // the step or tool that is called, or that makes the request
	endpoint Digest // none for a model
	isCall   bool
	replies  int // those that a conversation has had
}

func (it *item) shape() shape {
	switch {
	case it.Call != nil:
		return shape{function: conversation.Function(it.Call.ID), isCall: true}
	case it.query == nil:
		return shape{endpoint: it.question[0].sum}
	}
	return shape{function: conversation.Function(it.Exchange.Step), replies: it.query.turns.replies}
}

// A request is what an item asked. It may also say who asked, and whether that failed.
type request struct {
	asked    Digest
	function string
	failed   bool
}

func (it *item) request() request {
	if it.Call != nil {
		return request{asked: it.asked, function: conversation.Function(it.Call.ID)}
	}
	return request{asked: it.asked}
}

// attempt keeps a request that failed apart from its retry, so that only the failure is new.
func (it *item) attempt() request {
	r := it.request()
	if it.Exchange != nil {
		r.function, r.failed = it.Exchange.Step, it.Exchange.Error != ""
	}
	return r
}

// pair gives each item its counterpart, if it has one, in time linear in their size. Each pass
// takes what the one before has left, from equal requests down to those that only look alike.
func pair(old, updated []*item) {
	pairBy(old, updated, (*item).attempt)
	pairBy(old, updated, (*item).request)
	pairTurns(old, updated)
	isLater := func(it *item) bool { return it.previous != nil }
	pairAlike(slices.DeleteFunc(slices.Clone(old), isLater), slices.DeleteFunc(slices.Clone(updated), isLater))
	pairFollowers(old, updated)
	pairAlike(old, updated)

	// Recording may delete nothing, so after an edit to a prompt the old exchange can
	// be on both sides. It is still what a reader wants the new one compared with.
	kept := slices.DeleteFunc(slices.Clone(old), func(it *item) bool {
		return it.Call != nil || it.other == nil || it.other.Exchange.File != it.Exchange.File || !it.other.Exchange.At.Equal(it.Exchange.At)
	})
	for _, m := range likeliest(kept, unpaired(updated)) {
		m.updated.other = m.old
	}
}

func join(old, updated *item) { old.other, updated.other = updated, old }

func unpaired(items []*item) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.other != nil })
}

// groupBy gathers the items that have no counterpart yet.
func groupBy[Key comparable](items []*item, key func(*item) Key) map[Key][]*item {
	groups := map[Key][]*item{}
	for _, it := range unpaired(items) {
		k := key(it)
		groups[k] = append(groups[k], it)
	}
	return groups
}

// pairBy pairs the items that have equal keys, in order.
func pairBy[Key comparable](old, updated []*item, key func(*item) Key) {
	waiting := groupBy(old, key)
	for _, it := range unpaired(updated) {
		if k := key(it); len(waiting[k]) > 0 {
			join(waiting[k][0], it)
			waiting[k] = waiting[k][1:]
		}
	}
}

// pairTurns pairs the calls to a model that differ only in their system prompt or settings,
// where that leaves no doubt.
func pairTurns(old, updated []*item) {
	turns := func(it *item) Digest {
		if it.query == nil {
			return Digest{}
		}
		return it.query.turns.sum
	}
	was := groupBy(old, turns)
	for key, now := range groupBy(updated, turns) {
		if key != (Digest{}) && len(now) == 1 && len(was[key]) == 1 {
			join(was[key][0], now[0])
		}
	}
}

// pairFollowers pairs the turns that carry on from turns that are paired.
func pairFollowers(old, updated []*item) {
	next := groupBy(old, func(it *item) *item { return it.previous })
	for _, it := range unpaired(updated) {
		if it.previous == nil || it.previous.other == nil {
			continue
		}
		if waiting := next[it.previous.other]; len(waiting) > 0 {
			join(waiting[0], it)
			next[it.previous.other] = waiting[1:]
		}
	}
}

func pairAlike(old, updated []*item) {
	for _, m := range likeliest(unpaired(old), unpaired(updated)) {
		join(m.old, m.updated)
	}
	pairBy(old, updated, (*item).shape)
}

type pairing struct {
	old, updated *item
	score        float64
}

// likeliest matches items of one shape by the rare words that their questions share.
func likeliest(old, updated []*item) (matches []pairing) {
	// A word in more questions than this tells them apart too little to be worth the time.
	const common = 8
	if len(updated) == 0 {
		return nil
	}
	type entry struct {
		shape
		word uint32
	}
	vocabulary, holders := make([]wordSet, len(old)), map[entry][]int{}
	for i, c := range old {
		vocabulary[i] = c.words()
		s := c.shape()
		for _, word := range vocabulary[i] {
			if e := (entry{s, word}); len(holders[e]) <= common {
				holders[e] = append(holders[e], i)
			}
		}
	}
	var candidates []pairing
	for _, c := range updated {
		own, s, votes := c.words(), c.shape(), map[int]int{}
		for _, word := range own {
			if list := holders[entry{s, word}]; len(list) <= common {
				for _, i := range list {
					votes[i] += 840 / len(list) // which every number up to common divides
				}
			}
		}
		for _, i := range leaders(votes, common) {
			if score := vocabulary[i].Likeness(own); score >= 0.5 {
				candidates = append(candidates, pairing{old[i], c, score})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b pairing) int { return cmp.Compare(b.score, a.score) })
	taken := map[*item]bool{}
	for _, m := range candidates {
		if !taken[m.old] && !taken[m.updated] {
			matches = append(matches, m)
			taken[m.old], taken[m.updated] = true, true
		}
	}
	return matches
}

// leaders returns the n keys with the most votes.
func leaders(votes map[int]int, n int) []int {
	keys := slices.SortedFunc(maps.Keys(votes), func(a, b int) int { return cmp.Or(cmp.Compare(votes[b], votes[a]), cmp.Compare(a, b)) })
	return keys[:min(n, len(keys))]
}

// words samples the words of a question: those at the two ends of a long conversation, and
// without the settings, which most questions share.
func (it *item) words() wordSet {
	const atEachEnd, perField = 3, 512
	said := slices.DeleteFunc(slices.Clone(it.fields()), func(f *field) bool { return f.setting })
	if len(said) > 2*atEachEnd {
		said = slices.Delete(said, atEachEnd, len(said)-atEachEnd)
	}
	var all []uint32
	for _, f := range said {
		if f.words == nil {
			words := wordsOf(strings.ReplaceAll(jsonval.Text(f.value()), `\n`, " "))
			f.words = slices.Clone(words[:min(perField, len(words))]) // the same words, in any text that has them
		}
		all = append(all, f.words...)
	}
	return similar.NewSet(all)
}
