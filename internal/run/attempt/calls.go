package attempt

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// Calls holds the calls of a program's steps and tools in one round of a scope. A round is one
// run of what the scope is for: a test that is retried has two.
type Calls struct {
	program   *Program
	session   *session.Session
	transport *session.Transport // of the scope
	isTest    bool               // as in [Program.Begin]

	mu sync.Mutex
	// recorded holds the scope's fixtures in the folder that the run replays, and replaced those
	// in the folder that it records into, which may be the same. Both are nil until [Calls.open].
	recorded, replaced *callIndex
	// others are where a repeated run also looks for a tool: the take before the one that a fork
	// replays, and the other attempts of a workflow's step.
	others []*callIndex
	made   []*Call
	counts map[string]int       // of the calls so far, by name
	taken  map[fixtures.ID]bool // the files that the calls are filed under
}

// A Call is one call of a step or a tool.
type Call struct {
	// Transport carries the call's requests, and is nil if it does not run.
	Transport *session.Transport

	calls  *Calls
	kind   protocol.Kind
	work   Work
	id     fixtures.ID
	order  int    // among the calls of its scope, from 1
	within string // the step of the same scope that made it
	lane   exchange.Lane
	began  time.Time
	ended  bool // or it never ran
	inner  func() *Calls
}

func newCalls(p *Program, transport *session.Transport, isTest bool) *Calls {
	return &Calls{program: p, session: p.runner.session, transport: transport, isTest: isTest, counts: map[string]int{}, taken: map[fixtures.ID]bool{}}
}

func (c *Calls) scope() string { return c.transport.Scope.Name }

// recordedScope returns the scope whose recordings answer the calls.
func (c *Calls) recordedScope() exchange.Scope {
	return exchange.Scope{Name: cmp.Or(c.transport.From, c.scope())}
}

// staysInPlace reports whether those recordings are already where the take needs them.
func (c *Calls) staysInPlace() bool { return c.session.InPlace() && c.transport.From == "" }

// open reads the names of the scope's fixtures, unless it has. The caller holds the lock.
func (c *Calls) open() {
	if c.recorded != nil {
		return
	}
	c.recorded = newCallIndex(c.session.From(), c.recordedScope().Name)
	c.replaced, c.others = c.recorded, []*callIndex{newCallIndex(c.session.FirstTake(), c.scope())}
	for _, scope := range c.transport.OtherAttempts() {
		c.others = append(c.others, newCallIndex(c.session.From(), scope))
	}
	if take := c.session.Take(); take != nil && !c.staysInPlace() {
		c.replaced = newCallIndex(take.Folder(), c.scope())
	}
}

