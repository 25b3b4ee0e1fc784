package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// A Reader goes through a whole folder without holding it in memory: each request of a
// conversation repeats the last, so together they may be a hundred times the folder's size.
// It is safe for concurrent use.
//
// What it reads is clean of the secrets that are known at the time. A later file may
// reveal another; see [UntilClean].
type Reader struct {
	folder *Folder
	pieces pieceCache
}

// Reader returns a reader of the folder.
func (f *Folder) Reader() *Reader {
	r := &Reader{folder: f}
	r.pieces.contents.Room = 48 << 20 // the files of one conversation are not read together
	return r
}

// UntilClean calls read again for as long as it teaches the policy new secrets.
func UntilClean[T any](policy *match.Policy, read func() (T, error)) (result T, err error) {
	_, err = policy.Scrubber().UntilSettled(func() (err error) {
		result, err = read()
		return err
	})
	return result, err
}

// A Ref leads back to an exchange that was read.
type Ref struct {
	reader *Reader
	file   string
	index  int
	kept   *exchange.Exchange
}

// Read returns the exchange again.
func (ref Ref) Read() (exchange.Exchange, error) {
	if ref.kept != nil {
		return *ref.kept, nil
	}
	entries, err := ref.reader.read(ref.file)
	if err != nil {
		return exchange.Exchange{}, err
	}
	if ref.index >= len(entries) {
		return exchange.Exchange{}, fmt.Errorf("%s changed while it was read; try again", ref.reader.folder.Path(ref.file))
	}
	return entries[ref.index].Exchange, nil
}

func (r *Reader) read(file string) ([]Entry, error) {
	return r.folder.readWith(&r.pieces, file, r.folder.policy.Clean)
}

// Forget frees what the reader keeps only for speed.
func (r *Reader) Forget() { r.pieces.contents.Clear() }

// Map returns what keep makes of each exchange in some files, in the order that they
// were recorded. It calls keep from several goroutines.
func Map[T any](r *Reader, files []string, keep func(Entry, Ref) T) ([]T, error) {
	const mostToReread = 8 // a file with more exchanges would be parsed once for each
	type timed struct {
		at    time.Time
		value T
	}
	found, errs := make([][]timed, len(files)), make([]error, len(files))
	parallel.Each(len(files), runtime.GOMAXPROCS(0), func(i int) {
		var entries []Entry
		entries, errs[i] = r.read(files[i])
		for j, e := range entries {
			ref := Ref{reader: r, file: e.File, index: j}
			if len(entries) > mostToReread {
				ref.kept = &entries[j].Exchange
			}
			found[i] = append(found[i], timed{e.At, keep(e, ref)})
		}
	})
	all := slices.Concat(found...)
	slices.SortStableFunc(all, func(a, b timed) int { return a.at.Compare(b.at) })
	values := make([]T, len(all))
	for i, d := range all {
		values[i] = d.value
	}
	return values, errors.Join(errs...)
}

// IsManifest reports whether a file has the name of a folder's [Manifest].
func IsManifest(file string) bool { return file == manifestFile }

// HasManifest reports whether dir holds a [Manifest].
func HasManifest(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, manifestFile))
	return err == nil
}

// IsNamedByDigest reports whether a file has the kind of name that retake gives a cassette.
func IsNamedByDigest(file string) bool { return isCassette(file) && hasDigest(file) }
