package attempt

import (
	"maps"
	"path"
	"slices"
	"strings"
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

	mu      sync.Mutex
	latest  map[string]*Calls // by scope
	reached map[string]bool   // the outputs and redos that a call has met
	used    map[string]bool   // the fixtures that a call has claimed, by path
	copied  map[string]bool   // those inside tools that the take has copied, by their new path
	// replayedTools holds the folders of the tools that did not run. Nothing asks for what is
	// in them, but it is part of their recording.
	replayedTools map[string]bool
	// servedTools is like it, but also has those that the take has copied elsewhere.
	servedTools map[string]bool
	ranTools    map[string]bool // by name
}

// NewProgram returns the attempts of a session's program.
func NewProgram(s *session.Session, overrides Overrides) *Program {
	return &Program{
		runner: NewRunner(s, Mode{Faults: overrides.Faults}, nil), overrides: overrides,
		latest: map[string]*Calls{}, reached: map[string]bool{}, used: map[string]bool{}, copied: map[string]bool{}, replayedTools: map[string]bool{},
		servedTools: map[string]bool{}, ranTools: map[string]bool{},
	}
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

func (p *Program) note(set map[string]bool, key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	set[key] = true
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
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(p.overrides.Outputs)) {
		if !p.reached[name] {
			return ledger.Errorf(ledger.BadOption, "--step-output %s: the program made no such call of a step or a tool", name)
		}
	}
	for _, name := range p.overrides.Redo {
		if !p.reached[name] {
			return ledger.Errorf(ledger.BadOption, "--redo %s: the program called no such step or tool", name)
		}
	}
	return p.runner.UnreachedFault()
}

// Unused returns the cassettes and fixtures of some scopes, and of their steps, that a replay
// has not needed.
func (p *Program) Unused(scopes []string) (store.Places, error) {
	s := p.runner.session
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, scope := range scopes {
		if scope != "" || len(p.used) > 0 { // the folder's own steps may be a workflow's, or other scopes
			scopes = append(scopes, s.From().Steps(scope)...)
		}
	}
	slices.Sort(scopes)
	scopes = slices.DeleteFunc(slices.Compact(scopes), func(scope string) bool { return isUnder(p.replayedTools, s.From().ScopeDir(scope)) })
	unused, err := s.Player().Unused(scopes)
	if err != nil {
		return nil, err
	}
	for _, scope := range scopes {
		dir := s.From().ScopeDir(scope)
		for _, id := range listCalls(s.From(), scope) {
			if file := path.Join(dir, id.File()); !p.used[file] && readCall(s.From(), scope, id).isRetakes() {
				unused[file] = nil
			}
		}
	}
	return unused, nil
}

// isUnder reports whether dir is one of a set of folders, or is inside one.
func isUnder(set map[string]bool, dir string) bool {
	for !set[dir] && strings.Contains(dir, "/") {
		dir = path.Dir(dir)
	}
	return set[dir]
}
