package store

import (
	"cmp"
	"errors"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/leaf/similar"
	"github.com/retake/retake/internal/storage/match"
)

// An index describes the requests in some files, and holds none of their text.
type index struct {
	build    sync.Once
	items    []indexed
	byFamily map[uint32][]string // under the rules
	seed     maphash.Seed
	err      error
}

type indexed struct {
	file     string
	position int
	at       time.Time
	endpoint string
	isOpen   bool
	family   uint32
	features similar.Set[uint32]
}

func (ix *index) of(f *Folder, files []string) *index {
	ix.build.Do(func() {
		ix.seed, ix.byFamily = maphash.MakeSeed(), map[uint32][]string{}
		items, errs := make([][]indexed, len(files)), make([]error, len(files))
		parallel.Each(len(files), runtime.GOMAXPROCS(0), func(i int) {
			var recordings []Recording
			recordings, errs[i] = f.load(files[i : i+1])
			for _, r := range recordings {
				p := r.Prepared
				items[i] = append(items[i], indexed{r.File, r.Index, r.At, p.Endpoint(), p.IsOpen(), p.FamilyUnderRules(), p.Features(ix.seed)})
			}
		})
		ix.items, ix.err = slices.Concat(items...), errors.Join(errs...)
		for _, item := range ix.items {
			if files := ix.byFamily[item.family]; len(files) == 0 || files[len(files)-1] != item.file {
				ix.byFamily[item.family] = append(files, item.file)
			}
		}
	})
	return ix
}

// nearest returns up to n of the wanted items, the most like a request first.
func (ix *index) nearest(live *match.Request, n int, wanted func(indexed) bool) []indexed {
	type scored struct {
		indexed
		distance int
	}
	var best []scored
	features := sync.OnceValue(func() similar.Set[uint32] { return live.Features(ix.seed) })
	for _, item := range ix.items {
		if !wanted(item) {
			continue
		}
		s := scored{item, features().Distance(item.features)}
		if item.endpoint != live.Endpoint() {
			s.distance += s.distance + 8 // a recording of the same endpoint says more, unless all else agrees
		}
		at, _ := slices.BinarySearchFunc(best, s, func(a, b scored) int { return cmp.Or(a.distance-b.distance, a.at.Compare(b.at), -1) })
		if at < n {
			best = slices.Insert(best, at, s)[:min(n, len(best)+1)]
		}
	}
	items := make([]indexed, len(best))
	for i, s := range best {
		items[i] = s.indexed
	}
	return items
}
