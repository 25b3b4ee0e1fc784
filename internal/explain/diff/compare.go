// Package diff compares two recordings by meaning, and words the differences for a
// terminal or a pull request.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/match"
)

// A Comparison is how two recordings differ in meaning.
type Comparison struct {
	Old string `json:"old"`
	New string `json:"new"`
	// First names the first difference that is [Diverged], if any is.
	First       string        `json:"first,omitempty"`
	Differences []*Difference `json:"differences"`

	// Rows pairs every step or, in cassettes, every exchange, whether it differs or not.
	Rows []Row `json:"-"`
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

// A Row is a step or an exchange, with its counterpart.
type Row struct {
	Name string
	// Either of Old and New may be nil.
	Old, New    *conversation.Step
	Differences []*Difference
}

type comparer struct {
	Comparison
	old, updated       *conversation.Recording
	oldNoise, newNoise *Filter
	// causes carries the name of the first difference above each step.
	causes *conversation.Trail[string]
	quotes quoteIndex
}

// Compare sets two recordings side by side, hiding ids, timestamps and chunking.
func Compare(old, updated *conversation.Recording) (*Comparison, error) {
	if (old.Kind == conversation.Cassettes) != (updated.Kind == conversation.Cassettes) {
		return nil, fmt.Errorf("%s holds %s and %s holds %s; compare like with like, such as two cassette folders", old.Name, old.Kind, updated.Name, updated.Kind)
	}
	graph := updated.Graph
	if graph == nil {
		graph = old.Graph
	}
	c := &comparer{
		Comparison: Comparison{Old: old.Name, New: updated.Name},
		old:        old, updated: updated, oldNoise: NewFilter(), newNoise: NewFilter(),
		causes: conversation.NewTrail(graph, func(earlier, later string) string { return cmp.Or(earlier, later) }), quotes: quoteIndex{},
	}
	for _, steps := range align(old.Steps, updated.Steps) {
		if old.Kind == conversation.Cassettes {
			c.Rows = append(c.Rows, c.traffic(steps, "")...)
		} else {
			c.Rows = append(c.Rows, c.step(steps))
		}
	}
	for _, r := range c.Rows {
		c.Differences = append(c.Differences, r.Differences...)
	}
	if i := slices.IndexFunc(c.Differences, func(d *Difference) bool { return d.Verdict == Diverged }); i >= 0 {
		c.First = c.Differences[i].Name
	}
	return &c.Comparison, nil
}

// align pairs steps by id. One that only the old side has keeps its place.
func align(old, updated []*conversation.Step) (rows []Row) {
	position, stays := map[string]int{}, map[string]bool{}
	for i, s := range old {
		position[s.Key()] = i
	}
	for _, s := range updated {
		stays[s.Key()] = true
	}
	next := 0
	removedBefore := func(end int) {
		for ; next < end; next++ {
			if s := old[next]; !stays[s.Key()] {
				rows = append(rows, Row{Name: s.ID, Old: s})
			}
		}
	}
	for _, s := range updated {
		r := Row{Name: s.ID, New: s}
		if i, ok := position[s.Key()]; ok {
			removedBefore(i)
			r.Old = old[i]
		}
		rows = append(rows, r)
	}
	removedBefore(len(old))
	return rows
}

// step compares a step by its input and output. One that has no recorded input, as
// a code step does not, is compared by its traffic too.
func (c *comparer) step(r Row) Row {
	var was, now meaning
	if r.Old != nil {
		was = c.oldNoise.step(r.Old)
	}
	if r.New != nil {
		now = c.newNoise.step(r.New)
	}
	cause := c.causes.Before(r.Name)
	both := r.Old != nil && r.New != nil
	if len(was.question)+len(now.question) == 0 {
		for _, exchange := range c.traffic(r, cause) {
			r.Differences = append(r.Differences, exchange.Differences...)
		}
	}
	if len(r.Differences) > 0 {
		cause = cmp.Or(cause, r.Differences[0].Name)
	}
	d := &Difference{Name: r.Name, Output: changes(was.answer, now.answer)}
	inputKnown := both && len(was.question) > 0 && len(now.question) > 0
	if !both || inputKnown && !c.updated.Policy().CompareValues(match.Value{Value: r.Old.Last().Input}, match.Value{Value: r.New.Last().Input}, nil).Matches() {
		d.Input = changes(was.question, now.question)
	}
	switch {
	case both && len(d.Input)+len(d.Output) == 0, !both && len(r.Differences) > 0:
		d = nil
	case !both:
		d.Verdict, d.After = map[bool]Verdict{true: Added, false: Removed}[r.Old == nil], cause
	case len(d.Input) == 0 && (inputKnown || cause == ""):
		d.Verdict = Diverged
	default:
		c.explain(d, cause)
	}
	if d != nil {
		r.Differences = append(r.Differences, d)
		c.quotes.add(d.Name, d.Output)
	}
	// A step that was asked something else, but answered the same, explains nothing after it.
	if i := slices.IndexFunc(r.Differences, func(d *Difference) bool { return len(d.Output) > 0 }); i >= 0 {
		c.causes.Mark(r.Name, r.Differences[i].Name)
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
func (c *comparer) traffic(steps Row, cause string) (rows []Row) {
	old, updated := c.oldNoise.calls(steps.Old, c.old.Policy()), c.newNoise.calls(steps.New, c.updated.Policy())
	pair(old, updated)
	name := func(e *call) string { return strings.TrimSpace(steps.Name + " " + e.Title()) }
	turns := map[*conversation.Exchange]comparedTurn{}
	for _, now := range updated {
		r, d := Row{Name: name(now), New: now.AsStep(steps.Name)}, &Difference{Name: name(now)}
		if was := now.other; was == nil {
			d.Verdict, d.After, d.Input, d.Output = Added, cause, news(changes(nil, now.question), now, turns), changes(nil, now.answer)
		} else {
			r.Old = was.AsStep(steps.Name)
			d.Kept = sheet.When(was.other != now, "%s", was.File)
			c.exchange(d, was, now, turns, cause)
		}
		if d.Verdict != "" {
			r.Differences = []*Difference{d}
			c.quotes.add(d.Name, d.Output)
		}
		rows = append(rows, r)
	}
	for _, was := range unpaired(old) {
		d := &Difference{Name: name(was), Verdict: Removed, After: cause, Input: news(changes(was.question, nil), was, turns), Output: changes(was.answer, nil)}
		rows = append(rows, Row{Name: d.Name, Old: was.AsStep(steps.Name), Differences: []*Difference{d}})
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

func (c *comparer) exchange(d *Difference, was, now *call, turns map[*conversation.Exchange]comparedTurn, cause string) {
	var asked []Change
	if was.key != now.key && was.asked != now.asked {
		asked = changes(was.question, now.question)
	}
	before := turns[now.Previous()].cause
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
	turns[now.Exchange] = comparedTurn{turns[now.Exchange].reported, cmp.Or(before, sheet.When(d.Verdict != "", "%s", d.Name))}
}

// news returns the changes to a question that its previous turn has not shown, and
// notes them all for its next.
func news(asked []Change, c *call, turns map[*conversation.Exchange]comparedTurn) (fresh []Change) {
	before, reported := turns[c.Previous()].reported, make(map[string]bool, len(asked))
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
