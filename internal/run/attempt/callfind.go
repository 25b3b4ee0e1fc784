package attempt

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

// A callIndex finds the fixtures in one scope's folder. Those of a name are read when first needed.
type callIndex struct {
	folder *store.Folder
	scope  string
	ids    []fixtures.ID
	byName map[string]*namedCalls
}

// namedCalls are the recorded calls of one step or tool.
type namedCalls struct {
	all      []*recordedCall
	byNumber map[int]*recordedCall
	byInput  map[string][]*recordedCall
	next     int // the last number that a new call was offered
}

// newCallIndex lists the fixtures of a scope. The folder may be nil.
func newCallIndex(folder *store.Folder, scope string) *callIndex {
	s := &callIndex{folder: folder, scope: scope, byName: map[string]*namedCalls{}}
	if folder != nil {
		s.ids = listCalls(folder, scope)
	}
	return s
}

// named returns the recorded calls of a step or a tool.
func (s *callIndex) named(name string) *namedCalls {
	name = store.PortableName(name)
	if s.byName[name] != nil {
		return s.byName[name]
	}
	n := &namedCalls{byNumber: map[int]*recordedCall{}, byInput: map[string][]*recordedCall{}}
	for _, id := range s.ids {
		if id.Step == name {
			r := readCall(s.folder, s.scope, id)
			input := string(jsonval.Compact(r.Input))
			n.all = append(n.all, r)
			n.byNumber[id.Attempt] = r
			n.byInput[input] = append(n.byInput[input], r)
		}
	}
	s.byName[name] = n
	return n
}

// isFree reports whether a recording can be read, and has answered no call yet.
func isFree(r *recordedCall) bool { return !r.claimed && r.err == nil }

// find claims the recording of a call, or returns nil.
func (c *Calls) find(call *Call) *recordedCall {
	found := c.findEqual(call, c.recorded, isFree)
	if found == nil {
		found = c.findOther(call)
	}
	if found != nil {
		found.claimed = true
		c.program.used.add(path.Join(found.folder.ScopeDir(found.scope), found.id.File()))
	}
	return found
}

// findOther returns the recording that will do for a call whose own is missing or used up, or nil.
func (c *Calls) findOther(call *Call) *recordedCall {
	recorded, options := c.recorded.named(call.work.Step).all, c.session.PlayerOptions()
	if i := slices.IndexFunc(recorded, isFree); i >= 0 && call.kind == protocol.Step { // it runs anyway, and its requests are matched
		return recorded[i]
	}
	if call.kind == protocol.Tool {
		for _, other := range c.others {
			if found := c.findEqual(call, other, isFree); found != nil {
				return found
			}
		}
	}
	if options.Repeat || c.transport.Repeat != nil {
		for _, r := range slices.Backward(recorded) {
			if r.err == nil && (call.kind == protocol.Step || !c.program.runner.isStale(&r.Fixture, &call.work)) {
				return r
			}
		}
	}
	if options.Learn && call.kind == protocol.Tool {
		return c.learn(call, recorded)
	}
	return nil
}

// findEqual claims the first wanted recording whose input matches a call's, or returns nil. Of
// equal ones, that of the call's own lane comes first.
func (c *Calls) findEqual(call *Call, from *callIndex, wanted func(*recordedCall) bool) *recordedCall {
	runner, recorded := c.program.runner, from.named(call.work.Step)
	if len(recorded.all) == 0 {
		return nil
	}
	equal := recorded.byInput[string(jsonval.Compact(runner.scrubbed(&call.work, call.work.Input)))]
	if equal = slices.DeleteFunc(slices.Clone(equal), func(r *recordedCall) bool { return !wanted(r) }); len(equal) > 0 {
		found := equal[exchange.Pick(call.lane, equal, func(r *recordedCall) exchange.Lane { return exchange.Lane(r.Lane) })]
		found.claimed = true
		return found
	}

	// No input is equal, so the one that the match rules fit best will do.
	const mostForAStep = 16 // its arguments are only a hint, and may differ in every run
	var best *recordedCall
	var bestResult *match.Result
	compared := 0
	for _, r := range recorded.all {
		if !wanted(r) {
			continue
		}
		compared++
		changes, result := c.compare(r, call)
		if len(changes) == 0 && (best == nil || misfit(result) < misfit(bestResult)) {
			best, bestResult = r, result
		}
		if best != nil && misfit(bestResult) == 0 || call.kind == protocol.Step && compared == mostForAStep {
			break
		}
	}
	if best == nil {
		return nil
	}
	if bestResult != nil && call.work.bindings != nil {
		call.work.bindings.Add(bestResult)
	}
	best.claimed = true
	return best
}

