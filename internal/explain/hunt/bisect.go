package hunt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/retake/retake/internal/explain/hunt/changepoint"
	"github.com/retake/retake/internal/storage/scrub"
)

// A Bisection is the search of one failed take for the reply at fault.
type Bisection struct {
	Original *Original
	// MaxCalls is the most live model calls that it may make.
	MaxCalls int
	// Keep, if set, is a folder that gets each fork, as Keep/1, Keep/2 and so on.
	Keep string
	// Words is the subject's command line. A bisection that was cut short is taken up by one
	// with equal words.
	Words []string
	// OnFork is told of each fork before it starts, and of what is known so far.
	OnFork func(at int, sofar *Finding)

	search  *changepoint.Search
	finding *Finding
	kept    Log
	// These leave out what an earlier bisection, which this one resumes, has done.
	spent int // live calls
	made  int // forks
}

// DefaultBudget returns the number of live calls that a bisection of the take may make.
func (o *Original) DefaultBudget() int { return changepoint.Budget(len(o.calls)) }

// Prepare finds what would stop the search, before anything is called or written. It returns
// the number of forks that it takes over from an earlier one.
func (b *Bisection) Prepare() (resumed int, _ error) {
	o := b.Original
	switch {
	case b.MaxCalls < 0:
		return 0, fmt.Errorf("--max-calls %d: give a number from 0 up", b.MaxCalls)
	case o.logged.Outcome == Passed:
		return 0, fmt.Errorf("%s passed, so no reply of it is at fault; name a take that failed", o.dir)
	}
	if err := o.checkFolder(b.Keep); err != nil {
		return 0, err
	}
	b.search = changepoint.New(len(o.calls))
	b.finding = &Finding{Take: o.dir, Calls: len(o.calls), Key: b.key(), Passing: map[string]string{}}
	earlier, _ := readFinding(o.dir) // one that cannot be read is replaced
	if earlier != nil && earlier.Ending == Unfinished && earlier.Key == b.finding.Key && earlier.isSound(len(o.calls)) {
		b.resume(earlier)
	}
	b.finding.MaxCalls = b.MaxCalls
	b.conclude(Unfinished)
	return b.finding.Forks, nil
}

// key is a digest of the command line and the take.
func (b *Bisection) key() string {
	calls := b.Original.calls
	text := fmt.Sprint(b.Words, len(calls), calls[len(calls)-1].At.UTC())
	return scrub.Digest(b.Original.policy.Scrubber().Text(text))[:8]
}

func (b *Bisection) resume(earlier *Finding) {
	b.finding = earlier
	for _, c := range earlier.Evidence {
		for outcome, n := range map[Outcome]int{Passed: c.Passed, Failed: c.Failed, Inconclusive: c.Inconclusive} {
			for range n {
				b.search.Add(c.At, outcome)
			}
		}
	}
}

// Run forks the take until it has an answer, or has spent its budget. With an error, it
// still returns what it has found, or nil if that is nothing.
func (b *Bisection) Run(ctx context.Context) (*Finding, error) {
	ending, err := b.forkUntilDone(ctx)
	if b.finding.Forks == 0 {
		return nil, err
	}
	b.conclude(ending)
	return b.finding, errors.Join(err, b.save())
}

func (b *Bisection) forkUntilDone(ctx context.Context) (Ending, error) {
	// Each run starts with a whole replay, which is free. It shows that the take replays, and how it fails.
	for at := len(b.Original.calls) + 1; at > 0; at = b.search.Next() {
		if b.spent+b.search.Cost(at) > b.MaxCalls {
			return OutOfBudget, nil
		}
		b.OnFork(at, b.finding)
		fork, err := b.fork(ctx, at)
		if err != nil {
			return Unfinished, err
		}
		if fork.isOverBudget {
			return OutOfBudget, nil
		}
		b.note(at, fork)
		if err := b.save(); err != nil {
			return Unfinished, err
		}
	}
	switch {
	case b.search.Culprit() > 0:
		return Found, nil
	case b.search.IsBlocked(), b.search.HasNoCulprit() && b.search.IsSkewed():
		return Blocked, nil
	case b.search.HasNoCulprit():
		return NoCulprit, nil
	}
	return OutOfForks, nil
}

