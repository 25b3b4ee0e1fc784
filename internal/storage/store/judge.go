package store

import (
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// A verdict is what is known of a scope, apart from how the whole run went.
type verdict int

const (
	unknown     verdict = iota
	testPassed          // it is published, and replaces all that the scope had
	testFailed          // it replaces nothing
	followsTake         // it replaces all that the scope had if the take is published, and is else kept aside
	incomplete          // some of it could not be saved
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
	for _, s := range scopes {
		for _, d := range s.drafts {
			if d.pending {
				t.fail(t.save(s, d))
			}
		}
		// What could not be saved even once has no file.
		maps.DeleteFunc(s.drafts, func(_ match.Address, d *draft) bool { return !t.files.Has(t.folder.name(d.file)) })
	}
	if slices.ContainsFunc(scopes, func(s *scopeTake) bool { return len(s.drafts) > 0 }) {
		t.fail(t.saveManifest(true))
	}
	t.fail(t.fixOld(scopes))
	if slices.ContainsFunc(scopes, func(s *scopeTake) bool { return s.replacesAll() && len(t.view.listing(s.dir).files) > 0 }) {
		t.fail(t.files.Begin()) // a scope that asked for nothing has staged nothing yet
	}

	keptAside, err := t.files.End(func() func(string) bool {
		aside := map[string]bool{}
		succeeded = succeeded && t.err() == nil
		for _, s := range scopes {
			keep, err := t.judge(s, succeeded)
			t.fail(err)
			aside[path.Clean(t.folder.name(s.dir))] = keep || err != nil
		}
		return func(name string) bool {
			if dir := strings.TrimSuffix(path.Dir("./"+name), staging.SharedDir); isCassette(path.Base(name)) || dir != path.Dir("./"+name) {
				return aside[path.Clean(dir)]
			}
			return !succeeded || aside[path.Clean(t.folder.base)] // a fixture, or the routes
		}
	})
	t.fail(err)
	t.summary.KeptAside = keptAside
	t.folder.listings.Clear()
	t.folder.loaded.clear()
	return t.summary, t.err()
}

func (s *scopeTake) replacesAll() bool { return s.verdict == testPassed || s.verdict == followsTake }

// A group is some drafts, and the old recordings that they stand for together. Mostly it
// is one draft and one file. Under a mask, several requests may match the same recordings.
type group struct {
	drafts []*draft
	old    []oldEntry
}

func (s *scopeTake) groups() (groups []*group) {
	drafts := slices.SortedFunc(maps.Values(s.drafts), func(a, b *draft) int { return strings.Compare(a.file, b.file) })
	owners := map[place]*group{}
	for _, exact := range []bool{true, false} { // a recording belongs first to a draft with its very content
		for _, d := range drafts {
			if (len(d.old) > 0 && d.old[0].exact) != exact {
				continue
			}
			var g *group
			for _, old := range d.old {
				if owner := owners[old.place]; owner != nil && owner.old[0].exact == exact {
					g = owner
				}
			}
			if g == nil {
				g = &group{}
				groups = append(groups, g)
			}
			g.drafts = append(g.drafts, d)
			for _, old := range d.old {
				if owners[old.place] == nil {
					owners[old.place], g.old = g, append(g.old, old)
				}
			}
		}
	}
	return groups
}

// A change is what a group would do to the folder.
type change int

const (
	adds       change = iota // it is new, or has more replies after the same ones
	repeats                  // it has the same replies
	stopsShort               // it has the first few of them
	replaces                 // it has others
	contests                 // it has fewer, or the same in another order
	worsens                  // it ends in a failure, and has fewer successes
)

func (g *group) change() change {
	var now []outcome
	for _, d := range g.drafts {
		for _, it := range d.items {
			now = append(now, it.outcome)
		}
	}
	slices.SortStableFunc(now, func(a, b outcome) int { return a.at.Compare(b.at) })
	same, successes, balance := 0, 0, map[match.Key]int{}
	for i, o := range now {
		if same == i && i < len(g.old) && o.reply == g.old[i].reply {
			same++
		}
		balance[o.reply]++
		if o.succeeded {
			successes++
		}
	}
	for _, old := range g.old {
		balance[old.reply]--
		if old.succeeded {
			successes--
		}
	}
	maps.DeleteFunc(balance, func(_ match.Key, n int) bool { return n == 0 })
	switch {
	case same == len(g.old) && same < len(now):
		return adds
	case !now[len(now)-1].succeeded && successes < 0:
		return worsens
	case same == len(g.old) && !slices.ContainsFunc(g.old, func(old oldEntry) bool { return old.lenient }):
		return repeats
	case same == len(g.old):
		return replaces // only to store the headers that now count
	case same == len(now):
		return stopsShort
	case len(balance) == 0 || len(now) < len(g.old) && slices.ContainsFunc(g.old, func(old oldEntry) bool { return old.succeeded }):
		return contests
	}
	return replaces
}

// judge stages all that a scope changes, and reports whether it is kept aside. The caller
// holds the folder's lock.
func (t *Take) judge(s *scopeTake, succeeded bool) (keepAside bool, err error) {
	if err := t.lookAgain(s); err != nil {
		return true, err
	}
	passed := s.verdict == testPassed || succeeded && s.verdict != testFailed
	keepAside = s.verdict == followsTake && !passed
	kept, gone := maps.Clone(s.replayed), Places{}
	var repeated []*draft
	for _, g := range s.groups() {
		what, file := g.change(), g.drafts[0].file
		isOwn := s.replacesAll() || t.Command == "" || !slices.ContainsFunc(g.old, func(old oldEntry) bool { return old.command != t.Command })
		switch {
		case what == stopsShort && (!passed || !isOwn):
			what = repeats // the other replies may still be needed
		case what == worsens && s.verdict != followsTake && !t.importing:
			keepAside, t.summary.Failures = true, append(t.summary.Failures, file)
		case what == contests && !isOwn:
			keepAside, t.summary.Contested = true, append(t.summary.Contested, file)
		}
		keepAside = keepAside || what > repeats && !passed
		t.summary.count(s, g, what)
		for _, old := range g.old {
			kept[old.place] = what == repeats
			if what != repeats {
				gone[old.file] = append(gone[old.file], old.index)
			}
		}
		if what == repeats {
			repeated = append(repeated, g.drafts...)
		}
	}
	t.summary.countReplayed(s, gone)
	if s.replacesAll() {
		t.findUnasked(s, kept, gone)
	}
	if keepAside {
		err = t.hold(s)
	}
	return keepAside, errors.Join(err, t.stageChanges(s, repeated, gone, keepAside))
}

// findUnasked adds to gone the recordings of a scope that are not to be kept.
func (t *Take) findUnasked(s *scopeTake, kept map[place]bool, gone Places) {
	for _, file := range t.view.listing(s.dir).files {
		recordings, _ := t.view.load([]string{file})
		if _, content := parseName(file); recordings == nil && content != "" { // a damaged cassette, and not a file of the user's
			gone[file] = nil
		}
		for _, r := range recordings {
			if !kept[place{file, r.Index}] && !slices.Contains(gone[file], r.Index) {
				gone[file] = append(gone[file], r.Index)
			}
		}
	}
}

// stageChanges leaves the files of repeated drafts as they are, and takes what is gone
// out of the others.
func (t *Take) stageChanges(s *scopeTake, repeated []*draft, gone Places, keepAside bool) (err error) {
	for _, d := range repeated {
		delete(s.names, d.file)
		err = errors.Join(err, t.files.Unstage(t.folder.name(d.file)))
	}
	for _, d := range s.drafts {
		for _, old := range d.old {
			if s.names[old.file] {
				continue
			}
			err = errors.Join(err, t.files.Unstage(t.folder.name(old.file)))
			// A take that waits holds all of its scope, as the folder may change meanwhile.
			if _, changes := gone[old.file]; keepAside && !changes {
				content, readErr := os.ReadFile(t.folder.Path(old.file))
				err = errors.Join(err, readErr, t.files.Stage(t.folder.name(old.file), content))
			}
		}
	}
	maps.DeleteFunc(gone, func(file string, _ []int) bool { return s.names[file] })
	err = errors.Join(err, t.view.stageWithout(t.files, gone))
	if s.untidy || len(repeated) > 0 {
		err = errors.Join(err, t.files.Collect(t.folder.name(s.dir)))
	}
	return err
}
