package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/exchange"
)

// An item is an exchange, or a program's call of a step or tool, with what it means and
// its counterpart in the other recording.
type item struct {
	conversation.Event
	name string
	// A call to a model has a query. Any other item has a question.
	query *query
	meaning
	asked Digest // of the whole question
	// unsent stands for the earlier turns of a conversation that the provider keeps.
	unsent   Digest
	previous *item // the turn that it continues
	other    *item // its counterpart

	// What the next turn of a conversation needs to know of this one:
	reported []*Change // the changes to the question, which it sends again
	edited   bool      // replay would not accept them
	cause    string    // the name of the first difference so far
}

func (it *item) fields() fields {
	if it.query != nil {
		return it.query.fields()
	}
	return it.question
}

// earlierCause names the first difference in the turns before this one, if there is one.
func (it *item) earlierCause() string {
	if it.previous == nil {
		return ""
	}
	return it.previous.cause
}

// items reads the events of a step or scope, which may be nil.
func (c *comparer) items(nf *Filter, step *conversation.Step, scope string) (items []*item) {
	if step == nil {
		return nil
	}
	events := step.AllEvents()
	byExchange := map[*conversation.Exchange]*item{}
	for _, event := range events {
		it := c.item(nf, event)
		it.name = strings.TrimSpace(scope + " " + event.Title())
		if event.Exchange != nil {
			it.previous = byExchange[event.Exchange.Previous()]
			byExchange[event.Exchange] = it
		}
		if it.previous != nil && event.Exchange.Turn.Shown == 0 {
			it.unsent = it.previous.asked.Then(it.previous.answer.digest())
			it.asked = it.asked.Then(it.unsent)
		}
		items = append(items, it)
	}
	return items
}

func (c *comparer) item(nf *Filter, event conversation.Event) *item {
	it, e := &item{Event: event}, event.Exchange
	switch {
	case e == nil:
		it.meaning = nf.step(event.Call)
		it.asked = it.question.digest()
	case e.Turn != nil:
		it.query = nf.query(e)
		it.asked = it.query.digest()
		it.answer = nf.answer(e, it.fields(), conversation.ValueOf(e.Response))
	default:
		raw, response := c.raw(e), conversation.ValueOf(e.Response)
		if events := eventsIn(raw.Response.ContentType(), raw.Response.Body); events != nil {
			response = events
		}
		it.question = nf.request(c.policy.Prepare(raw).Document())
		it.asked = it.question.digest()
		it.answer = nf.answer(e, it.question, response)
	}
	return it
}

// raw reads an exchange again. The comparison ends with any error.
func (c *comparer) raw(e *conversation.Exchange) exchange.Exchange {
	raw, err := e.Raw()
	c.err = cmp.Or(c.err, err)
	return raw
}

// traffic compares the exchanges and the calls of a step or scope, and returns a row for each.
// The cause names an earlier difference that may explain theirs.
func (c *comparer) traffic(steps Row, cause string) []Row {
	old, updated := c.items(c.oldFilter, steps.Old, steps.Name), c.items(c.newFilter, steps.New, steps.Name)
	pair(old, updated)
	rows, _ := c.rows(updated, steps.Name, cause)
	for _, was := range unpaired(old) {
		d := &Difference{Name: was.name, Verdict: Removed, After: cause, ToolCall: was.isTool()}
		d.Input, d.Output = was.unshown(c.changes.between(was.fields(), nil)), c.changes.between(was.answer, nil)
		c.note(d)
		rows = append(rows, Row{Name: d.Name, Scope: steps.Name, Old: was.AsStep(), Differences: []*Difference{d}})
	}
	return rows
}

// rows compares some of the new recording's items with their counterparts. Each call must be
// followed by the items inside it. It also returns the name of the first difference.
func (c *comparer) rows(items []*item, scope, cause string) (rows []Row, first string) {
	for len(items) > 0 {
		now, size := items[0], 1
		if now.Call != nil {
			size += len(now.Call.AllEvents())
		}
		// A call is judged after the events inside it, since its output may follow from theirs.
		inside, firstInside := c.rows(items[1:size], scope, cause)
		first = cmp.Or(first, firstInside)
		row := Row{Name: now.name, Scope: scope, New: now.AsStep()}
		if now.other != nil {
			row.Old = now.other.AsStep()
		}
		if d := c.difference(now.other, now, cause, firstInside); d != nil {
			row.Differences = []*Difference{d}
			c.note(d)
			first = cmp.Or(first, d.Name)
		}
		rows = append(append(rows, row), inside...)
		items = items[size:]
	}
	return rows, first
}

func (it *item) isTool() bool { return it.Call != nil && it.Call.Verb == conversation.ToolVerb }

