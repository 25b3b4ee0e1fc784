// Package player finds the recorded reply to a request, and explains a miss. It has
// no way to open a connection.
package player

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

// Options configure a [Player]. The zero value is strict and instant.
type Options struct {
	// Speed paces replies: 1 is as recorded, and 10 is ten times as fast. At 0,
	// replies are instant and Retry-After asks for no wait.
	Speed float64
	// Repeat serves a request's last reply again once all have been used.
	Repeat bool
	// Learn also serves a request that new rules would match, and gives those in the hit.
	Learn bool
	// TopUp says that what is missed will be recorded. Each hit then has its whole
	// exchange, and the search does not read all of a large scope to be sure of a miss.
	TopUp bool
}

// A Player answers requests from a folder. It is safe for concurrent use.
type Player struct {
	folder *store.Folder
	opts   Options
	scopes func() []string // all that the folder had when they were first needed

	mu     sync.Mutex
	rounds map[string][]*round // the latest few of each scope, which its steps share
	asked  map[string]bool     // the scopes
	used   served              // in any round
}

// served holds, by file, which of its exchanges have been served.
type served map[string][]bool

func (s served) has(file string, index int) bool { return index < len(s[file]) && s[file][index] }

func (s served) add(e store.Entry) {
	if len(s[e.File]) != e.Count {
		s[e.File] = make([]bool, e.Count)
	}
	s[e.File][e.Index] = true
}

// A round is one run through a scope's recordings.
type round struct {
	name     string
	bindings match.Bindings

	mu     sync.Mutex
	served served
	// overrun counts how often each request was asked for after its replies ran out.
	overrun map[match.Address]int
	playing map[*Playback]bool
}

// New returns a player for an open folder, under that folder's policy.
func New(folder *store.Folder, opts Options) *Player {
	scopes := sync.OnceValue(func() []string {
		all, _ := folder.Scopes() // with no list there is nothing to borrow or suggest
		return all
	})
	return &Player{folder: folder, opts: opts, scopes: scopes, rounds: map[string][]*round{}, asked: map[string]bool{}, used: served{}}
}

func (p *Player) round(scope exchange.Scope) *round {
	const kept = 32 // a test that is run again and again must not fill the memory
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked[scope.Name] = true
	top := exchange.TopScope(scope.Name)
	rounds := p.rounds[top]
	if i := slices.IndexFunc(rounds, func(r *round) bool { return r.name == scope.Round }); i >= 0 {
		return rounds[i]
	}
	r := &round{name: scope.Round, served: served{}, overrun: map[match.Address]int{}, playing: map[*Playback]bool{}}
	r.bindings.Learning = p.opts.Learn
	p.rounds[top] = append(slices.Clone(rounds[max(0, len(rounds)-kept):]), r)
	return r
}

// Bindings returns the ids that have changed so far in a scope's round. The scope counts as asked for.
func (p *Player) Bindings(scope exchange.Scope) *match.Bindings { return &p.round(scope).bindings }

// Next uses up the next recorded reply to a request. With none, the error is a [*Miss].
func (p *Player) Next(scope exchange.Scope, live *match.Request) (*Hit, error) {
	return p.find(scope, live, true)
}

// Peek is like [Player.Next], but leaves the reply for the next equal request.
func (p *Player) Peek(scope exchange.Scope, live *match.Request) (*Hit, error) {
	return p.find(scope, live, false)
}

// Refuse returns the miss for a request that cause keeps from being looked up.
func (p *Player) Refuse(scope exchange.Scope, r exchange.Request, cause error) *Miss {
	return &Miss{Scope: scope.Name, Method: r.Method, URL: p.folder.Policy().Scrubber().URL(r.URL), Cause: cause, folder: p.folder}
}

func (p *Player) find(scope exchange.Scope, live *match.Request, advance bool) (*Hit, error) {
	s := &search{Player: p, scope: scope.Name, round: p.round(scope), live: live, address: live.Address()}
	var quick *store.Entry
	if !p.opts.TopUp {
		if entry, ok := p.folder.Quick(scope.Name, live, s.address); ok {
			quick = &entry
		}
	}
	s.round.mu.Lock()
	defer s.round.mu.Unlock()
	hit := s.run(quick)
	if hit == nil && !p.opts.TopUp && p.folder.Refresh(scope.Name) { // it was recorded while the proxy was serving
		hit = s.run(nil)
	}
	if hit == nil {
		return nil, s.miss(advance)
	}
	if advance {
		s.round.served.add(hit.Entry)
		if s.result != nil {
			s.round.bindings.Add(s.result)
		}
		if !hit.IsSession() { // which of those is used shows only at its end
			p.use(hit.Entry)
		}
	}
	return s.ready(hit, advance), nil
}

func (p *Player) use(e store.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used.add(e)
}

// Scopes returns the scopes that were asked for.
func (p *Player) Scopes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.asked))
}

// Unused returns the recordings of some scopes that have not been served.
func (p *Player) Unused(scopes []string) (store.Places, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unused := store.Places{}
	for _, scope := range scopes {
		files, err := p.folder.Files(scope)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			var indexes []int
			for i, served := range p.used[file] {
				if !served {
					indexes = append(indexes, i)
				}
			}
			if indexes != nil || p.used[file] == nil && p.folder.IsRecording(file) {
				unused[file] = indexes
			}
		}
	}
	return unused, nil
}

// UsedUnscoped counts the recordings outside any scope that have been served.
func (p *Player) UsedUnscoped() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for file, served := range p.used {
		for _, isServed := range served {
			if isServed && !strings.Contains(file, "/") {
				n++
			}
		}
	}
	return n
}
