package attempt

import (
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// Overrides say which of a program's steps and tools are treated in a special way.
type Overrides struct {
	// Outputs holds what to return in place of running them, by "name" or "name.call".
	Outputs map[string]jsontext.Value
	// Faults and Redo are as in [Mode].
	Faults map[string]string
	Redo   []string
}

// Force reports whether the run may take another path than the program would by itself.
func (o Overrides) Force() bool { return len(o.Outputs)+len(o.Faults) > 0 }

// A Program makes the attempts of the steps and tools that a program marks in its own code.
// Each call is one attempt. It is safe for concurrent use.
type Program struct {
	runner    *Runner
	overrides Overrides

	// reached holds the outputs and the redos that a call has met.
	reached set
	// used holds the paths of the fixtures that a call has claimed.
	used set
	// copied holds the new paths of the fixtures that the take has copied from inside tools.
	copied set
	// ranTools holds the names of the tools that ran.
	ranTools set
	// replayedTools holds the folders of the tools that were answered from a fixture. Nothing
	// asks for what is in them, but it is part of their recording.
	replayedTools set
	// keptTools holds those of replayedTools that stay where they are. The take has copied the
	// others to another place.
	keptTools set

	mu     sync.Mutex
	latest map[string]*Calls // by scope
}

// NewProgram returns the attempts of a session's program.
func NewProgram(s *session.Session, overrides Overrides) *Program {
	return &Program{runner: NewRunner(s, Mode{Faults: overrides.Faults}, nil), overrides: overrides, latest: map[string]*Calls{}}
}

// Begin starts a round of the calls in a transport's scope. It replaces what an earlier round
// of that scope has recorded. isTest says that the round is all that the scope is for.
func (p *Program) Begin(transport *session.Transport, isTest bool) *Calls {
	c := newCalls(p, transport, isTest)
	p.mu.Lock()
	earlier := p.latest[transport.Scope.Name]
	p.latest[transport.Scope.Name] = c
	p.mu.Unlock()
	if earlier != nil {
		earlier.drop()
	}
	return c
}

// round returns the latest round of a scope's calls, or nil.
func (p *Program) round(scope string) *Calls {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest[scope]
}

// Settle completes the take, once the program has ended. passed reports whether all went
// well in a scope; only there are the recordings removed that were not asked for.
func (p *Program) Settle(passed func(scope string) bool) {
	if p.runner.session.Take() == nil {
		return
	}
	p.mu.Lock()
	rounds := slices.Collect(maps.Values(p.latest))
	p.mu.Unlock()
	for _, c := range rounds {
		c.saveUnfinished()
	}
	for _, c := range rounds {
		if passed(exchange.TopScope(c.transport.Scope.Name)) && !p.overrides.Force() {
			c.removeLeftovers()
		}
	}
}

// Unreached returns the error for an override that had no effect, or nil.
func (p *Program) Unreached() *ledger.Error {
	for _, name := range slices.Sorted(maps.Keys(p.overrides.Outputs)) {
		if !p.reached.has(name) {
			return ledger.Errorf(ledger.BadOption, "--step-output %s: the program made no such call of a step or a tool", name)
		}
	}
	for _, name := range p.overrides.Redo {
		if !p.reached.has(name) {
			return ledger.Errorf(ledger.BadOption, "--redo %s: the program called no such step or tool", name)
		}
	}
	return p.runner.UnreachedFault()
}

// Unused returns the cassettes and fixtures of some scopes, and of their steps, that a replay
// has not needed.
func (p *Program) Unused(scopes []string) (store.Places, error) {
	s := p.runner.session
	for _, scope := range scopes {
		if scope != "" || !p.used.isEmpty() { // the folder's own steps may be a workflow's, or other scopes
			scopes = append(scopes, s.From().Steps(scope)...)
		}
	}
	slices.Sort(scopes)
	scopes = slices.DeleteFunc(slices.Compact(scopes), func(scope string) bool { return p.keptTools.covers(s.From().ScopeDir(scope)) })
	unused, err := s.Player().Unused(scopes)
	if err != nil {
		return nil, err
	}
	for _, scope := range scopes {
		dir := s.From().ScopeDir(scope)
		for _, id := range listCalls(s.From(), scope) {
			if file := path.Join(dir, id.File()); !p.used.has(file) && readCall(s.From(), scope, id).isOurs() {
				unused[file] = nil
			}
		}
	}
	return unused, nil
}
