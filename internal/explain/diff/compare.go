// Package diff compares two recordings by meaning, and words the differences for a
// terminal or a pull request.
package diff

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/storage/match"
)

// A Comparison is how two recordings differ in meaning.
type Comparison struct {
	Old string `json:"old"`
	New string `json:"new"`
	// First names the first difference that is [Diverged], if any is.
	First       string        `json:"first,omitempty"`
	Differences []*Difference `json:"differences"`
	Hidden      Hidden        `json:"hidden,omitzero"`

	// Rows pairs every step or, in cassettes, every exchange, whether it differs or not.
	Rows []Row `json:"-"`
}

// A Difference is a step or an exchange that is not the same on both sides.
type Difference struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// After names the earlier difference that one which [Followed] came of.
	After string `json:"after,omitempty"`
	// Apart says what the input of one that [Diverged] differs in, if anything: ids, or
	// values that replay accepts. Input then shows them.
	Apart string `json:"apart,omitempty"`
	// ToolCall says that a tool is called in another way.
	ToolCall bool `json:"toolCall,omitzero"`
	// Kept names the old exchange, if the new recording still holds that too.
	Kept   string    `json:"kept,omitempty"`
	Input  []*Change `json:"input,omitempty"`
	Output []*Change `json:"output,omitempty"`

	number int // in the order of finding, which puts a cause before what follows from it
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
	// Scope names the scope of an exchange or a call.
	Scope string
	// Either of Old and New may be nil.
	Old, New    *conversation.Step
	Differences []*Difference
}

// Options adjust a comparison.
type Options struct {
	// All shows ids, times, reasoning, the values that replay accepts and every step's traffic.
	All bool
}

type comparer struct {
	Comparison
	all    bool
	policy *match.Policy
	sides  [2]*conversation.Recording
	// Each side has a filter of its own. exact hides nothing, and serves both.
	oldFilter, newFilter, exact *Filter
	changes                     changeLog
	accepted                    memo.Map[string, bool]
	// causes carries the name of the first difference above each step.
	causes *conversation.Trail[string]
	quotes quoteIndex
	found  int // how many differences have been noted
	err    error
}

// Comparable returns an error if two recordings are not of a kind.
func Comparable(old, updated *conversation.Recording) error {
	if (old.Kind == conversation.Cassettes) != (updated.Kind == conversation.Cassettes) {
		return fmt.Errorf("%s holds %s and %s holds %s; compare like with like, such as two cassette folders", old.Name, old.Kind, updated.Name, updated.Kind)
	}
	return nil
}

// Compare sets two recordings side by side, hiding ids, timestamps and chunking.
func Compare(old, updated *conversation.Recording, opts Options) (*Comparison, error) {
	if err := Comparable(old, updated); err != nil {
		return nil, err
	}
	graph := updated.Graph
	if graph == nil {
		graph = old.Graph
	}
	c := &comparer{
		Comparison: Comparison{Old: old.Name, New: updated.Name},
		all:        opts.All, policy: updated.Policy(), sides: [2]*conversation.Recording{old, updated},
		oldFilter: NewFilter(), newFilter: NewFilter(), exact: NewFilter(),
		changes: changeLog{byFields: map[[2]Digest][]*Change{}}, quotes: newQuoteIndex(),
		causes: conversation.NewTrail(graph, func(earlier, later string) string { return cmp.Or(earlier, later) }),
	}
	c.oldFilter.off, c.newFilter.off = opts.All, opts.All
	c.exact.off = true
	for _, steps := range align(old.Steps, updated.Steps) {
		if old.Kind == conversation.Cassettes {
			c.Rows = append(c.Rows, c.traffic(steps, "")...)
		} else {
			c.Rows = append(c.Rows, c.step(steps))
		}
	}
	c.Differences = differencesIn(c.Rows)
	slices.SortFunc(c.Differences, func(a, b *Difference) int { return cmp.Compare(a.number, b.number) })
	if d := c.Foremost(); d != nil && d.Verdict == Diverged {
		c.First = d.Name
	}
	return new(c.Comparison), c.err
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
				rows = append(rows, Row{Name: s.Title(), Old: s})
			}
		}
	}
	for _, s := range updated {
		r := Row{Name: s.Title(), New: s}
		if i, ok := position[s.Key()]; ok {
			removedBefore(i)
			r.Old = old[i]
		}
		rows = append(rows, r)
	}
	removedBefore(len(old))
	return rows
}