// compare is [Runner.compare] for a call. What was recorded as a step is no recording of a tool.
func (c *Calls) compare(r *recordedCall, call *Call) ([]jsondiff.Change, *match.Result) {
	if r.isOurs() && r.Input[string(call.kind)] == nil {
		return jsondiff.Compare("input", r.Input, c.program.runner.scrubbed(&call.work, call.work.Input)), nil
	}
	return c.program.runner.compare(&r.Fixture, &call.work)
}

// misfit says how loosely two inputs match. It is 0 for equal ones, which have no result.
func misfit(result *match.Result) int {
	if result == nil {
		return 0
	}
	return result.Misfit()
}

// learn returns the first free recording that new rules would match to a call of a tool, or nil.
func (c *Calls) learn(call *Call, all []*recordedCall) *recordedCall {
	for _, r := range all {
		if !isFree(r) {
			continue
		}
		recorded, live := c.asRequests(r, call)
		if rules, result := c.session.Policy().Learn(recorded, live, call.work.bindings); len(rules) > 0 {
			call.work.bindings.Add(result)
			c.session.CountLearnt(rules)
			return r
		}
	}
	return nil
}

// asRequests returns the arguments of a recording and of a call as requests, which rules are learnt from.
func (c *Calls) asRequests(r *recordedCall, call *Call) (recorded, live *match.Request) {
	runner := c.program.runner
	request := func(input map[string]any, facts match.Value) *match.Request {
		sent := exchange.Request{URL: "http://tool/" + fileOf(r.id).Step, Body: jsonval.Compact(map[string]any{"args": input["args"]})}
		return prepare(c.session.Policy(), sent, facts)
	}
	return request(r.Input, runner.factsOf(&r.Fixture)), request(runner.scrubbed(&call.work, call.work.Input), runner.factsNow())
}

// explain says why a call has no recording.
func (c *Calls) explain(call *Call) error {
	name, folder := call.work.Step, c.recorded.folder
	recorded := c.recorded.named(name)
	var nearest *recordedCall
	var fewest []jsondiff.Change
	for _, r := range recorded.all {
		if r.err != nil {
			return r.err
		}
		if !isFree(r) {
			continue
		}
		if changes, _ := c.compare(r, call); nearest == nil || len(changes) < len(fewest) {
			nearest, fewest = r, changes
		}
	}

	// The first number that is missing is that of a file that was deleted, or of one call more.
	missing := fixtures.ID{Step: name, Attempt: 1}
	for recorded.byNumber[missing.Attempt] != nil {
		missing.Attempt++
	}
	if nearest == nil || missing.Attempt == c.counts[name] && missing.Attempt < nearest.id.Attempt {
		return fmt.Errorf("there is no fixture %s: recorded %s, called %s", folder.Path(path.Join(folder.ScopeDir(c.scope()), missing.File())),
			plain.Times(len(recorded.all)), plain.Times(c.counts[name]))
	}
	report := "no fixture has this input\n  nearest: " + nearest.path + "\n" + jsondiff.Report(fewest)
	was, now := c.asRequests(nearest, call)
	if rules, _ := c.session.Policy().Learn(was, now, call.work.bindings); len(rules) > 0 {
		report += "\n  rule:    " + c.session.Policy().Advice(was, now, call.work.bindings, fewest)
	}
	return errors.New(report)
}
