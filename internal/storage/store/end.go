package store

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// Publish ends the take of a run that succeeded. Each scope is put in place, unless it
// could not be saved whole, or would lose what may still be needed.
func (t *Take) Publish() (Summary, error) { return t.end(true) }

// Close ends the take of a run that failed. A scope that would replace anything is kept
// aside for `retake accept`. After [Take.Publish] it does nothing.
func (t *Take) Close() (Summary, error) { return t.end(false) }

func (t *Take) end(succeeded bool) (Summary, error) {
	t.gate.Lock()
	defer t.gate.Unlock()
	if t.ended {
		return t.summary, nil
	}
	t.ended = true
	t.sweep()
	scopes := slices.SortedFunc(maps.Values(t.scopes), func(a, b *scopeTake) int { return strings.Compare(a.dir, b.dir) })
	t.saveRest(scopes)
	t.fail(t.fixOld(scopes))
	if slices.ContainsFunc(scopes, func(s *scopeTake) bool { return s.replacesAll() && len(t.view.listing(s.dir).files) > 0 }) {
		t.fail(t.files.Begin()) // a scope that asked for nothing has staged nothing yet
	}
	if t.files.Begun() {
		keptAside, err := t.files.End(func() func(string) bool { return t.decide(scopes, succeeded) })
		t.fail(err)
		t.summary.KeptAside = keptAside
	} else {
		for _, s := range scopes {
			t.summary.countReplayed(s, nil)
		}
	}
	t.countFixtures()
	t.folder.forgetAll()
	return t.summary, t.err()
}

// saveRest saves the drafts that were put off, and the manifest.
func (t *Take) saveRest(scopes []*scopeTake) {
	for _, s := range scopes {
		for _, d := range s.drafts {
			if d.pending {
				t.failScope(s, t.save(s, d))
			}
		}
		// What could not be saved even once has no file.
		maps.DeleteFunc(s.drafts, func(_ match.Address, d *draft) bool { return !t.files.Has(t.folder.name(d.file)) })
	}
	if slices.ContainsFunc(scopes, func(s *scopeTake) bool { return len(s.drafts)+len(s.fixtures) > 0 }) {
		t.fail(t.saveManifest(true))
	}
}

// decide judges each scope, and returns the test of which staged files are kept aside. The
// caller holds the folder's lock.
func (t *Take) decide(scopes []*scopeTake, succeeded bool) (isAside func(name string) bool) {
	succeeded = succeeded && t.err() == nil
	asideDirs, fixtures := map[string]bool{}, map[string]bool{}
	for _, s := range scopes {
		if s != s.members[0] {
			continue
		}
		keepAside, err := t.judge(s.bundle, succeeded)
		t.fail(err)
		for _, member := range s.members {
			asideDirs[path.Clean(t.folder.name(member.dir))] = keepAside || err != nil
		}
		maps.Copy(fixtures, s.fixtures)
	}
	succeeded = succeeded && t.err() == nil
	return func(name string) bool {
		if dir, isPiece := staging.SharedBy(name); isPiece {
			return asideDirs[dir]
		}
		if isCassette(path.Base(name)) || fixtures[name] {
			return asideDirs[path.Dir(name)]
		}
		return !succeeded || asideDirs[path.Clean(t.folder.base)] // a workflow's fixture, or the routes
	}
}
