package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/match"
)

// A Comparison is how two recordings differ in meaning.
type Comparison struct {
	Old string `json:"old"`
	New string `json:"new"`
	// First names the first difference that is [Diverged], if any is.
	First       string        `json:"first,omitempty"`
	Differences []*Difference `json:"differences"`

	// rows pairs every step or, in cassettes, every exchange, whether it differs or not.
	rows []row
}

// A Difference is a step or an exchange that is not the same on both sides.
type Difference struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// After names the earlier difference that one which [Followed] came of.
	After string `json:"after,omitempty"`
	// Kept names the old exchange, if the new recording still holds that too.
	Kept   string   `json:"kept,omitempty"`
	Input  []Change `json:"input,omitempty"`
	Output []Change `json:"output,omitempty"`
}

// A Verdict says what kind of difference there is.
type Verdict string

// The verdicts.
const (
	Diverged Verdict = "diverged" // the same input gave a different output
	Edited   Verdict = "edited"   // the input changed, and nothing before it explains why
	Followed Verdict = "followed" // it differs because something before it does
	Added    Verdict = "added"
	Removed  Verdict = "removed"
)

type row struct {
	name         string
	old, updated *Step // either may be nil
	differences  []*Difference
}

type comparer struct {
	Comparison
	old, updated       *Recording
	oldNoise, newNoise *noiseFilter
	// causes carries the name of the first difference above each step.
	causes *trail[string]
	quotes quoteIndex
}

// Compare sets two recordings side by side, hiding ids, timestamps and chunking.
func Compare(old, updated *Recording) (*Comparison, error) {
	if (old.Kind == Cassettes) != (updated.Kind == Cassettes) {
		return nil, fmt.Errorf("%s holds %s and %s holds %s; compare like with like, such as two cassette folders", old.Name, old.Kind, updated.Name, updated.Kind)
	}
	graph := updated.Graph
	if graph == nil {
		graph = old.Graph
	}
	c := &comparer{
		Comparison: Comparison{Old: old.Name, New: updated.Name},
		old:        old, updated: updated, oldNoise: newNoiseFilter(), newNoise: newNoiseFilter(),
		causes: newTrail(graph, func(earlier, later string) string { return cmp.Or(earlier, later) }), quotes: quoteIndex{},
	}
	for _, steps := range align(old.Steps, updated.Steps) {
		if old.Kind == Cassettes {
			c.rows = append(c.rows, c.traffic(steps, "")...)
		} else {
			c.rows = append(c.rows, c.step(steps))
		}
	}
	for _, r := range c.rows {
		c.Differences = append(c.Differences, r.differences...)
	}
	if i := slices.IndexFunc(c.Differences, func(d *Difference) bool { return d.Verdict == Diverged }); i >= 0 {
		c.First = c.Differences[i].Name
	}
	return &c.Comparison, nil
}

// align pairs steps by id. One that only the old side has keeps its place.
func align(old, updated []*Step) (rows []row) {
	position, stays := map[string]int{}, map[string]bool{}
	for i, s := range old {
		position[s.key()] = i
	}
	for _, s := range updated {
		stays[s.key()] = true
	}
	next := 0
	removedBefore := func(end int) {
		for ; next < end; next++ {
			if s := old[next]; !stays[s.key()] {
				rows = append(rows, row{name: s.ID, old: s})
			}
		}
	}
	for _, s := range updated {
		r := row{name: s.ID, updated: s}
		if i, ok := position[s.key()]; ok {
			removedBefore(i)
			r.old = old[i]
		}
		rows = append(rows, r)
	}
	removedBefore(len(old))
	return rows
}

// step compares a step by its input and output. One that has no recorded input, as
// a code step does not, is compared by its traffic too.
func (c *comparer) step(r row) row {
	var was, now meaning
	if r.old != nil {
		was = c.oldNoise.step(r.old)
	}
	if r.updated != nil {
		now = c.newNoise.step(r.updated)
	}
	cause := c.causes.before(r.name)
	both := r.old != nil && r.updated != nil
	if len(was.question)+len(now.question) == 0 {
		for _, exchange := range c.traffic(r, cause) {
			r.differences = append(r.differences, exchange.differences...)
		}
	}
	if len(r.differences) > 0 {
		cause = cmp.Or(cause, r.differences[0].Name)
	}
	d := &Difference{Name: r.name, Output: changes(was.answer, now.answer)}
	inputKnown := both && len(was.question) > 0 && len(now.question) > 0
	if !both || inputKnown && !c.updated.policy.CompareValues(match.Value{Value: r.old.last().Input}, match.Value{Value: r.updated.last().Input}, nil).Matches() {
		d.Input = changes(was.question, now.question)
	}
	switch {
	case both && len(d.Input)+len(d.Output) == 0, !both && len(r.differences) > 0:
		d = nil
	case !both:
		d.Verdict, d.After = map[bool]Verdict{true: Added, false: Removed}[r.old == nil], cause
	case len(d.Input) == 0 && (inputKnown || cause == ""):
		d.Verdict = Diverged
	default:
		c.explain(d, cause)
	}
	if d != nil {
		r.differences = append(r.differences, d)
		c.quotes.add(d.Name, d.Output)
	}
	// A step that was asked something else, but answered the same, explains nothing after it.
	if i := slices.IndexFunc(r.differences, func(d *Difference) bool { return len(d.Output) > 0 }); i >= 0 {
		c.causes.mark(r.name, r.differences[i].Name)
	}
	return r
}

