// Package store keeps cassettes on disk. A [Folder] holds one file for each distinct
// request, with that request's replies in order, and a [Take] adds one run's
// exchanges to it.
//
// The files are go-vcr cassettes, version 2, with a few keys of their own.
package store

import (
	"encoding/hex"
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// A Folder is a directory of cassettes. It reads nothing until asked, and is
// safe for concurrent use.
type Folder struct {
	root   string // where takes are staged
	base   string // the cassettes' place in root, slash-separated
	policy *match.Policy

	indexes sync.Map // of *index, by scope folder
}

// An Entry is an exchange and the place where it is stored.
type Entry struct {
	exchange.Exchange
	// File is the cassette's slash-separated path in its folder.
	File string
	// Index is the exchange's position among the Count that the file holds.
	Index, Count int
}

// OpenFolder returns the folder at dir, which need not exist yet.
func OpenFolder(dir string, policy *match.Policy) (*Folder, error) {
	return &Folder{root: dir, policy: policy}, staging.Recover(dir)
}

// Sub returns the folder of cassettes in a subdirectory. Its takes are staged in
// f, so they can carry other files of f too.
func (f *Folder) Sub(name string) *Folder {
	return &Folder{root: f.root, base: path.Join(f.base, name), policy: f.policy}
}

// Policy returns the policy that the folder was opened with.
func (f *Folder) Policy() *match.Policy { return f.policy }

// Path returns the path on disk of a file or scope folder. "" is the folder itself.
func (f *Folder) Path(name string) string {
	return filepath.Join(f.root, filepath.FromSlash(f.base), filepath.FromSlash(name))
}

// ScopeDir returns the sub-folder that holds a scope.
func (f *Folder) ScopeDir(scope string) string { return PortableName(f.policy.Scrubber().Text(scope)) }

// fileName returns where the replies to a request are first looked for.
func fileName(dir string, r exchange.Request, key match.Key) string {
	address, _, _ := strings.Cut(r.URL, "?")
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	return path.Join(dir, strings.ToLower(slug(address, 60))+"-"+hex.EncodeToString(key[:6])+".yaml")
}

// Find returns the recorded exchanges whose request matches a clean request with
// that key, in order. It reads one file if that has the name that retake gives
// it, and otherwise indexes the scope, once. A [*DamagedError] reports a file
// that might have held more. An only entry may have r itself for its request, and
// no time: [Folder.Entries] has both as they are stored.
func (f *Folder) Find(scope string, r exchange.Request, key match.Key) ([]Entry, error) {
	dir := f.ScopeDir(scope)
	name := fileName(dir, r, key)
	if res, checked := f.readChecked(name, key); checked {
		return []Entry{{exchange.Exchange{Request: r, Response: res}, name, 0, 1}}, nil
	}
	return f.findStored(dir, r, key)
}

// findStored is like [Folder.Find], with each entry's request as it is stored.
func (f *Folder) findStored(dir string, r exchange.Request, key match.Key) ([]Entry, error) {
	entries, keys, err := f.load(fileName(dir, r, key))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Entry
	for i, entry := range entries {
		if keys[i] == key {
			found = append(found, entry)
		}
	}
	if found != nil {
		return found, nil
	}
	ix := f.index(dir)
	return ix.byKey[key], ix.err
}

// load reads a file, and cleans its requests in case another tool wrote them.
func (f *Folder) load(file string) ([]Entry, []match.Key, error) {
	exchanges, err := ReadFile(f.Path(file))
	if err != nil {
		return nil, nil, err
	}
	entries, keys := make([]Entry, len(exchanges)), make([]match.Key, len(exchanges))
	for i, e := range exchanges {
		f.policy.Scrubber().LearnHeader(e.Request.Header)
		if e.Request, err = f.policy.CleanRequest(e.Request); err != nil {
			return nil, nil, &DamagedError{f.Path(file), err}
		}
		entries[i], keys[i] = Entry{e, file, i, len(exchanges)}, f.policy.Key(e.Request)
	}
	return entries, keys, nil
}

// An index holds all of one scope.
type index struct {
	build   sync.Once
	entries []Entry // in the order they were recorded
	byKey   map[match.Key][]Entry
	err     error

	describe sync.Once
	seed     maphash.Seed
	features [][]uint32 // of each entry, for [Folder.Nearest]
}

func (f *Folder) index(dir string) *index {
	cached, _ := f.indexes.LoadOrStore(dir, &index{})
	ix := cached.(*index)
	ix.build.Do(func() {
		files, err := f.files(dir)
		entries, keys, errs := make([][]Entry, len(files)), make([][]match.Key, len(files)), make([]error, len(files))
		parallel.Each(len(files), runtime.GOMAXPROCS(0), func(i int) { entries[i], keys[i], errs[i] = f.load(files[i]) })
		ix.err = errors.Join(err, errors.Join(errs...))
		ix.byKey = make(map[match.Key][]Entry, len(files))
		for i := range files {
			for j, entry := range entries[i] {
				ix.byKey[keys[i][j]] = append(ix.byKey[keys[i][j]], entry)
			}
			ix.entries = append(ix.entries, entries[i]...)
		}
		slices.SortStableFunc(ix.entries, byArrival)
		for _, equal := range ix.byKey {
			if equal[0].File != equal[len(equal)-1].File { // a rule has made several recordings one
				slices.SortStableFunc(equal, byArrival)
			}
		}
	})
	return ix
}

func byArrival(a, b Entry) int { return a.At.Compare(b.At) }

// Entries returns the exchanges of a scope in the order they were recorded. With
// an error for its damaged files, it still returns those of the others.
func (f *Folder) Entries(scope string) ([]Entry, error) {
	ix := f.index(f.ScopeDir(scope))
	return slices.Clone(ix.entries), ix.err
}

// Scopes returns the names of the folder's scopes, starting with "".
func (f *Folder) Scopes() ([]string, error) {
	names, err := f.list("", func(entry fs.DirEntry) bool { return entry.IsDir() && isPortable(entry.Name()) })
	return append([]string{""}, names...), err
}

// Files returns the cassettes of a scope.
func (f *Folder) Files(scope string) ([]string, error) { return f.files(f.ScopeDir(scope)) }

func (f *Folder) files(dir string) ([]string, error) {
	return f.list(dir, func(entry fs.DirEntry) bool { return !entry.IsDir() && isCassette(entry.Name()) })
}

func (f *Folder) list(dir string, keep func(fs.DirEntry) bool) (names []string, err error) {
	entries, err := os.ReadDir(f.Path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if keep(entry) {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names, err
}

// name returns the name that a take knows a file by.
func (f *Folder) name(file string) string { return path.Join(f.base, file) }
