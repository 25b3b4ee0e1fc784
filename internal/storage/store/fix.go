package store

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/staging"
)

// Fix rewrites those of some cassettes that today's scrubber would change, and renames
// them to fit. It returns the new name of each. What it replaces is not kept for undo,
// since that would keep the secret. A file that cannot be read is left alone.
//
// The files in stained, by their paths on disk, have a secret that may lie outside their
// exchanges, as in a comment. They are always rewritten.
func (f *Folder) Fix(files []string, stained ...string) (fixed map[string]string, err error) {
	area := staging.New(f.root)
	fixed = map[string]string{}
	// A credential in one file's headers may stand in another's body.
	_, err = f.policy.Scrubber().UntilSettled(func() (err error) {
		for _, file := range files {
			err = cmp.Or(err, f.fix(area, file, slices.Contains(stained, f.Path(file)), fixed))
		}
		return err
	})
	if err != nil {
		area.MarkIncomplete()
		return nil, errors.Join(err, area.Close())
	}
	for _, file := range fixed {
		err = errors.Join(err, area.Collect(f.name(path.Dir(file))))
	}
	return fixed, errors.Join(err, area.Overwrite())
}

func (f *Folder) fix(area *staging.Area, file string, holdsSecret bool, fixed map[string]string) error {
	scrubber := f.policy.Scrubber()
	head, stored, err := f.pieces.readCassette(f.Path(file))
	if err != nil {
		return nil //nolint:nilerr // replay and scan report it
	}
	dir := f.fixedDir(path.Dir(file), head.Scope)
	base := scrubber.FileName(path.Base(file))
	holdsSecret = holdsSecret || dir != path.Dir(file) || base != path.Base(file)
	clean := slices.Clone(stored)
	for i, e := range stored {
		if clean[i], err = f.policy.Clean(e); err != nil {
			return nil //nolint:nilerr // likewise
		}
		// Dropping a header that is only noise is no reason to rewrite a file.
		holdsSecret = holdsSecret || !withoutHeaders(clean[i]).Equal(withoutHeaders(e)) || f.policy.HeadersHoldSecret(e)
	}
	if !holdsSecret {
		return nil
	}
	name := path.Join(dir, base)
	if _, content := parseName(file); content != "" {
		request := f.policy.Prepare(clean[0])
		name = fileName(dir, request, request.Address())
	}
	if earlier, ok := fixed[file]; ok {
		delete(fixed, file)
		if err := area.Unstage(f.name(earlier)); err != nil {
			return err
		}
	}
	for name != file && (area.Has(f.name(name)) || !f.modified(name).IsZero()) { // requests that differed only in a secret
		name = nextName(name)
	}
	fixed[file], head.Scope = name, scrubber.Text(head.Scope)
	if name != file {
		err = area.Stage(f.name(file), nil)
	}
	return cmp.Or(err, f.stageFile(area, name, head, clean))
}

func withoutHeaders(e exchange.Exchange) exchange.Exchange {
	e.Request.Header, e.Response.Header = nil, nil
	return e
}

// fixedDir returns the name that a scope's folder should have. scope is its true name, if
// that is another.
func (f *Folder) fixedDir(dir, scope string) string {
	if top, steps, isStep := strings.Cut(dir, "/"); isStep {
		return path.Join(f.fixedDir(top, exchange.TopScope(scope)), steps)
	}
	clean := f.policy.Scrubber().FileName(dir)
	if clean == dir {
		return dir
	}
	// A digest of the true name lets replay find the folder, so it must stay.
	digest := dir[max(0, len(dir)-scopeDigits):]
	if scope == "" && (!strings.HasSuffix(dir, "-"+digest) || strings.Trim(digest, "0123456789abcdef") != "") {
		return f.newScopeDir(dir)
	}
	name := cmp.Or(scope, strings.TrimSuffix(dir, "-"+digest))
	return slug(f.policy.Scrubber().FileName(name), 72) + "-" + digest
}

// fixOld fixes the old files that a take has met, and all those of its small scopes.
func (t *Take) fixOld(scopes []*scopeTake) error {
	files := map[string]bool{}
	for _, s := range scopes {
		if all := t.view.listing(s.dir).files; len(all) <= smallScope {
			for _, file := range all {
				files[file] = true
			}
		}
		for _, d := range s.drafts {
			for _, old := range d.old {
				files[old.file] = !t.isKnownClean(s, old)
			}
		}
	}
	maps.DeleteFunc(files, func(_ string, mayHoldSecret bool) bool { return !mayHoldSecret })
	fixed, err := t.view.Fix(slices.Sorted(maps.Keys(files)))
	for _, s := range scopes {
		for _, p := range slices.Collect(maps.Keys(s.replayed)) {
			if name, ok := fixed[p.file]; ok {
				delete(s.replayed, p)
				s.replayed[place{name, p.index}] = true
			}
		}
	}
	t.summary.Fixed = len(fixed)
	return err
}
