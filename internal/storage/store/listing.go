package store

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// A listing is the names in one scope's folder, at one moment.
type listing struct {
	files               []string
	documents           []string // the names of its JSON files
	byContent, byFamily map[string][]string
	unlabelled          []string // the files whose names do not give their family
	dirs                map[string]bool
	dirsByDigest        map[string]string
	modified, listed    time.Time
	err                 error

	// The indexes are of all files, and of the unlabelled.
	full, partial index
	skim          skim
}

// list reads the names in a scope's folder.
func (f *Folder) list(dir string) *listing {
	l := &listing{byContent: map[string][]string{}, byFamily: map[string][]string{}, dirs: map[string]bool{}, dirsByDigest: map[string]string{}}
	l.modified, l.listed = f.modified(dir), time.Now()
	entries, err := os.ReadDir(f.Path(dir))
	if !errors.Is(err, fs.ErrNotExist) {
		l.err = err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir() && isPortable(name):
			l.dirs[name], l.dirsByDigest[name[max(0, len(name)-scopeDigits):]] = true, name
		case entry.IsDir():
		case isCassette(name):
			l.add(path.Join(dir, name))
		case path.Ext(name) == ".json":
			l.documents = append(l.documents, name)
		}
	}
	l.unlabelled = l.byFamily[""]
	return l
}

func (l *listing) add(file string) {
	family, content := parseName(file)
	l.files = append(l.files, file)
	l.byContent[content] = append(l.byContent[content], file)
	l.byFamily[family] = append(l.byFamily[family], file)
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

// current returns the names in a scope's folder as they are now. It lists them again unless
// the folder's time shows that nothing has changed.
func (f *Folder) current(dir string) *listing {
	const coarsestClock = 2 * time.Second // of a file system; a change within one tick leaves no trace
	if _, isListed := f.listings.Load(dir); isListed {
		if l := f.listing(dir); l.listed.Sub(l.modified) > coarsestClock && f.modified(dir).Equal(l.modified) {
			return l
		}
	}
	return f.list(dir)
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
	f.loaded.Clear()
}

func (f *Folder) forgetAll() {
	f.listings.Clear()
	f.loaded.Clear()
	f.pieces.contents.Clear()
	f.pieces.sound.Clear()
}

// IsEmpty reports whether a scope had no cassettes when it was first looked at.
func (f *Folder) IsEmpty(scope string) bool { return len(f.listing(f.ScopeDir(scope)).files) == 0 }

// HasContent reports whether a scope holds a request with the content of an address, going by its files' names.
func (f *Folder) HasContent(scope string, address match.Address) bool {
	content, _ := digestsOf(address)
	return f.listing(f.ScopeDir(scope)).byContent[content] != nil
}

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
	for dirs := []string{""}; len(dirs) > 0; dirs = dirs[1:] {
		dir := dirs[0]
		for sub := range f.listing(dir).dirs {
			if dir == "" || exchange.IsCall(sub) {
				dirs = append(dirs, path.Join(dir, sub))
			}
		}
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
