// Package control is retake's side of the protocol by which a program marks its tests, steps
// and tools; see docs/protocol.md. It ties each request to the test or step that made it, and
// gives the take a verdict for each test.
package control

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// Options configure a [Server].
type Options struct {
	attempt.Overrides
	// Advice ends the report of a miss, and says how to record what is missing.
	Advice string
	// SessionAdvice does the same for a miss inside a two-way session.
	SessionAdvice string
}

// A Server serves one program. It is safe for concurrent use.
type Server struct {
	session *session.Session
	opts    Options
	steps   *attempt.Program
	// isAttempt says that the program is part of a workflow; see [ForAttempt].
	isAttempt bool

	mu      sync.Mutex
	whole   *session.Transport // of the program
	outside *part              // what happens outside any test
	parts   map[string]*part   // by id
	tests   map[string]*test   // the latest round of each, by name
	running []*test
	tools   map[string]int                    // the process of each running tool, by id
	replies map[string]*session.SharedReplies // by the name of their set-up
}

// A part is a scope, or a call of a step or a tool that is inside one.
type part struct {
	test      *test
	transport *session.Transport
	calls     func() *attempt.Calls // those made inside it
	call      *attempt.Call         // nil for a scope
}

// New returns a server for a session's program.
func New(s *session.Session, opts Options) *Server {
	return &Server{
		session: s, opts: opts, steps: attempt.NewProgram(s, opts.Overrides),
		parts: map[string]*part{}, tests: map[string]*test{}, tools: map[string]int{},
		replies: map[string]*session.SharedReplies{},
	}
}

// Run is like [session.Session.Run], for a program that may use the protocol.
func (c *Server) Run(p session.Program, source session.Source) (session.Outcome, error) {
	p.Control = c.Attach
	ended, err := c.session.Run(p, source)
	c.Settle(ended.Verdict == session.Passed && c.Unreached() == nil)
	return ended, err
}

// Attach puts the server before a program's transport. Call it once, before any other use.
func (c *Server) Attach(whole *session.Transport) session.Control {
	c.whole = whole
	whole.Refused = func(err error) { c.blame(c.suspects(nil), err) }
	whole.IsShared = c.holdsSetUp(nil)
	c.outside = &part{test: &test{scope: whole.Scope}, transport: whole}
	c.outside.calls = sync.OnceValue(func() *attempt.Calls { return c.steps.Begin(whole.For(whole.Scope), false) })
	return c
}

// add gives a part an id. The caller holds the lock.
func (c *Server) add(p *part) string {
	id := strconv.Itoa(len(c.parts) + 1)
	c.parts[id] = p
	return id
}

func (c *Server) part(id string) (*part, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parts[id] == nil {
		return nil, fmt.Errorf("no scope or call of this run has the id %q", id)
	}
	return c.parts[id], nil
}

// StartCall decides what the program is to do about a call of a step or a tool.
func (c *Server) StartCall(start protocol.CallStart) (protocol.Decision, error) {
	outer, err := c.partAt(start.Place)
	if err != nil {
		return protocol.Decision{}, err
	}
	call, decision, err := outer.calls().Start(start, outer.call)
	if err != nil {
		return decision, err
	}
	switch decision.Action {
	case protocol.Run:
		c.mu.Lock()
		defer c.mu.Unlock()
		decision.ID = c.add(&part{test: outer.test, transport: call.Transport, calls: call.Inner, call: call})
		if start.Kind == protocol.Tool {
			c.tools[decision.ID] = start.PID
		}
	case protocol.Miss:
		decision.Error.Message += adviceLine(c.opts.Advice)
	}
	return decision, nil
}

// EndCall saves the result of a call that ran.
func (c *Server) EndCall(end protocol.CallEnd) error {
	p, err := c.part(end.ID)
	if err != nil {
		return err
	}
	if p.call == nil {
		return fmt.Errorf("the id %q is a scope's, and not a call's", end.ID)
	}
	c.mu.Lock()
	delete(c.tools, end.ID)
	c.mu.Unlock()
	return p.call.End(end)
}

// MissCall counts a call as a miss, and returns the error for the program to raise.
func (c *Server) MissCall(miss protocol.CallMiss) (protocol.Error, error) {
	p, err := c.partAt(miss.Place)
	if err != nil {
		return protocol.Error{}, err
	}
	if c.session.Player() == nil { // only --step-output gives a result to a run that replays nothing
		return protocol.Error{}, p.transport.Unrecordable("the "+string(miss.Kind)+" "+miss.Name, miss.Why)
	}
	err = p.transport.MissCall(string(miss.Kind), miss.Name, errors.New(miss.Why))
	return protocol.Error{Message: "retake: " + err.Error() + adviceLine(c.opts.Advice)}, nil
}

// Settle completes the take, once the program has ended. passed says how the whole of it went.
func (c *Server) Settle(passed bool) {
	take := c.session.Take()
	if take == nil {
		return
	}
	c.steps.Settle(func(scope string) bool {
		if t := c.tests[scope]; t != nil {
			return t.mayReplace()
		}
		return passed && !c.outside.test.isPinned
	})
	if c.outside.test.isPinned {
		take.SetPinned(c.outside.test.scope.Name)
	}
	for name, t := range c.tests {
		switch {
		case !t.passed():
			take.SetVerdict(name, false)
		case t.isPinned:
			take.SetPinned(name)
		case t.isPartial || t.isUnfinished || t.mayHaveStoppedEarly() || c.opts.Force():
			take.SetPartPassed(name)
		default:
			take.SetVerdict(name, true)
		}
	}
}

// Unreached returns the error for an override that had no effect, or nil.
func (c *Server) Unreached() error {
	if failure := c.steps.Unreached(); failure != nil {
		return errors.New(failure.Message)
	}
	return nil
}

// Unused returns the recordings that a replay has not needed: of the scopes that it ran, or of
// the whole folder if all is set.
func (c *Server) Unused(all bool) (store.Places, error) {
	if all {
		scopes, err := c.session.From().Scopes()
		if err != nil {
			return nil, err
		}
		return c.steps.Unused(scopes)
	}
	scopes := slices.Concat(c.session.Player().Scopes(), slices.Collect(maps.Keys(c.tests)))
	// A test that did not run may need what belongs to no one test.
	return c.steps.Unused(slices.DeleteFunc(scopes, func(scope string) bool {
		top := exchange.TopScope(scope)
		if t := c.tests[top]; t != nil {
			return !t.mayReplace() || t.isPartial || t.isUnfinished
		}
		return len(c.tests) > 0 && (top == c.whole.Scope.Name || top == "" || top == session.SeveralTests)
	}))
}
