package store

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/match"
)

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
	worsens                  // it has a failure in place of a success
)

func (g *group) change() change {
	var was, now []outcome
	for _, old := range g.old {
		was = append(was, old.outcome)
	}
	for _, d := range g.drafts {
		for _, it := range d.items {
			now = append(now, it.outcome)
		}
	}
	slices.SortStableFunc(now, func(a, b outcome) int { return a.at.Compare(b.at) })
	lanesMatter := len(countReplies(was)) > 1 // then they say whose reply is whose
	isSame := func(a, b outcome) bool {
		return a.reply == b.reply && (!lanesMatter || a.lane.Places() == b.lane.Places())
	}
	same := 0 // how many replies both start with
	for same < min(len(was), len(now)) && isSame(was[same], now[same]) {
		same++
	}
	fewerSuccesses, moreFailures := successes(now) < successes(was), len(now)-successes(now) > len(was)-successes(was)
	switch {
	case same == len(was) && same < len(now):
		return adds
	case fewerSuccesses && (moreFailures || !now[len(now)-1].succeeded):
		return worsens
	case same == len(was) && !slices.ContainsFunc(g.old, func(old oldEntry) bool { return old.lenient }):
		return repeats
	case same == len(was):
		return replaces // only to store the headers that now count
	case same == len(now):
		return stopsShort
	case maps.Equal(countReplies(was), countReplies(now)), len(now) < len(was) && successes(was) > 0:
		return contests
	}
	return replaces
}

func successes(outcomes []outcome) (n int) {
	for _, o := range outcomes {
		if o.succeeded {
			n++
		}
	}
	return n
}

func countReplies(outcomes []outcome) map[match.Key]int {
	counts := map[match.Key]int{}
	for _, o := range outcomes {
		counts[o.reply]++
	}
	return counts
}

// A plan is what publishing a scope would do with the recordings that the folder has.
type plan struct {
	kept      map[place]bool
	gone      Places
	repeated  []*draft // they need no file, as the folder has the same
	keepAside bool
}

// judge stages all that a bundle changes, and reports whether it is kept aside. The caller
// holds the folder's lock.
func (t *Take) judge(b *bundle, succeeded bool) (keepAside bool, err error) {
	passed := b.verdict == testPassed || b.verdict == partPassed || succeeded && b.verdict != testFailed && b.verdict != pinned
	keepAside = b.worsensFixture || !passed && (b.verdict == followsTake || b.replacesFixture)
	removes := b.replacesFixture
	plans := make([]*plan, len(b.members))
	for i, s := range b.members {
		if err := t.lookAgain(s); err != nil {
			return true, err
		}
		plans[i] = t.plan(s, passed)
		keepAside = keepAside || plans[i].keepAside || s.isWhole && !passed
		removes = removes || len(plans[i].gone) > 0
	}
	// What it has placed must come with the rest, so that undo takes that back too.
	if keepAside || removes {
		err = t.hold(b.members[0])
	}
	for i, s := range b.members {
		plans[i].keepAside = keepAside
		err = errors.Join(err, t.stagePlan(s, plans[i]))
		if !keepAside && !slices.ContainsFunc(b.members, (*scopeTake).hasAsked) {
			t.summary.Removed += len(plans[i].gone)
		}
	}
	return keepAside, err
}

func (s *scopeTake) hasAsked() bool { return len(s.drafts)+len(s.replayed) > 0 }

// plan works out what publishing a scope would do. passed says that the scope's test, or else
// the whole run, went well.
func (t *Take) plan(s *scopeTake, passed bool) *plan {
	p := &plan{kept: maps.Clone(s.replayed), gone: Places{}}
	for _, g := range s.groups() {
		t.judgeGroup(s, g, passed, p)
	}
	t.summary.countReplayed(s, p.gone)
	if s.replacesAll() {
		t.findUnasked(s, p)
	}
	return p
}

// judgeGroup adds a group to its scope's plan.
func (t *Take) judgeGroup(s *scopeTake, g *group, passed bool, p *plan) {
	what, file := g.change(), g.drafts[0].file
	// Another command's replies may belong to a test that this one did not run.
	isOwn := s.replacesAll() || t.Command == "" || !slices.ContainsFunc(g.old, func(old oldEntry) bool { return old.command != t.Command })
	switch {
	case what == stopsShort && (!passed || !isOwn || s.verdict == partPassed):
		what = repeats // the other replies may still be needed
	case what == worsens && s.verdict != followsTake && !t.importing:
		p.keepAside = true
		t.summary.Failures = append(t.summary.Failures, file)
	case what == contests && !isOwn:
		p.keepAside = true
		t.summary.Contested = append(t.summary.Contested, file)
	case s.verdict == pinned && !slices.ContainsFunc(g.old, func(old oldEntry) bool { return old.succeeded }):
	case what != adds && what != repeats && !passed:
		p.keepAside = true
	}
	t.summary.count(s, g, what)
	if what == repeats {
		p.repeated = append(p.repeated, g.drafts...)
	}
	for _, old := range g.old {
		p.kept[old.place] = what == repeats
		if what != repeats {
			p.gone[old.file] = append(p.gone[old.file], old.index)
		}
	}
}

// findUnasked adds to a plan the removal of all that it does not keep.
func (t *Take) findUnasked(s *scopeTake, p *plan) {
	counts := map[string]int{} // of the exchanges in the files that have been read
	for _, d := range s.drafts {
		for _, old := range d.old {
			counts[old.file] = old.count
		}
	}
	for _, file := range t.view.listing(s.dir).files {
		count, known := counts[file]
		if !known && s.names[file] {
			continue
		} else if !known {
			recordings, _ := t.view.load([]string{file})
			count = len(recordings)
		}
		if count == 0 && hasDigest(file) { // a damaged cassette, and not a file of the user's
			p.gone[file] = nil
		}
		for index := range count {
			if !p.kept[place{file, index}] && !slices.Contains(p.gone[file], index) {
				p.gone[file] = append(p.gone[file], index)
			}
		}
	}
}

// stagePlan leaves the files of repeated drafts as they are, and takes what is gone out of
// the others.
func (t *Take) stagePlan(s *scopeTake, p *plan) (err error) {
	for _, d := range p.repeated {
		delete(s.names, d.file)
		err = errors.Join(err, t.files.Unstage(t.folder.name(d.file)))
	}
	for file := range s.superseded {
		if !s.names[file] {
			err = errors.Join(err, t.files.Unstage(t.folder.name(file)))
		}
	}
	err = errors.Join(err, t.stageKept(s, p))
	maps.DeleteFunc(p.gone, func(file string, _ []int) bool { return s.names[file] })
	err = errors.Join(err, t.view.stageWithout(t.files, p.gone))
	if s.untidy || len(p.repeated) > 0 {
		err = errors.Join(err, t.tidy(s))
	}
	return err
}

// stageKept makes sure of the old files that a scope keeps as they are.
func (t *Take) stageKept(s *scopeTake, p *plan) error {
	var files []string
	for at, isKept := range p.kept {
		if _, changes := p.gone[at.file]; isKept && !changes && !s.names[at.file] {
			files = append(files, at.file)
		}
	}
	slices.Sort(files)
	names := make([]string, 0, len(files))
	for _, file := range slices.Compact(files) {
		names = append(names, t.folder.name(file))
	}
	if p.keepAside { // a take that waits holds all of its scope, as the folder may change meanwhile
		return t.files.Include(names)
	}
	return t.files.Adopt(names)
}
