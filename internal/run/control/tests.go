package control

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
)

// mostProblems is how many reports a test is given. The first one usually causes the rest.
const mostProblems = 3

// A test is one round of a scope that a runner has started. The server's lock guards it.
type test struct {
	*part
	scope     exchange.Scope
	pid       int
	outer     *test // waits for this one, and may be nil
	isPartial bool
	outcome   protocol.Outcome // empty while it runs
	// isUnfinished says that the runner meant to end it once more.
	isUnfinished bool
	// isSetUp says that it is set-up: its runner said so, it ended partially, or a test ran inside it.
	isSetUp bool
	// isPinned says that it is set-up, and that the run leaves out tests that share it.
	isPinned bool

	problems []string
	told     int // how many of them the runner has been given
}

func (t *test) passed() bool {
	return (t.outcome == protocol.Passed || t.outcome == protocol.FailedAsExpected) && len(t.problems) == 0
}

// mayHaveStoppedEarly reports whether it has passed by failing, which it may have done for any
// reason, such as a missing key. Then it may still need recordings that it has not asked for.
func (t *test) mayHaveStoppedEarly() bool { return t.outcome == protocol.FailedAsExpected }

// mayReplace reports whether what it has recorded is fit to replace what the folder has.
func (t *test) mayReplace() bool { return t.passed() && !t.isPinned && !t.mayHaveStoppedEarly() }

