package store

import (
	"cmp"
	"iter"

	"github.com/retake/retake/internal/storage/match"
)

const (
	// smallScope is the most files that a scope has if reading them all costs little.
	smallScope = 256
	// fewNearest is how many of the nearest recordings are worth comparing.
	fewNearest = 8
)

// Candidates yields the recordings of a scope that may match a request, a group at a time.
// Those with its content come first, and later groups cost more to find. Each group is in
// the order of recording. With an error for a damaged file, it still holds the others.
//
// Unless thorough, the search trusts the names that retake gave the files of a large
// scope, and so overlooks one whose request was edited by hand.
func (f *Folder) Candidates(scope string, live *match.Request, address match.Address, thorough bool) iter.Seq2[[]Recording, error] {
	return f.candidates(f.ScopeDir(scope), live, address, thorough)
}

func (f *Folder) candidates(dir string, live *match.Request, address match.Address, thorough bool) iter.Seq2[[]Recording, error] {
	return func(yield func([]Recording, error) bool) {
		l, seen := f.listing(dir), map[string]bool{}
		offer := func(files []string, err error) bool {
			var unseen []string
			for _, file := range files {
				if !seen[file] {
					seen[file] = true
					unseen = append(unseen, file)
				}
			}
			recordings, loadErr := f.load(unseen)
			return len(unseen) == 0 && err == nil || yield(recordings, cmp.Or(loadErr, err))
		}
		content, _ := digestsOf(address)
		if !offer(l.byContent[content], l.err) || len(l.files) == 0 {
			return
		}
		// Requests that differ only in a long number are one family, which may be huge.
		family := l.byFamily[familyOf(live)]
		if (len(family) <= smallScope || live.MayVary()) && !offer(family, nil) {
			return
		}
		offerFrom := func(ix *index) bool {
			if !offer(ix.byFamily[live.FamilyUnderRules()], ix.err) {
				return false
			}
			var open []string
			isOpen := live.IsOpen() || live.HasRules()
			for _, item := range ix.nearest(live, fewNearest, func(item indexed) bool { return isOpen || item.isOpen }) {
				// All of a poll is offered, so that it keeps its order.
				open = append(open, ix.byFamily[item.family]...)
				if named := l.byFamily[familyName(item.family)]; len(named) <= smallScope {
					open = append(open, named...)
				}
			}
			return offer(open, nil)
		}
		readsAll := len(l.files) <= smallScope || live.HasRules() || thorough && len(l.files) < hugeScope
		if readsAll {
			offerFrom(l.full.of(f, l.files))
		} else if offerFrom(l.partial.of(f, l.unlabelled)) && thorough {
			offerFrom(f.indexFor(dir, live))
		}
	}
}

// Nearest returns a few recordings of a scope, the most like a request first.
func (f *Folder) Nearest(scope string, live *match.Request) []Recording {
	return f.nearestIn(f.indexFor(f.ScopeDir(scope), live), live, func(string, int) bool { return true })
}

// NearestAmong is like [Folder.Nearest] for only the wanted recordings. It reads the whole scope.
func (f *Folder) NearestAmong(scope string, live *match.Request, wanted func(file string, index int) bool) []Recording {
	l := f.listing(f.ScopeDir(scope))
	return f.nearestIn(l.full.of(f, l.files), live, wanted)
}

func (f *Folder) nearestIn(ix *index, live *match.Request, wanted func(file string, index int) bool) (nearest []Recording) {
	for _, item := range ix.nearest(live, fewNearest, func(item indexed) bool { return wanted(item.file, item.position) }) {
		if recordings, _ := f.load([]string{item.file}); item.position < len(recordings) { // a file that has changed since is passed over
			nearest = append(nearest, recordings[item.position])
		}
	}
	return nearest
}
