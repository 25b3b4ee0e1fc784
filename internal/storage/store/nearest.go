package store

import (
	"hash/maphash"
	"math"
	"runtime"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/leaf/similar"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// Nearest returns the recording in a scope that is most like a clean request.
// It serves to explain a miss, never to answer one.
func (f *Folder) Nearest(scope string, r exchange.Request) (nearest Entry, ok bool) {
	ix := f.index(f.ScopeDir(scope))
	ix.describe.Do(func() {
		ix.seed, ix.features = maphash.MakeSeed(), make([][]uint32, len(ix.entries))
		parallel.Each(len(ix.entries), runtime.GOMAXPROCS(0), func(i int) { ix.features[i] = f.features(ix.seed, ix.entries[i].Request) })
	})
	want, least := f.features(ix.seed, r), math.MaxInt
	address, _ := match.SplitURL(r.URL)
	for i, entry := range ix.entries {
		d := want.Distance(ix.features[i])
		if other, _ := match.SplitURL(entry.Request.URL); other != address {
			d += d + 8 // a recording of the same endpoint says more, unless all else agrees
		}
		if d < least {
			nearest, least = entry, d
		}
	}
	return nearest, len(ix.entries) > 0
}

// features returns the hashes of each pair of neighbouring words in a request.
func (f *Folder) features(seed maphash.Seed, r exchange.Request) similar.Set[uint32] {
	var pairs []uint32
	var previous uint64
	text := string(jsonval.Compact(f.policy.Document(r)))
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c < 0x80 && !isAlnum(c) }) {
		hash := maphash.String(seed, word)
		pairs = append(pairs, uint32(previous>>32^hash))
		previous = hash
	}
	return similar.NewSet(pairs)
}

// Loosened returns the same folder as it would be with more masks, and with the
// same secrets known.
func (f *Folder) Loosened(masks ...string) (*Folder, error) {
	policy, err := f.policy.WithMasks(masks...)
	return &Folder{root: f.root, base: f.base, policy: policy}, err
}