// Start decides what the program is to do about a call, made by outer if that is not nil. The
// error is for one that is malformed.
func (c *Calls) Start(start protocol.CallStart, outer *Call) (*Call, protocol.Decision, error) {
	call, err := c.newCall(start)
	if err != nil {
		return nil, protocol.Decision{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open()
	c.session.CountCall()
	c.counts[start.Name]++
	if decision, isForced := c.forced(call, c.counts[start.Name]); isForced {
		return call, decision, nil
	}
	c.made = append(c.made, call)
	call.order = len(c.made)
	if outer != nil && outer.calls == c {
		call.within = outer.id.Scope()
	}
	return call, c.decide(call), nil
}

func (c *Calls) newCall(start protocol.CallStart) (*Call, error) {
	if start.Name == "" || start.Kind != protocol.Step && start.Kind != protocol.Tool {
		return nil, errors.New(`a call needs a "name", and a "kind" that is "step" or "tool"`)
	}
	text, reach := orNull(start.Args), ToPlatform
	if start.Kind == protocol.Step {
		text, reach = abridged(text, c.session.Scrubber()), ToCode
	}
	args, err := jsonval.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the arguments of %s: %w", start.Name, err)
	}
	call := &Call{calls: c, kind: start.Kind, lane: exchange.LaneIn(start.Lane), began: time.Now(), ended: true}
	call.work = Work{Step: start.Name, Reach: reach, Input: map[string]any{string(start.Kind): start.Name, "args": args}}
	if player := c.session.Player(); player != nil {
		call.work.bindings = player.Bindings(c.transport.Scope)
	}
	return call, nil
}

func orNull(value jsontext.Value) jsontext.Value {
	if len(value) == 0 {
		return jsontext.Value("null")
	}
	return value
}

// forced returns the fault or the output that the user has given the nth call of a name. Such
// a call is not recorded and uses no recording, so a retry after a fault gets the recorded result.
func (c *Calls) forced(call *Call, n int) (_ protocol.Decision, isForced bool) {
	p, name := c.program, call.work.Step
	nth := name + "." + strconv.Itoa(n)
	if failure := p.runner.injectFault(&call.work, live, n); failure != nil {
		return protocol.Decision{Action: protocol.Fault, Fault: p.overrides.Faults[nth], Result: failed(failure.Message)}, true
	}
	for _, key := range []string{nth, name} {
		if output, ok := p.overrides.Outputs[key]; ok {
			p.reached.add(key)
			return protocol.Decision{Action: protocol.Return, Result: protocol.Result{Output: output}}, true
		}
	}
	return protocol.Decision{}, false
}

func failed(message string) protocol.Result {
	return protocol.Result{Error: &protocol.Error{Message: message}}
}

// decide chooses where the result of a call comes from.
func (c *Calls) decide(call *Call) protocol.Decision {
	source, name := c.transport.Source, call.work.Step
	if source == session.Offline && call.kind == protocol.Tool {
		return c.refuse(c.transport.RefuseOffline(name))
	}
	if source == session.Live || source == session.Offline {
		return c.run(call, nil, source)
	}
	found := c.find(call)
	switch repeat := c.transport.Repeat; {
	case slices.Contains(c.program.overrides.Redo, name):
		c.program.reached.add(name)
		return c.run(call, found, session.Live)
	case call.kind == protocol.Tool && found != nil && !c.isForkedInside(name, found):
		return c.replay(call, found)
	case found == nil && source == session.Replay:
		return c.refuse(c.transport.MissCall(string(call.kind), name, c.explain(call)))
	case call.kind == protocol.Tool && repeat != nil && !slices.Contains(repeat.LiveTools, name):
		return c.refuse(c.transport.WithholdTool(name))
	case call.kind == protocol.Tool && repeat != nil && found == nil:
		return c.run(call, nil, session.Live)
	}
	return c.run(call, found, source)
}

// isForkedInside reports whether a recorded tool must run again for a fork to reach its model
// calls, and is allowed to.
func (c *Calls) isForkedInside(name string, found *recordedCall) bool {
	repeat := c.transport.Repeat
	return repeat != nil && slices.Contains(repeat.LiveTools, name) && found.folder == c.session.From() &&
		c.session.ForksInside(c.transport.Scope.Step(found.id.Scope()).Name)
}

func (c *Calls) refuse(err error) protocol.Decision {
	return protocol.Decision{Action: protocol.Miss, Result: failed("retake: " + err.Error())}
}

// run has the program make a call. found is its recording, or nil.
func (c *Calls) run(call *Call, found *recordedCall, source session.Source) protocol.Decision {
	call.id, call.ended = c.number(call, found), false
	call.Transport = c.transport.For(c.transport.Scope.Step(call.id.Scope()))
	call.Transport.Source = source
	if source == session.Live {
		call.Transport.Repeat = nil
	}
	if c.transport.From != "" {
		call.Transport.From = c.recordedScope().Step(call.id.Scope()).Name
	}
	call.inner = func() *Calls { return c }
	if call.kind == protocol.Tool { // it will not run in replay, so nothing else may use the calls that it makes
		c.program.ranTools.add(call.work.Step)
		call.inner = sync.OnceValue(func() *Calls { return c.program.Begin(call.Transport, true) })
	} else {
		call.Transport.Fallbacks = func() []string { return c.fallbacks(call, found) }
	}
	return protocol.Decision{Action: protocol.Run}
}

// Inner returns the calls that those made inside a running call belong to.
func (call *Call) Inner() *Calls { return call.inner() }

// fallbacks returns the scopes that may have a step's requests, other than its own. Calls that
// run at once may come in any order, and their arguments need not tell them apart.
func (c *Calls) fallbacks(call *Call, found *recordedCall) (scopes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	others := c.recorded.named(call.work.Step).all
	if found != nil {
		others = slices.Concat([]*recordedCall{found}, others)
	}
	for _, other := range others {
		if other.id.Attempt != call.id.Attempt {
			scopes = append(scopes, c.recordedScope().Step(other.id.Scope()).Name)
		}
	}
	if call.Transport.Source == session.ReplayOrLive { // the function may have been no step when it was recorded
		scopes = append(scopes, c.recordedScope().Name)
	}
	return scopes
}

// replay answers a call of a tool from its fixture.
func (c *Calls) replay(call *Call, found *recordedCall) protocol.Decision {
	call.id = c.number(call, found)
	dir := path.Join(found.folder.ScopeDir(found.scope), found.id.Scope())
	c.program.replayedTools.add(dir)
	if c.session.Take() == nil || c.staysInPlace() && call.id.Attempt == found.id.Attempt {
		c.program.keptTools.add(dir)
	} else {
		c.copyCall(found, c.transport.Scope, call.id, call.order)
	}
	result := found.result(func(text []byte) []byte { return c.session.Policy().FollowJSON(text, call.work.bindings) })
	if result.Error != nil {
		return protocol.Decision{Action: protocol.Raise, Result: result}
	}
	return protocol.Decision{Action: protocol.Return, Result: result}
}

// number returns the id under which a call is filed. found is its recording, or nil.
func (c *Calls) number(call *Call, found *recordedCall) fixtures.ID {
	id := fixtures.ID{Step: call.work.Step}
	if found == nil && !c.isTest && c.transport.Source == session.Live {
		// As with a request, a call replaces an equal one that another command recorded.
		found = c.findEqual(call, c.replaced, func(old *recordedCall) bool { return isFree(old) && !c.owns(old) })
	}
	if found != nil {
		id.Attempt = found.id.Attempt
	}
	if found == nil || c.taken[fileOf(id)] && c.session.Take() != nil {
		id.Attempt = c.freeNumber(id.Step)
	}
	c.taken[fileOf(id)] = true
	return id
}

// fileOf returns an id as a folder's listing gives it.
func fileOf(id fixtures.ID) fixtures.ID {
	return fixtures.ID{Step: store.PortableName(id.Step), Attempt: id.Attempt}
}

// freeNumber returns the lowest number that a new call of a name can have.
func (c *Calls) freeNumber(name string) int {
	had := c.replaced.named(name)
	for {
		had.next++
		old := had.byNumber[had.next]
		if !c.taken[fileOf(fixtures.ID{Step: name, Attempt: had.next})] && (old == nil || c.owns(old)) {
			return had.next
		}
	}
}

// owns reports whether this round stands in place of the one that recorded a fixture. Outside
// a test, the scope may also hold the calls of other commands, which are still needed.
func (c *Calls) owns(old *recordedCall) bool {
	take := c.session.Take()
	isOwnCommand := take != nil && c.transport.Source == session.Live && (old.Command == take.Command || old.err != nil)
	return c.isTest || isOwnCommand && !c.program.overrides.Force()
}
