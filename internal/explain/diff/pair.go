package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
)

// A call is an exchange with what it means, and its counterpart in the other recording.
type call struct {
	*conversation.Exchange
	meaning
	key   match.Key
	asked Digest
	other *call
}

func (nf *Filter) calls(step *conversation.Step, policy *match.Policy) (calls []*call) {
	if step == nil {
		return nil
	}
	for _, e := range step.Exchanges() {
		m := nf.exchange(e, policy)
		calls = append(calls, &call{Exchange: e, meaning: m, key: policy.Prepare(e.Raw()).Key(), asked: m.question.digest()})
	}
	return calls
}

// A shape is what two calls must share to be versions of one another.
type shape struct {
	endpoint string // empty for a model
	turns    int
}

func (c *call) shape() shape {
	if c.Turn == nil {
		return shape{endpoint: jsonval.Text(c.question[0].value)}
	}
	var s shape
	for _, m := range c.Turn.Request.Messages {
		if m.Role == provider.Assistant {
			s.turns++
		}
	}
	return s
}

// pair gives each call its counterpart, if it has one, in time linear in their size.
func pair(old, updated []*call) {
	pairBy(old, updated, func(c *call) match.Key { return c.key })
	pairBy(old, updated, func(c *call) Digest { return c.asked })
	for _, m := range likeliest(unpaired(old), unpaired(updated)) {
		m.old.other, m.updated.other = m.updated, m.old
	}
	pairBy(old, updated, (*call).shape)

	// Recording deletes nothing, so after an edit to a prompt the old exchange may
	// be on both sides. It is still what a reader wants the new one compared with.
	kept := slices.DeleteFunc(slices.Clone(old), func(c *call) bool {
		return c.other == nil || c.other.File != c.File || !c.other.Raw().At.Equal(c.Raw().At)
	})
	for _, m := range likeliest(kept, unpaired(updated)) {
		m.updated.other = m.old
	}
}

func unpaired(calls []*call) []*call {
	return slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.other != nil })
}

// pairBy pairs the calls that have equal keys, in order.
func pairBy[Key comparable](old, updated []*call, key func(*call) Key) {
	waiting := map[Key][]*call{}
	for _, c := range unpaired(old) {
		k := key(c)
		waiting[k] = append(waiting[k], c)
	}
	for _, c := range unpaired(updated) {
		if k := key(c); len(waiting[k]) > 0 {
			c.other, waiting[k] = waiting[k][0], waiting[k][1:]
			c.other.other = c
		}
	}
}

type pairing struct {
	old, updated *call
	score        float64
}

// likeliest matches calls of one shape by the rare words that their questions share.
func likeliest(old, updated []*call) (matches []pairing) {
	// A word in more questions than this tells them apart too little to be worth the time.
	const common = 8
	if len(updated) == 0 {
		return nil
	}
	type entry struct {
		shape
		word string
	}
	vocabulary, holders := make([]words, len(old)), map[entry][]int{}
	for i, c := range old {
		vocabulary[i] = c.question.words()
		s := c.shape()
		for _, word := range vocabulary[i] {
			if e := (entry{s, word}); len(holders[e]) <= common {
				holders[e] = append(holders[e], i)
			}
		}
	}
	var candidates []pairing
	for _, c := range updated {
		own, s, votes := c.question.words(), c.shape(), map[int]int{}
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
	taken := map[*call]bool{}
	for _, m := range candidates {
		if !taken[m.old] && !taken[m.updated] {
			matches, taken[m.old], taken[m.updated] = append(matches, m), true, true
		}
	}
	return matches
}

// leaders returns the n keys with the most votes.
func leaders(votes map[int]int, n int) []int {
	keys := slices.SortedFunc(maps.Keys(votes), func(a, b int) int { return cmp.Or(cmp.Compare(votes[b], votes[a]), cmp.Compare(a, b)) })
	return keys[:min(n, len(keys))]
}

// words leaves out the host and the model, which most questions share.
func (f fields) words() words {
	var texts []string
	for _, part := range f {
		if part.name != "host" && part.name != "model" {
			texts = append(texts, strings.ReplaceAll(jsonval.Text(part.value), `\n`, " "))
		}
	}
	return wordsOf(texts)
}
