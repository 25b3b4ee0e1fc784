package player

import (
	"sync"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

// A cursor is the place reached in one request's replies.
type cursor struct {
	mu    sync.Mutex
	asked int
	// entries is kept only for a request that may come again, so that memory does
	// not grow with the size of the replies served.
	entries []store.Entry

	// The rest is for [cursor.closest].
	served []bool
	first  int                 // no entry before it is unserved
	exact  map[match.Key][]int // entries by their unmasked key
}

// closest picks among entries that only masks have made equal. A masked value may
// be a stable id, so an entry with the very same values comes before its turn:
// /items/A never gets the reply to /items/B while its own is there.
func (c *cursor) closest(policy *match.Policy, live exchange.Request, advance bool) int {
	if c.exact == nil {
		c.served, c.exact = make([]bool, len(c.entries)), map[match.Key][]int{}
		for i, entry := range c.entries {
			key := policy.UnmaskedKey(entry.Request)
			c.exact[key] = append(c.exact[key], i)
		}
	}
	for c.first < len(c.served)-1 && c.served[c.first] {
		c.first++
	}
	key := policy.UnmaskedKey(live)
	same := c.exact[key]
	for len(same) > 1 && c.served[same[0]] {
		same = same[1:]
		c.exact[key] = same
	}
	pick := c.first
	if len(same) > 0 && (!c.served[same[0]] || c.served[pick]) {
		pick = same[0]
	}
	c.served[pick] = c.served[pick] || advance
	return pick
}
