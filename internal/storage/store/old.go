package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// newDraft starts the draft for a request, and finds what the folder holds for it.
func (t *Take) newDraft(s *scopeTake, request *match.Request, address match.Address, round string) (*draft, error) {
	head := heading{Command: t.Command}
	if s.name != s.dir {
		head.Scope = t.folder.policy.Scrubber().Text(s.name)
	}
	d := &draft{address: address, head: marshalHeading(head), round: round}
	found := t.findOld(s, d, request)
	d.file = t.chooseFile(s, d, request)
	s.drafts[address], s.names[d.file] = d, true

	// What was replayed of this request comes before what is added to it.
	for _, r := range found {
		if p := (place{r.File, r.Index}); s.replayed[p] && !s.copied[p] {
			s.copied[p] = true
			e, _ := t.folder.policy.Clean(r.Exchange) // only decoding can fail, and it is decoded
			it, pieces, err := encode(e)
			if err := cmp.Or(err, t.stagePieces(s, pieces, false)); err != nil {
				return nil, err
			}
			it.copied = true
			d.insert(round, it, t.folder.policy.Scrubber().Generation())
		}
	}
	// If the run is killed and its take accepted, these must not stay beside their replacement.
	for _, old := range d.old {
		if old.count == 1 && !s.names[old.file] {
			if err := t.files.Stage(t.folder.name(old.file), nil); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

// findOld sets what a draft would replace: the recordings with its very content or, with
// none, those that replay would serve for it. It returns them.
func (t *Take) findOld(s *scopeTake, d *draft, request *match.Request) (found []Recording) {
	policy := t.folder.policy
	d.old = nil
	for group := range t.view.candidates(s.dir, request, d.address, false) { // what is damaged is replaced or left
		var exact, loose []Recording
		var last *match.Request
		var matches, isExact bool
		for _, r := range group {
			if t.files.IsPlaced(t.folder.name(r.File)) {
				continue
			}
			if r.Prepared != last {
				address := r.Prepared.Address()
				last, isExact = r.Prepared, address.Content == d.address.Content
				matches = address == d.address || (isExact || !t.importing) && policy.Compare(r.Prepared, request, nil).Matches()
			}
			if matches && isExact {
				exact = append(exact, r)
			} else if matches && !s.replayed[place{r.File, r.Index}] {
				loose = append(loose, r)
			}
		}
		found = exact
		if exact == nil {
			found = loose
		}
		for _, r := range found {
			e, _ := policy.Clean(r.Exchange) // only decoding can fail, and it is decoded
			d.old = append(d.old, oldEntry{outcomeOf(e), place{r.File, r.Index}, r.Count, r.command, exact != nil, request.Strict && !e.Request.Strict})
		}
		if found != nil {
			break
		}
	}
	return found
}

// chooseFile picks a draft's file: the usual name, unless a person has given the old
// recording another, or an edit has put another request under the usual one.
func (t *Take) chooseFile(s *scopeTake, d *draft, request *match.Request) string {
	holdsOnlyOld := func(file string) bool {
		n := 0
		return slices.ContainsFunc(d.old, func(old oldEntry) bool {
			if old.file == file {
				n++
			}
			return old.file == file && n == old.count
		})
	}
	if len(d.old) > 0 {
		file := d.old[0].file
		if _, content := parseName(file); content == "" && holdsOnlyOld(file) && !s.names[file] {
			return file
		}
	}
	content, _ := digestsOf(d.address)
	taken := t.view.listing(s.dir).byContent[content]
	for file := fileName(s.dir, request, d.address); ; file = strings.TrimSuffix(file, ".yaml") + "-2.yaml" {
		if s.names[file] {
			continue
		}
		if !slices.Contains(taken, file) || holdsOnlyOld(file) {
			return file
		}
		if recordings, _ := t.view.load([]string{file}); recordings == nil { // it is damaged
			return file
		}
	}
}

// lookAgain finds the old recordings of a scope afresh, as another run may have changed
// them. The caller holds the folder's lock.
func (t *Take) lookAgain(s *scopeTake) error {
	was, now := t.view.listing(s.dir), t.view.list(s.dir)
	others := slices.DeleteFunc(now.files, func(file string) bool { return s.names[file] && t.files.IsPlaced(t.folder.name(file)) })
	changed := !slices.Equal(others, was.files)
	for _, d := range s.drafts {
		changed = changed || len(d.old) > 0 && t.view.modified(d.old[0].file).After(was.modified)
	}
	if !changed {
		return nil
	}
	t.view.forget(s.dir)
	for _, d := range s.drafts {
		exchanges, err := t.readDraft(d)
		if err != nil {
			return err
		}
		t.findOld(s, d, t.folder.policy.Prepare(exchanges[len(exchanges)-1]))
	}
	return nil
}

func (t *Take) readDraft(d *draft) ([]exchange.Exchange, error) {
	_, exchanges, err := t.view.pieces.readCassette(t.files.Path(t.folder.name(d.file)))
	return exchanges, err
}
