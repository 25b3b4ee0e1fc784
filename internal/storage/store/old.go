package store

import (
	"cmp"
	"os"
	"path"
	"slices"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// startDraft adds the new draft for a request to its scope, and finds what the folder holds for it.
func (t *Take) startDraft(s *scopeTake, request *match.Request, d *draft) error {
	head := heading{Command: t.Command}
	if s.name != s.dir {
		head.Scope = t.folder.policy.Scrubber().Text(s.name)
	}
	d.head = t.folder.marshalHeading(head)
	found := t.findOld(s, d, request)
	d.file = t.chooseFile(s, d, request)
	s.drafts[d.address], s.names[d.file] = d, true

	if err := t.copyReplayed(s, d, found, request.Caller); err != nil {
		return err
	}
	return t.supersede(s, d)
}

// copyReplayed puts what was replayed of a request before what the take adds to it.
func (t *Take) copyReplayed(s *scopeTake, d *draft, found []Recording, caller []string) error {
	for _, r := range found {
		p := place{r.File, r.Index}
		if !s.replayed[p] || s.copied[p] {
			continue
		}
		s.copied[p] = true
		generation := t.folder.policy.Scrubber().Generation()
		e, _ := t.folder.policy.Clean(r.Exchange) // only decoding can fail, and it is decoded
		e.Request.Caller = caller                 // it was served to this run, whose client may be another
		it, pieces, err := t.folder.encode(e, t.folder.policy.Prepare(e))
		if err := cmp.Or(err, t.stagePieces(s, pieces, false)); err != nil {
			return err
		}
		it.copied = true
		d.insert(d.round, it, generation)
	}
	return nil
}

// supersede stages the removal of the files that a draft stands for. If the run is killed
// and its take accepted, they must not stay beside their replacement.
func (t *Take) supersede(s *scopeTake, d *draft) error {
	for _, old := range d.old {
		switch {
		case s.names[old.file] || s.superseded[old.file]:
		case d.replacesFile(old.file):
			s.superseded[old.file] = true
			if err := t.files.Stage(t.folder.name(old.file), nil); err != nil {
				return err
			}
		default: // the file also holds other requests, and is rewritten only as the take ends
			if err := t.files.Begin(); err != nil {
				return err
			}
			t.files.MarkUnsettled()
		}
	}
	return nil
}

// replacesFile reports whether all that a file holds is among the draft's old entries.
func (d *draft) replacesFile(file string) bool {
	n := 0
	for _, old := range d.old {
		if old.file != file {
			continue
		}
		n++
		if n == old.count {
			return true
		}
	}
	return false
}

// findOld sets what a draft would replace, and returns it.
func (t *Take) findOld(s *scopeTake, d *draft, request *match.Request) []Recording {
	policy := t.folder.policy
	found, exact := t.searchOld(s, request, d.address)
	found = t.withoutOthersSessions(d, found)
	d.old = nil
	for _, r := range found {
		generation := policy.Scrubber().Generation()
		stored := r.Exchange
		stored.Request.Body = nil        // it was cleaned as it was read, and may be long
		clean, _ := policy.Clean(stored) // only decoding can fail, and it is decoded
		old := oldEntry{
			outcome: outcomeOf(clean), place: place{r.File, r.Index}, count: r.Count, info: r.info, command: r.command,
			exact: exact, lenient: request.Strict && !r.Request.Strict, cleanAt: -1,
		}
		if r.proven && clean.Equal(stored) && generation == d.generation {
			old.cleanAt = generation
		}
		d.old = append(d.old, old)
	}
	return found
}

// searchOld returns the recordings with a request's very content or, with none, those that
// replay would serve for it.
func (t *Take) searchOld(s *scopeTake, request *match.Request, address match.Address) (found []Recording, isExact bool) {
	if r, ok := t.view.proven(s.dir, request, address); ok && !t.files.IsPlaced(t.folder.name(r.File)) {
		return []Recording{r}, true
	}
	for group := range t.view.candidates(s.dir, request, address, false) { // what is damaged is replaced or left
		var exact, loose []Recording
		var last *match.Request
		var matches, sameContent bool
		for _, r := range group {
			if t.files.IsPlaced(t.folder.name(r.File)) {
				continue
			}
			if r.Prepared != last {
				last = r.Prepared
				stored := last.Address()
				sameContent = stored.Content == address.Content
				matches = stored == address || (sameContent || !t.importing) && t.folder.policy.Compare(last, request, nil).Matches()
			}
			if matches && sameContent {
				exact = append(exact, r)
			} else if matches && !s.replayed[place{r.File, r.Index}] {
				loose = append(loose, r)
			}
		}
		if exact != nil {
			return exact, true
		}
		if loose != nil {
			return loose, false
		}
	}
	return nil, false
}

// chooseFile picks a draft's file: the usual name, unless a person has given the old
// recording another, or an edit has put another request under the usual one.
func (t *Take) chooseFile(s *scopeTake, d *draft, request *match.Request) string {
	if len(d.old) > 0 {
		file := d.old[0].file
		if !hasDigest(file) && d.replacesFile(file) && !s.names[file] {
			return file
		}
	}
	content, _ := digestsOf(d.address)
	taken := t.view.listing(s.dir).byContent[content]
	for file := fileName(s.dir, request, d.address); ; file = nextName(file) {
		if s.names[file] {
			continue
		}
		if !slices.Contains(taken, file) || d.replacesFile(file) {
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
	if !t.hasChanged(s) {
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

// hasChanged reports whether anyone but the take has changed a scope's folder since it was read.
func (t *Take) hasChanged(s *scopeTake) bool {
	for _, d := range s.drafts {
		for i, old := range d.old {
			if i > 0 && old.file == d.old[i-1].file {
				continue
			}
			if info, err := os.Stat(t.view.Path(old.file)); err != nil || !staging.Unchanged(old.info, info) {
				return true
			}
		}
	}
	now := t.view.list(s.dir).files // a folder that cannot be read has changed, unless it was empty
	others := slices.DeleteFunc(now, func(file string) bool { return s.names[file] && t.files.IsPlaced(t.folder.name(file)) })
	return !slices.Equal(others, t.view.listing(s.dir).files)
}

func (t *Take) readDraft(d *draft) ([]exchange.Exchange, error) {
	_, exchanges, err := t.view.pieces.readCassette(t.files.Path(t.folder.name(d.file)))
	return exchanges, err
}

// isKnownClean reports whether an old entry's file is sure to hold no secret, without
// reading it again.
func (t *Take) isKnownClean(s *scopeTake, old oldEntry) bool {
	scrubber, base := t.folder.policy.Scrubber(), path.Base(old.file)
	return old.cleanAt == scrubber.Generation() && scrubber.Text(s.name) == s.name && scrubber.FileName(base) == base
}
