// Package store keeps cassettes on disk. A [Folder] holds one file for each distinct
// request, with that request's replies in order, and a [Take] adds one run's
// exchanges to it.
//
// The files are go-vcr cassettes, version 2, with a few keys of their own.
package store

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/internal/leaf/memo"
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

	listings sync.Map // of *listing, by scope folder
	loaded   memo.Cache[string, []Recording]
	pieces   pieceCache
	headings memo.Cache[heading, []byte]
}

// An Entry is an exchange and the place where it is stored.
type Entry struct {
	exchange.Exchange
	// File is the cassette's slash-separated path in its folder.
	File string
	// Index is the exchange's position among the Count that the file holds.
	Index, Count int
	// Scope is the scope's true name, without its secrets, if its folder has another.
	Scope string

	command string
	info    fs.FileInfo // of the file, when it was read
	proven  bool        // its request is known by its checksum, and was not read
}

// A Recording is an entry whose request is ready to be compared.
type Recording struct {
	Entry
	// Prepared is shared by neighbours in a file whose requests are alike in every way.
	Prepared *match.Request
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

// name returns the name that a take knows a file by.
func (f *Folder) name(file string) string { return path.Join(f.base, file) }

// read reads a file, and cleans its requests in case another tool wrote them.
func (f *Folder) read(file string) ([]Entry, error) {
	return f.readWith(&f.pieces, file, func(e exchange.Exchange) (_ exchange.Exchange, err error) {
		f.policy.Scrubber().LearnHeader(e.Request.Header)
		e.Request, err = f.policy.CleanRequest(e.Request)
		return e, err
	})
}

func (f *Folder) readWith(pieces *pieceCache, file string, clean func(exchange.Exchange) (exchange.Exchange, error)) ([]Entry, error) {
	info, err := os.Stat(f.Path(file))
	if err != nil {
		return nil, err
	}
	head, exchanges, err := pieces.readCassette(f.Path(file))
	if err != nil && f.isUsersOwn(file) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(exchanges))
	for i, e := range exchanges {
		if e, err = clean(e); err != nil {
			return nil, &DamagedError{f.Path(file), err}
		}
		entries[i] = Entry{Exchange: e, File: file, Index: i, Count: len(exchanges), Scope: head.Scope, command: head.Command, info: info}
	}
	return entries, nil
}

// isUsersOwn reports whether a file that is no readable cassette was never meant as one,
// such as an openapi.yaml.
func (f *Folder) isUsersOwn(file string) bool {
	text, err := os.ReadFile(f.Path(file))
	if err != nil || hasDigest(file) || len(text) == 0 {
		return false
	}
	// Every tool's cassettes have such a key. One that was cut short may have only its version.
	return !bytes.Contains(text, []byte("interactions:")) && !bytes.Contains(text, []byte(`interactions":`)) && !bytes.HasPrefix(text, []byte("version: "))
}

func (f *Folder) prepare(file string) (recordings []Recording, size int, err error) {
	entries, err := f.read(file)
	for i, e := range entries {
		r := Recording{Entry: e}
		if i > 0 && e.Request.Equal(entries[i-1].Request) && e.At.Sub(recordings[i-1].Prepared.At).Abs() < 10*time.Second {
			r.Prepared = recordings[i-1].Prepared
		} else {
			r.Prepared = f.policy.Prepare(e.Exchange)
		}
		recordings = append(recordings, r)
		size += 4*len(e.Request.Body) + len(e.Response.Body) + 2048 // a request has several forms
	}
	return recordings, size, err
}

// load returns the recordings in some files, in the order they were made. With an error
// for those that are damaged, it still returns the others'.
func (f *Folder) load(files []string) (recordings []Recording, errs error) {
	for _, file := range files {
		found, err := f.loaded.Load(file, func() ([]Recording, int, error) { return f.prepare(file) })
		if len(files) == 1 && err == nil {
			return found, nil
		}
		recordings = append(recordings, found...)
		if !errors.Is(err, fs.ErrNotExist) {
			errs = errors.Join(errs, err)
		}
	}
	slices.SortStableFunc(recordings, func(a, b Recording) int { return byArrival(a.Entry, b.Entry) })
	return recordings, errs
}

func byArrival(a, b Entry) int { return a.At.Compare(b.At) }

// Entries returns the exchanges of a scope in the order they were recorded. With
// an error for its damaged files, it still returns those of the others.
func (f *Folder) Entries(scope string) ([]Entry, error) {
	files, err := f.Files(scope)
	entries, errs := make([][]Entry, len(files)), make([]error, len(files))
	parallel.Each(len(files), runtime.GOMAXPROCS(0), func(i int) { entries[i], errs[i] = f.read(files[i]) })
	all := slices.Concat(entries...)
	slices.SortStableFunc(all, byArrival)
	return all, errors.Join(err, errors.Join(errs...))
}

// Scopes returns the folder's scopes, starting with "", by names that are made of their
// folders' names. A scope's steps follow it.
func (f *Folder) Scopes() ([]string, error) {
	scopes, top := []string{""}, f.list("")
	for _, dir := range slices.Sorted(maps.Keys(top.dirs)) {
		scopes = append(append(scopes, dir), f.stepsIn(dir, dir)...)
	}
	return scopes, top.err
}

// Steps returns the scopes of the steps inside a scope, at any depth.
func (f *Folder) Steps(scope string) []string { return f.stepsIn(scope, f.ScopeDir(scope)) }

func (f *Folder) stepsIn(scope, dir string) (steps []string) {
	for _, call := range slices.Sorted(maps.Keys(f.current(dir).dirs)) { // an error is met again when the scope is read
		if exchange.IsCall(call) {
			step := exchange.Scope{Name: scope}.Step(call).Name
			steps = append(append(steps, step), f.stepsIn(step, path.Join(dir, call))...)
		}
	}
	return steps
}

// Files returns the cassettes of a scope.
func (f *Folder) Files(scope string) ([]string, error) {
	l := f.current(f.ScopeDir(scope))
	return slices.Clone(l.files), l.err
}
