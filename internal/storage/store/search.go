package store

import (
	"cmp"
	"errors"
	"hash/maphash"
	"io/fs"
	"iter"
	"maps"
	"net/url"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/leaf/similar"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// A listing is the names in one scope's folder, at one moment.
type listing struct {
	files               []string
	byContent, byFamily map[string][]string
	unlabelled          []string // the files whose names do not give their family
	dirs                map[string]bool
	dirsByDigest        map[string]string
	modified            time.Time
	err                 error

	// The indexes are of all files, and of the unlabelled.
	full, partial index
}

// list reads the names in a scope's folder.
func (f *Folder) list(dir string) *listing {
	l := &listing{byContent: map[string][]string{}, byFamily: map[string][]string{}, dirs: map[string]bool{}, dirsByDigest: map[string]string{}}
	l.modified = f.modified(dir)
	var dirs []string
	l.files, dirs, l.err = f.names(dir)
	for _, name := range dirs {
		l.dirs[name], l.dirsByDigest[name[max(0, len(name)-scopeDigits):]] = true, name
	}
	for _, file := range l.files {
		family, content := parseName(file)
		l.byContent[content] = append(l.byContent[content], file)
		l.byFamily[family] = append(l.byFamily[family], file)
	}
	l.unlabelled = l.byFamily[""]
	return l
}

// names returns the cassettes in a scope's folder, and the sub-folders that may be scopes.
func (f *Folder) names(dir string) (files, dirs []string, err error) {
	entries, err := os.ReadDir(f.Path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	prefix := strings.TrimPrefix(dir+"/", "/")
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir() && isPortable(name):
			dirs = append(dirs, name)
		case !entry.IsDir() && isCassette(name):
			files = append(files, prefix+name)
		}
	}
	return files, dirs, err
}

func (f *Folder) modified(dir string) time.Time {
	if info, err := os.Stat(f.Path(dir)); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// listing returns the names in a scope's folder as they were when first asked for.
func (f *Folder) listing(dir string) *listing {
	once, ok := f.listings.Load(dir)
	if !ok {
		once, _ = f.listings.LoadOrStore(dir, sync.OnceValue(func() *listing { return f.list(dir) }))
	}
	return once.(func() *listing)()
}

// Refresh forgets what was read of a scope if its folder has changed since, and reports
// whether it has.
func (f *Folder) Refresh(scope string) bool {
	dir := f.ScopeDir(scope)
	changed := !f.modified(dir).Equal(f.listing(dir).modified) || !f.modified("").Equal(f.listing("").modified)
	if changed {
		f.forget(dir, "")
	}
	return changed
}

func (f *Folder) forget(dirs ...string) {
	for _, dir := range dirs {
		f.listings.Delete(dir)
	}
	f.loaded.clear()
}

func (f *Folder) forgetAll() {
	f.listings.Clear()
	f.loaded.clear()
	f.pieces.contents.clear()
	f.pieces.sound.Clear()
}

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
			files = slices.DeleteFunc(slices.Clone(files), func(file string) bool {
				defer func() { seen[file] = true }()
				return seen[file]
			})
			recordings, loadErr := f.load(files)
			return len(files) == 0 && err == nil || yield(recordings, cmp.Or(loadErr, err))
		}
		content, _ := digestsOf(address)
		if !offer(l.byContent[content], l.err) || len(l.files) == 0 || !offer(l.byFamily[familyOf(live)], nil) {
			return
		}
		var ix *index
		if thorough || len(l.files) <= smallScope || live.HasRules() {
			ix = l.full.of(f, l.files)
		} else {
			ix = l.partial.of(f, l.unlabelled)
		}
		if !offer(ix.byFamily[live.FamilyUnderRules()], ix.err) {
			return
		}
		var open []string
		isOpen := live.IsOpen()
		for _, item := range ix.nearest(live, fewNearest, func(item indexed) bool { return isOpen || item.isOpen || live.HasRules() }) {
			open = append(open, ix.byFamily[item.family]...) // all of a poll, so that it keeps its order
		}
		offer(open, nil)
	}
}

// Nearest returns a few of the wanted recordings of a scope, the most like a request first.
func (f *Folder) Nearest(scope string, live *match.Request, wanted func(file string, index int) bool) (nearest []Recording) {
	l := f.listing(f.ScopeDir(scope))
	for _, item := range l.full.of(f, l.files).nearest(live, fewNearest, func(item indexed) bool { return wanted(item.file, item.position) }) {
		if recordings, _ := f.load([]string{item.file}); item.position < len(recordings) { // a file that has changed since is passed over
			nearest = append(nearest, recordings[item.position])
		}
	}
	return nearest
}

// IsEmpty reports whether a scope had no cassettes when it was first looked at.
func (f *Folder) IsEmpty(scope string) bool { return len(f.listing(f.ScopeDir(scope)).files) == 0 }

// HasEndpoint reports whether a scope may hold a request to a URL, going by its files' names.
func (f *Folder) HasEndpoint(scope, address string) bool {
	l := f.listing(f.ScopeDir(scope))
	endpoint, _ := match.SplitURL(address)
	start := "/" + endpointSlug(endpoint)
	return len(l.unlabelled) > 0 || slices.ContainsFunc(l.files, func(file string) bool { return strings.Contains("/"+file, start) })
}

// HasHost reports whether any scope holds a request to a host. With no port, any counts.
func (f *Folder) HasHost(host string) bool {
	want := &url.URL{Host: host}
	isForHost := func(e exchange.Exchange) bool {
		u, err := url.Parse(e.Request.URL)
		return err == nil && strings.EqualFold(u.Hostname(), want.Hostname()) &&
			(want.Port() == "" || want.Port() == cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	}
	// A file's name starts with its host, so one file is read for each such start.
	const kept = 16 // bytes of a long name's start
	start, tried := endpointSlug("://"+want.Hostname()), map[string]bool{}
	for _, dir := range append(slices.Collect(maps.Keys(f.listing("").dirs)), "") {
		for _, file := range f.listing(dir).files {
			if name := path.Base(file); len(name) > contentDigits {
				family, content := parseName(file)
				endpoint, _, _ := strings.Cut(name, "-"+cmp.Or(family, content))
				if content != "" && (tried[endpoint] || !strings.HasPrefix(name, start[:min(len(start), kept)])) {
					continue
				}
				tried[endpoint] = true
			}
			if exchanges, _ := ReadFile(f.Path(file)); slices.ContainsFunc(exchanges, isForHost) { // what cannot be read holds none
				return true
			}
		}
	}
	return false
}
