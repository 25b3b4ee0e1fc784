package attempt

import (
	"bytes"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// End saves how a call that ran has ended, if the run records. The error is for the result of
// a tool that cannot be stored.
func (call *Call) End(end protocol.CallEnd) error {
	c := call.calls
	c.mu.Lock()
	hasEnded := call.ended
	call.ended = true
	c.mu.Unlock()
	if hasEnded || c.session.Take() == nil {
		return nil
	}

	var failure *ledger.Error
	output := orNull(end.Output)
	if end.Error != nil {
		output, failure = match.HideAccounts(orNull(end.Error.Detail)), &ledger.Error{Code: ledger.Raised, Message: end.Error.Message}
	}
	switch {
	case jsonval.DeeperThan(output, jsonval.MaxDepth-1):
		end.Unstorable = "its result is nested too deeply"
	case int64(len(output)) > c.session.Policy().MaxBody():
		end.Unstorable = c.session.Policy().TooLarge("its result").Error()
	}
	switch {
	case end.Unstorable != "" && call.kind == protocol.Tool:
		return call.Transport.Unrecordable("the tool "+call.work.Step, end.Unstorable)
	case end.Unstorable != "":
		output = jsonval.Compact("(" + end.Unstorable + ")")
	case call.kind == protocol.Step:
		output = abridged(output, c.session.Scrubber())
	}
	c.save(call, output, failure)
	return nil
}

func (c *Calls) save(call *Call, output jsontext.Value, failure *ledger.Error) {
	s, runner := c.session, c.program.runner
	f := runner.newFixture(&call.work, Result{Output: output, Failure: failure, Ms: time.Since(call.began).Milliseconds()})
	if f.Facts == nil {
		f.Facts = &fixtures.Facts{}
	}
	f.Facts.At, f.Order = call.began.In(s.Now().Location()).Truncate(time.Microsecond), call.order
	f.Within, f.Lane = call.within, string(call.lane)
	if !c.isTest {
		f.Command = s.Take().Command
	}
	file := fileFor(s.Take(), c.scope(), call.id, f)
	if call.kind == protocol.Tool {
		if clean := s.Scrubber().Bytes(output); !bytes.Equal(clean, output) {
			file.Altered = s.Scrubber().Reasons(clean)
		}
		c.mu.Lock()
		old := c.replaced.named(call.work.Step).byNumber[call.id.Attempt]
		c.mu.Unlock()
		hadSucceeded := old != nil && old.err == nil && old.Error == nil
		// A workflow judges its step as a whole, since a retry may yet succeed.
		file.Worsens = failure != nil && !c.transport.Fixed && hadSucceeded && !runner.isStale(&old.Fixture, &call.work)
	}
	s.Take().PutFixture(file)
}

// fileFor returns a fixture as the take saves it.
func fileFor(take *store.Take, scope string, id fixtures.ID, f fixtures.Fixture) store.Fixture {
	same := func(content []byte) bool { return readCall(take.Folder(), scope, id).isSameAs(content) }
	return store.Fixture{Scope: scope, File: id.File(), Content: jsonval.Indent(f), Same: same}
}

// copyCall adds a replayed call of a tool to the take under another id or folder, with all that
// the tool did inside.
func (c *Calls) copyCall(r *recordedCall, to exchange.Scope, id fixtures.ID, order int) {
	from, take := r.folder, c.session.Take()
	f := r.asWritten()
	f.Order = order
	take.PutFixture(fileFor(take, to.Name, id, f))
	in := exchange.Scope{Name: r.scope}.Step(r.id.Scope())
	to = to.Step(id.Scope())
	entries, err := from.Entries(in.Name)
	if err != nil {
		_ = take.Lose(to.Name, exchange.Request{Method: "the traffic of", URL: id.Scope()}, err) // the take reports it when it ends
	}
	for _, entry := range entries {
		_ = take.Add(to, c.transport.InOrder(entry.Exchange)) // likewise
	}
	for _, inner := range listCalls(from, in.Name) {
		if r := readCall(from, in.Name, inner); r.err == nil {
			c.program.copied.add(path.Join(take.Folder().ScopeDir(to.Name), inner.File()))
			c.copyCall(r, to, inner, r.Order)
		}
	}
}

// saveUnfinished gives a fixture to each step that was still running, so that replay finds its requests.
func (c *Calls) saveUnfinished() {
	c.mu.Lock()
	running := slices.DeleteFunc(slices.Clone(c.made), func(call *Call) bool { return call.ended })
	c.mu.Unlock()
	for _, call := range running {
		if call.kind == protocol.Step {
			_ = call.End(protocol.CallEnd{Unstorable: "it did not finish"}) // only a tool's result can be refused
		} else {
			c.session.Warn("the tool %s did not finish, so it has no fixture; in replay that call is a miss", call.work.Step)
		}
	}
}

// drop takes a round's fixtures out of the take.
func (c *Calls) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if take := c.session.Take(); take != nil {
		for id := range c.taken {
			take.DropFixture(c.scope(), id.File())
		}
	}
}

// removeLeftovers has the take stand for all that the folder had of this round's calls.
func (c *Calls) removeLeftovers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.made) == 0 && !c.isTest {
		return
	}
	c.open()
	for _, id := range c.replaced.ids {
		old := c.replaced.named(id.Step).byNumber[id.Attempt]
		isLeftover := !c.taken[id] && old.isOurs() && c.owns(old)
		if isLeftover {
			c.session.Take().RemoveFixture(c.scope(), id.File())
		}
		if isLeftover || c.taken[id] && (c.isTest || !c.session.InPlace()) {
			c.program.replaceInside(c.transport.Scope.Step(id.Scope()))
		}
	}
}

// replaceInside has the take stand for all that the folder of a call had, unless that is of a
// tool that was replayed.
func (p *Program) replaceInside(scope exchange.Scope) {
	take := p.runner.session.Take()
	dir := take.Folder().ScopeDir(scope.Name)
	if p.keptTools.has(dir) {
		return
	}
	take.ReplaceStep(scope.Name)
	if p.round(scope.Name) != nil { // the calls that a tool has made there see to the rest
		return
	}
	for _, id := range listCalls(take.Folder(), scope.Name) {
		if !p.copied.has(path.Join(dir, id.File())) {
			take.RemoveFixture(scope.Name, id.File())
		}
		p.replaceInside(scope.Step(id.Scope()))
	}
}