// step compares a workflow's step by its input and output. One that has no recorded input,
// such as a code step, is compared by its traffic too.
func (c *comparer) step(r Row) Row {
	var was, now meaning
	if r.Old != nil {
		was = c.oldFilter.step(r.Old)
	}
	if r.New != nil {
		now = c.newFilter.step(r.New)
	}
	cause := c.causes.Before(r.Name)
	hasInput := len(was.question)+len(now.question) > 0
	if !hasInput {
		r.Differences = differencesIn(c.traffic(r, cause))
	}
	if len(r.Differences) > 0 {
		cause = cmp.Or(cause, r.Differences[0].Name)
	}
	d := &Difference{Name: r.Name, Output: c.changes.between(was.answer, now.answer)}
	switch {
	case r.Old != nil && r.New != nil && hasInput:
		r.Differences = c.compareSteps(d, r, was, now, cause)
	case r.Old != nil && r.New != nil:
		c.judge(d, cause != "", cause)
	case len(r.Differences) == 0:
		d.Verdict, d.After, d.Input = Removed, cause, c.changes.between(was.question, now.question)
		if r.Old == nil {
			d.Verdict = Added
		}
	}
	if d.Verdict != "" {
		r.Differences = append(r.Differences, d)
		c.note(d)
	}
	// A step that was asked something else, but answered the same, explains nothing after it.
	if i := slices.IndexFunc(r.Differences, func(d *Difference) bool { return len(d.Output) > 0 }); i >= 0 {
		c.causes.Mark(r.Name, r.Differences[i].Name)
	}
	return r
}

// note numbers a difference, and lets later ones be traced to it.
func (c *comparer) note(d *Difference) {
	c.found++
	d.number = c.found
	c.quotes.add(d)
}

func differencesIn(rows []Row) (all []*Difference) {
	for _, r := range rows {
		all = append(all, r.Differences...)
	}
	return all
}

// compareSteps completes d for a step that both sides have. It returns the differences in
// the step's traffic, if all are wanted and the step itself has none.
func (c *comparer) compareSteps(d *Difference, r Row, was, now meaning, cause string) []*Difference {
	hasTraffic := len(r.Old.Exchanges()) > 0 && len(r.New.Exchanges()) > 0
	if hasTraffic {
		d.Output = append(d.Output, c.changes.between(c.oldFilter.failedRequests(r.Old), c.newFilter.failedRequests(r.New))...)
	}
	if len(was.question) == 0 || len(now.question) == 0 {
		c.judge(d, cause != "", cause)
		return nil
	}
	before := c.Hidden
	c.compareInputs(d, r.Old, r.New, was.question, now.question)
	c.judge(d, len(d.Input) > 0 && d.Apart == "", cause)
	if d.Verdict != "" || !hasTraffic {
		return nil
	}
	own := c.Hidden
	c.Hidden = before // what is hidden of the step is in its traffic too
	differences := differencesIn(c.traffic(r, cause))
	c.Hidden.Inputs, c.Hidden.Outputs = max(c.Hidden.Inputs, own.Inputs), max(c.Hidden.Outputs, own.Outputs)
	if c.all || differences == nil {
		return differences
	}
	c.Hidden.Traffic++
	return nil
}

// compareInputs gives d, which has its output, the changes to a step's input that a reader
// needs. It sets d.Apart if they are no reason for another output.
func (c *comparer) compareInputs(d *Difference, old, updated *conversation.Step, was, now fields) {
	a, b := old.Last(), updated.Last()
	if len(d.Output) == 0 && len(jsondiff.Compare("", a.Output, b.Output)) > 0 {
		c.Hidden.Outputs++
	}
	if len(jsondiff.Compare("", a.Input, b.Input)) == 0 {
		return
	}
	accepted := !c.all && c.policy.CompareValues(a.InputInRun(), b.InputInRun(), nil).Matches()
	if !accepted {
		if d.Input = c.changes.between(was, now); len(d.Input) > 0 {
			return
		}
	}
	if len(d.Output) == 0 {
		c.Hidden.Inputs++
		return
	}
	d.Input = c.changes.between(c.exact.input(a), c.exact.input(b))
	if accepted && len(d.Input) > 0 {
		d.Apart = acceptedValues
	} else if differingNoise(was, now) == ids {
		d.Apart = ids
	}
}

// judge gives d its verdict, unless nothing differs. The cause, if any, names an earlier
// difference that explains why it was asked something else.
func (c *comparer) judge(d *Difference, askedOtherwise bool, cause string) {
	d.ToolCall = slices.ContainsFunc(d.Output, func(c *Change) bool { return c.isCall })
	switch {
	case len(d.Input)+len(d.Output) == 0:
	case !askedOtherwise:
		d.Verdict = Diverged
	default:
		d.Verdict, d.After, d.Apart = Edited, cause, ""
		if cause == "" {
			d.After = c.quotes.source(d.Input)
		}
		if d.After != "" {
			d.Verdict = Followed
		}
	}
}