// difference compares an item with its counterpart, which may be nil. Inner names the first
// difference inside a call.
func (c *comparer) difference(was, now *item, cause, inner string) *Difference {
	d := &Difference{Name: now.name}
	switch {
	case was == nil:
		d.Verdict, d.After, d.ToolCall = Added, cause, now.isTool()
		d.Input, d.Output = now.unshown(c.changes.between(nil, now.fields())), c.changes.between(nil, now.answer)
	case now.Call != nil:
		d.Output = c.changes.between(was.answer, now.answer)
		c.compareInputs(d, was.Call, now.Call, was.question, now.question)
		c.judge(d, len(d.Input) > 0 && d.Apart == "" || inner != "", cmp.Or(inner, cause))
		d.ToolCall = now.isTool() && len(d.Input) > 0
	default:
		c.compareExchanges(d, was, now, cause)
	}
	now.cause = now.earlierCause()
	if d.Verdict == "" {
		return nil
	}
	now.cause = cmp.Or(now.cause, d.Name)
	return d
}

func (c *comparer) compareExchanges(d *Difference, was, now *item, cause string) {
	if now.previous == nil {
		// The requests that are read again share most with those of their own conversation.
		for _, side := range c.sides {
			side.Forget()
		}
	}
	if was.other != now { // the old exchange is paired with its own copy too
		d.Kept = was.Exchange.File
	}
	d.Output = c.changes.between(was.answer, now.answer)
	asked := c.compareRequests(d, was, now)
	d.Input = now.unshown(asked)
	if len(d.Input)+len(d.Output) == 0 && now.earlierCause() == "" {
		d.Input = asked
	}
	askedOtherwise := len(asked) > 0 && d.Apart == "" || was.unsent != now.unsent
	c.judge(d, askedOtherwise, cmp.Or(now.earlierCause(), cause))
	if d.Verdict == "" {
		c.Hidden.count(was.Exchange, now.Exchange, len(asked) == 0)
	} else if !c.all && reasoning(was.Exchange) != reasoning(now.Exchange) {
		c.Hidden.Reasoning++
	}
}

// compareRequests returns the changes to a question that a reader needs. It sets d.Apart if
// they are no reason for another answer.
func (c *comparer) compareRequests(d *Difference, was, now *item) []*Change {
	asked := c.requestChanges(was, now)
	if c.all {
		return asked
	}
	if len(asked) > 0 {
		followsEdit := now.previous != nil && now.previous.edited
		now.edited = followsEdit || !c.replayAccepts(was, now, asked)
		if now.edited {
			return asked
		}
		d.Apart = acceptedValues
	}
	// What is left does not count for replay, so it is shown only beside answers that differ.
	switch {
	case len(d.Output) == 0:
		return nil
	case len(asked) > 0:
		return asked
	}
	return c.revealNoise(d, was, now)
}

// requestChanges returns the changes to a question's fields and headers, other than noise.
func (c *comparer) requestChanges(was, now *item) (changes []*Change) {
	if was.asked != now.asked {
		changes = c.changes.between(was.fields(), now.fields())
	}
	a, b := was.Exchange.Turn, now.Exchange.Turn
	bothHaveHeaders := a != nil && b != nil && a.Headers != nil && b.Headers != nil
	if bothHaveHeaders && *a.Headers != *b.Headers {
		changes = append(changes, c.changes.between(c.oldFilter.member("headers", *a.Headers), c.newFilter.member("headers", *b.Headers))...)
	}
	return changes
}

// revealNoise returns the changes to the ids or times of two questions that are otherwise
// equal, and sets d.Apart to their kind. Times may be a reason for another answer, unless
// replay accepts them.
func (c *comparer) revealNoise(d *Difference, was, now *item) []*Change {
	d.Apart = differingNoise(was.fields(), now.fields())
	if d.Apart == "" {
		return nil
	}
	changes := c.changes.between(c.item(c.exact, was.Event).fields(), c.item(c.exact, now.Event).fields())
	if d.Apart == times {
		d.Apart = sheet.When(c.replayAccepts(was, now, changes), acceptedValues)
	}
	return changes
}

// replayAccepts reports whether the old recording would answer the new request: its changes
// are in what the rules ignore, or in today's date and the like. Many requests may share
// those changes, and they are judged once.
func (c *comparer) replayAccepts(was, now *item, asked []*Change) bool {
	return c.accepted.Get(now.Exchange.URL+identity(asked), func() bool {
		return c.policy.Compare(c.policy.Prepare(c.raw(was.Exchange)), c.policy.Prepare(c.raw(now.Exchange)), nil).Matches()
	})
}

// identity is equal for lists of the same changes.
func identity(list []*Change) string {
	var text []byte
	for _, c := range list {
		text = fmt.Appendf(text, " %d", c.id)
	}
	return string(text)
}

// unshown returns those of a question's changes that are new in this turn. A request repeats
// its conversation, so the others have been shown with an earlier question or answer. It notes
// them all for the next turn.
func (it *item) unshown(asked []*Change) []*Change {
	it.reported = asked
	if it.previous == nil {
		return asked
	}
	before := make(map[*Change]bool, len(it.previous.reported))
	for _, c := range it.previous.reported {
		before[c] = true
	}
	return slices.Clone(slices.DeleteFunc(slices.Clone(asked), func(c *Change) bool {
		return before[c] || 0 < c.turn && c.turn <= it.Exchange.Turn.Shown
	}))
}
