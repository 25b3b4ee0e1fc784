package store

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/staging"
)

// Places names exchanges by file and by index in the file. No indexes stands for
// the whole file.
type Places map[string][]int

// Count returns how many recordings the places name. A whole file counts as one.
func (p Places) Count() (n int) {
	for _, indexes := range p {
		n += max(1, len(indexes))
	}
	return n
}

// IsRecording reports whether a file of the folder is a cassette, even a damaged one, as
// opposed to some other YAML file of the user's.
func (f *Folder) IsRecording(file string) bool {
	if family, _ := parseName(file); family != "" {
		return true
	}
	exchanges, err := ReadFile(f.Path(file))
	return err == nil && len(exchanges) > 0
}

// Prune removes exchanges from the folder, all together. They are kept for `retake undo`.
func (f *Folder) Prune(unused Places) error {
	// What is kept for undo must hold no secret.
	fixed, err := f.Fix(slices.Sorted(maps.Keys(unused)))
	if err != nil {
		return err
	}
	renamed := Places{}
	for file, indexes := range unused {
		renamed[cmp.Or(fixed[file], file)] = indexes
	}
	files := staging.New(f.root)
	if err := f.stageWithout(files, renamed); err != nil {
		files.MarkIncomplete()
		return errors.Join(err, files.Close())
	}
	defer f.forgetAll()
	return files.Publish()
}

// stageWithout stages each file without the exchanges at places, or its removal
// if that leaves none.
func (f *Folder) stageWithout(files *staging.Area, places Places) error {
	for file, indexes := range places {
		var kept []exchange.Exchange
		var head heading
		if len(indexes) > 0 {
			all, exchanges, err := f.readClean(file)
			if err != nil {
				return err
			}
			for i, e := range exchanges {
				if !slices.Contains(indexes, i) {
					head, kept = all, append(kept, e)
				}
			}
		}
		if err := f.stageFile(files, file, head, kept); err != nil {
			return err
		}
	}
	return nil
}

// readClean reads a file, and removes the secrets that today's scrubber finds in it.
func (f *Folder) readClean(file string) (heading, []exchange.Exchange, error) {
	head, exchanges, err := f.pieces.readCassette(f.Path(file))
	for i := 0; i < len(exchanges) && err == nil; i++ {
		exchanges[i], err = f.policy.Clean(exchanges[i])
	}
	head.Scope = f.policy.Scrubber().Text(head.Scope)
	return head, exchanges, err
}

// stageFile stages a cassette with its pieces or, with no exchanges, its removal.
func (f *Folder) stageFile(files *staging.Area, file string, head heading, exchanges []exchange.Exchange) error {
	if len(exchanges) == 0 {
		return files.Stage(f.name(file), nil)
	}
	d := draft{head: f.marshalHeading(head), address: f.policy.Prepare(exchanges[0]).Address()}
	for _, e := range exchanges {
		it, pieces, err := f.encode(e, f.policy.Prepare(e))
		for _, p := range pieces {
			if name := f.name(path.Join(path.Dir(file), p.name)); !files.Has(name) {
				err = cmp.Or(err, files.Stage(name, p.content))
			}
		}
		if err != nil {
			return err
		}
		d.items = append(d.items, it)
	}
	return d.save(files, f.name(file))
}