// StartScope starts a round of a test, or of set-up that several tests share.
func (c *Server) StartScope(start protocol.ScopeStart) (protocol.Scope, error) {
	if start.Name == "" {
		return protocol.Scope{}, errors.New(`a scope needs a "name"`)
	}
	t := &test{pid: start.PID, isPartial: start.Partial, isSetUp: start.Shared || start.Partial}
	if start.Within != "" {
		outer, err := c.part(start.Within)
		if err != nil {
			return protocol.Scope{}, err
		}
		t.outer = outer.test
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isAttempt {
		return protocol.Scope{ID: c.add(c.outside)}, nil
	}
	t.scope = exchange.Scope{Name: start.Name, Round: "test " + strconv.Itoa(len(c.parts))}
	transport := c.whole.For(t.scope)
	transport.Refused = func(err error) { c.blame([]*test{t}, err) }
	transport.IsShared, transport.Worker = c.holdsSetUp([]*test{t}), t.pid
	if t.isSetUp {
		transport.SharedReplies = c.repliesOf(start.Name)
	}
	calls := c.steps.Begin(transport, !t.isPartial)
	t.part = &part{test: t, transport: transport, calls: func() *attempt.Calls { return calls }}
	c.tests[start.Name], c.running = t, append(c.running, t)
	return protocol.Scope{ID: c.add(t.part)}, nil
}

// repliesOf returns what the rounds of some set-up have in common. The caller holds the lock.
func (c *Server) repliesOf(setUp string) *session.SharedReplies {
	if c.replies[setUp] == nil {
		c.replies[setUp] = &session.SharedReplies{}
	}
	return c.replies[setUp]
}

// PinScope has shared set-up keep its recordings, since the run leaves out tests that depend on them.
// With no id, that is what the program does outside any test.
func (c *Server) PinScope(scope protocol.Scope) (err error) {
	p := c.outside
	if scope.ID != "" {
		p, err = c.part(scope.ID)
	}
	if err != nil || c.isAttempt {
		return err
	}
	p.transport.Pin()
	c.mu.Lock()
	defer c.mu.Unlock()
	p.test.isPinned, p.test.isSetUp = true, true
	return nil
}

// StartWorker starts a round of what happens outside any test, for one of a runner's workers.
// Each of them imports the same modules, and so asks for the same replies.
func (c *Server) StartWorker() protocol.Scope {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isAttempt {
		return protocol.Scope{ID: c.add(c.outside)}
	}
	transport := c.whole.For(exchange.Scope{Name: c.whole.Scope.Name, Round: "worker " + strconv.Itoa(len(c.parts))})
	transport.Refused = func(err error) { c.blame(nil, err) }
	transport.SharedReplies = c.repliesOf(transport.Scope.Name)
	calls := sync.OnceValue(func() *attempt.Calls { return c.steps.Begin(transport, false) })
	return protocol.Scope{ID: c.add(&part{test: c.outside.test, transport: transport, calls: calls})}
}

// CheckScope returns the problems of a scope that its runner has not been given yet.
func (c *Server) CheckScope(scope protocol.Scope) (protocol.Report, error) {
	p, err := c.part(scope.ID)
	if err != nil {
		return protocol.Report{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	news := slices.Clone(p.test.problems[p.test.told:])
	p.test.told = len(p.test.problems)
	return protocol.Report{Problems: news}, nil
}

// EndScope notes how a scope has ended, and is otherwise like [Server.CheckScope].
func (c *Server) EndScope(end protocol.ScopeEnd) (protocol.Report, error) {
	p, err := c.part(end.ID)
	if err != nil {
		return protocol.Report{}, err
	}
	if !slices.Contains([]protocol.Outcome{protocol.Passed, protocol.Failed, protocol.FailedAsExpected, protocol.Skipped}, end.Outcome) {
		return protocol.Report{}, fmt.Errorf("the outcome %q is not passed, failed, xfailed or skipped", end.Outcome)
	}
	c.mu.Lock()
	p.test.outcome, p.test.isUnfinished = end.Outcome, end.Partial
	p.test.isSetUp = p.test.isSetUp || end.Partial
	for outer := p.test.outer; outer != nil && !p.test.isSetUp; outer = outer.outer {
		outer.isSetUp = true
	}
	// Set-up may have failed on a model's answer, so its retry gets another, which other workers' retries share.
	if name := p.test.scope.Name; end.Outcome == protocol.Failed && !end.Partial && c.replies[name] == p.transport.SharedReplies {
		delete(c.replies, name)
	}
	c.running = slices.DeleteFunc(c.running, func(t *test) bool { return t == p.test })
	c.mu.Unlock()
	return c.CheckScope(end.Scope)
}

// holdsSetUp returns a function that reports whether one of some scopes is set-up that tests
// share. With none, it reports that of what happens outside any test.
func (c *Server) holdsSetUp(tests []*test) func() bool {
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return slices.ContainsFunc(tests, func(t *test) bool { return t.isSetUp }) || len(tests) == 0 && len(c.tests) > 0
	}
}

// blame makes an error a problem of some tests or, with none, of the program as a whole.
func (c *Server) blame(tests []*test, err error) {
	report := c.session.Scrubber().Text("retake: " + err.Error())
	switch miss, isMiss := errors.AsType[*player.Miss](err); {
	case isMiss && miss.IsPinned:
		report += adviceLine("all the tests that share the session, in one run")
	case isMiss && miss.InSession:
		report += adviceLine(cmp.Or(c.opts.SessionAdvice, c.opts.Advice))
	case isMiss:
		report += adviceLine(c.opts.Advice)
	}
	if len(tests) == 0 {
		tests = []*test{c.outside.test}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range tests {
		if len(t.problems)-t.told < mostProblems && !slices.Contains(t.problems[t.told:], report) {
			t.problems = append(t.problems, report)
		}
	}
}

// adviceLine returns the last line of a miss's report, which says what to record.
func adviceLine(advice string) string {
	if advice == "" {
		return ""
	}
	return "\n  record:  " + advice
}

// Untold returns the problems that no test was failed with. Call it once the program has ended.
func (c *Server) Untold() []string {
	untold := slices.Clone(c.outside.test.problems)
	for _, name := range slices.Sorted(maps.Keys(c.tests)) {
		untold = append(untold, c.tests[name].problems[c.tests[name].told:]...)
	}
	return untold
}

// Verdicts returns, by name, whether each test that ran to its end has passed. Shared set-up is
// listed only if it failed, since what it did may still fail a test. Call it once the program
// has ended.
func (c *Server) Verdicts() map[string]bool {
	verdicts := map[string]bool{}
	for name, t := range c.tests {
		if t.outcome == protocol.Failed || t.passed() && !t.isSetUp {
			verdicts[c.session.Scrubber().Text(name)] = t.passed()
		}
	}
	return verdicts
}