func (b *Bisection) fork(ctx context.Context, at int) (Fork, error) {
	b.made++
	dir := ""
	if b.Keep != "" {
		dir = takeDir(b.Keep, b.made)
	}
	change := Change{At: at, MaxCalls: new(b.MaxCalls - b.spent)}
	fork, err := b.Original.Fork(ctx, dir, change)
	b.spent += fork.Live
	b.finding.LiveCalls += fork.Live
	if err != nil {
		return fork, err
	}
	if err := b.keep(fork.Take); err != nil {
		return fork, err
	}
	fork.Take = b.judge(at, fork)
	if b.made > 1 {
		return fork, nil
	}
	if fork.Outcome == Failed {
		b.Original.subject.focus(fork.Take)
	}
	return fork, b.Original.Verify(fork, change)
}

// judge returns a fork's take with the outcome that counts as evidence. A failure that is
// not like the original's would blur the counts, or pass for the effect of a kept reply.
func (b *Bisection) judge(at int, fork Fork) Take {
	take := fork.judgedBy(b.Original.logged.FailedTests)
	lost := unanswered(fork.calls)
	if take.Outcome == Failed && fork.Live > 0 && len(lost) > len(unanswered(b.Original.calls[:at-1])) {
		take.Outcome, take.Detail = Inconclusive, ": the model did not answer: "+lost[len(lost)-1].text()
	}
	return take
}

// keep adds a fork to the log of those that are kept, if they are.
func (b *Bisection) keep(take Take) error {
	if b.Keep == "" {
		return nil
	}
	b.kept.Takes = append(b.kept.Takes, take)
	return b.kept.save(b.Keep, b.Original.policy)
}

func (b *Bisection) note(at int, fork Fork) {
	b.search.Add(at, fork.Outcome)
	b.finding.Forks++
	if fork.Outcome == Inconclusive {
		b.finding.Obstacle = fork.String()
	}
	if key := strconv.Itoa(at); fork.Outcome == Passed && at <= len(b.Original.calls) && b.finding.Passing[key] == "" {
		if other, ok := counterpart(b.Original.calls, at, fork.calls); ok {
			b.finding.Passing[key] = other.text()
		}
	}
	b.conclude(Unfinished)
}

// counterpart returns the call of a fork that stands where its original has the call numbered at.
func counterpart(original []call, at int, forked []call) (_ call, ok bool) {
	want := original[at-1]
	// A request that tells the time is not equal, so then its place in its scope must do.
	for _, isLike := range []func(call) bool{
		want.asksAlike,
		func(c call) bool { return c.Folder == want.Folder },
	} {
		isUnlike := func(c call) bool { return !isLike(c) }
		place := len(slices.DeleteFunc(slices.Clone(original[:at-1]), isUnlike))
		if like := slices.DeleteFunc(slices.Clone(forked), isUnlike); place < len(like) {
			return like[place], true
		}
	}
	return call{}, false
}

// conclude brings the finding up to date.
func (b *Bisection) conclude(ending Ending) {
	f := b.finding
	f.Ending, f.Evidence, f.Culprit = ending, b.search.Counts(), Culprit{}
	f.Likeliest.Call, f.Likeliest.Chance = b.search.Likeliest()
	if ending != Found {
		return
	}
	c := b.Original.calls[b.search.Culprit()-1]
	f.Culprit = Culprit{Call: &c.number, Scope: c.test, Reply: c.text(), PassingReply: f.Passing[strconv.Itoa(c.number)]}
	if c.step() != "" {
		f.Culprit.Step = new(c.step())
	}
}

// save keeps the finding beside a hunt's take. Any other take's neighbours are not ours to add to.
func (b *Bisection) save() error {
	if numberOf(b.Original.dir) == 0 {
		return nil
	}
	return save(b.Original.dir+bisectionSuffix, b.finding, b.Original.policy)
}