// explain gives its verdict to a difference whose input changed.
func (c *comparer) explain(d *Difference, cause string) {
	d.Verdict, d.After = Edited, cause
	if cause == "" {
		d.After = c.quotes.source(d.Input)
	}
	if d.After != "" {
		d.Verdict = Followed
	}
}

// traffic compares the exchanges of a step or scope, and returns a row for each.
func (c *comparer) traffic(steps row, cause string) (rows []row) {
	old, updated := c.oldNoise.calls(steps.old, c.old.policy), c.newNoise.calls(steps.updated, c.updated.policy)
	pair(old, updated)
	name := func(e *call) string { return strings.TrimSpace(steps.name + " " + e.title()) }
	turns := map[*Exchange]comparedTurn{}
	for _, now := range updated {
		r, d := row{name: name(now), updated: now.step(steps.name)}, &Difference{Name: name(now)}
		if was := now.other; was == nil {
			d.Verdict, d.After, d.Input, d.Output = Added, cause, news(changes(nil, now.question), now, turns), changes(nil, now.answer)
		} else {
			r.old = was.step(steps.name)
			d.Kept = when(was.other != now, "%s", was.File)
			c.exchange(d, was, now, turns, cause)
		}
		if d.Verdict != "" {
			r.differences = []*Difference{d}
			c.quotes.add(d.Name, d.Output)
		}
		rows = append(rows, r)
	}
	for _, was := range unpaired(old) {
		d := &Difference{Name: name(was), Verdict: Removed, After: cause, Input: news(changes(was.question, nil), was, turns), Output: changes(was.answer, nil)}
		rows = append(rows, row{name: d.Name, old: was.step(steps.name), differences: []*Difference{d}})
	}
	return rows
}

// A comparedTurn is what the next turn of a conversation needs to know of this one.
type comparedTurn struct {
	// reported holds the changes to the question, which the next turn sends again.
	reported map[string]bool
	// cause names the first difference in the conversation so far.
	cause string
}

func (c *comparer) exchange(d *Difference, was, now *call, turns map[*Exchange]comparedTurn, cause string) {
	var asked []Change
	if was.key != now.key && was.asked != now.asked {
		asked = changes(was.question, now.question)
	}
	before := turns[now.previous()].cause
	d.Input, d.Output = news(asked, now, turns), changes(was.answer, now.answer)
	switch {
	case len(asked) == 0 && len(d.Output) > 0:
		d.Verdict = Diverged
	case len(asked) > 0 && (len(d.Input)+len(d.Output) > 0 || before == ""):
		c.explain(d, cmp.Or(before, cause))
		if len(d.Input)+len(d.Output) == 0 {
			d.Input = asked
		}
	}
	turns[now.Exchange] = comparedTurn{turns[now.Exchange].reported, cmp.Or(before, when(d.Verdict != "", "%s", d.Name))}
}

// news returns the changes to a question that its previous turn has not shown, and
// notes them all for its next.
func news(asked []Change, c *call, turns map[*Exchange]comparedTurn) (fresh []Change) {
	before, reported := turns[c.previous()].reported, make(map[string]bool, len(asked))
	for _, change := range asked {
		text := change.Path + "\n" + strings.Join(change.Lines, "\n")
		reported[text] = true
		if !before[text] && !change.echo {
			fresh = append(fresh, change)
		}
	}
	turns[c.Exchange] = comparedTurn{reported: reported}
	return fresh
}

func (e *Exchange) previous() *Exchange {
	if e.Turn == nil {
		return nil
	}
	return e.Turn.previous
}

// step returns the exchange as a step of its own, in a scope.
func (e *Exchange) step(scope string) *Step {
	return &Step{ID: scope, Attempts: []*Attempt{{Number: 1, Ms: e.Ms, Exchanges: []*Exchange{e}}}}
}
