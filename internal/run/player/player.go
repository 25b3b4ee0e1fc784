// Package player finds the recorded reply to a request, and explains a miss. It has
// no way to open a connection.
package player

import (
	"maps"
	"slices"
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
}

// A Player answers requests from a folder. It is safe for concurrent use.
type Player struct {
	folder *store.Folder
	opts   Options

	mu      sync.Mutex
	cursors map[cursorID]*cursor
	scopes  map[string]bool   // that were asked for
	used    map[string][]bool // by file, for each exchange in it
}

type cursorID struct {
	scope exchange.Scope
	key   match.Key
}

// New returns a player for an open folder, under that folder's policy.
func New(folder *store.Folder, opts Options) *Player {
	return &Player{folder: folder, opts: opts, cursors: map[cursorID]*cursor{}, scopes: map[string]bool{}, used: map[string][]bool{}}
}

// Next uses up the next recorded reply to a clean request. With none, the error is
// a [*Miss].
func (p *Player) Next(scope exchange.Scope, r exchange.Request) (*Hit, error) {
	return p.find(scope, r, true)
}

// Peek is like [Player.Next], but leaves the reply for the next equal request.
func (p *Player) Peek(scope exchange.Scope, r exchange.Request) (*Hit, error) {
	return p.find(scope, r, false)
}

// Refuse returns the miss for a request that cause keeps from being looked up.
func (p *Player) Refuse(scope exchange.Scope, r exchange.Request, cause error) *Miss {
	r = exchange.Request{Method: r.Method, URL: p.folder.Policy().Scrubber().URL(r.URL)}
	return &Miss{Scope: scope.Name, Request: r, Cause: cause, folder: p.folder}
}

func (p *Player) find(scope exchange.Scope, clean exchange.Request, advance bool) (_ *Hit, err error) {
	policy := p.folder.Policy()
	key := policy.Key(clean)
	c := p.cursor(cursorID{scope, key})
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, n := c.entries, c.asked
	if entries == nil {
		if entries, err = p.folder.Find(scope.Name, clean, key); err != nil {
			return nil, p.Refuse(scope, clean, err)
		}
	}
	if advance {
		c.asked++
	}
	if len(entries) > 1 || len(entries) == 1 && n > 0 {
		c.entries = entries
	}
	if len(entries) == 0 || n >= len(entries) && !p.opts.Repeat {
		return nil, &Miss{Scope: scope.Name, Request: clean, Recorded: len(entries), Asked: n + 1, folder: p.folder}
	}
	i := min(n, len(entries)-1)
	if policy.Masks() && len(entries) > 1 {
		i = c.closest(policy, clean, advance)
	}
	entry := entries[i]
	p.markUsed(entry)
	return &Hit{Entry: entry, All: entries, live: clean, speed: p.opts.Speed}, nil
}

func (p *Player) cursor(id cursorID) *cursor {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cursors[id] == nil {
		p.cursors[id], p.scopes[id.scope.Name] = &cursor{}, true
	}
	return p.cursors[id]
}

func (p *Player) markUsed(entry store.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.used[entry.File]) != entry.Count {
		p.used[entry.File] = make([]bool, entry.Count)
	}
	p.used[entry.File][entry.Index] = true
}

// Unused returns the recordings that have not been served: of the scopes that
// were asked for, or of the whole folder if all is set.
func (p *Player) Unused(all bool) (store.Places, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	scopes := slices.Collect(maps.Keys(p.scopes))
	if all {
		var err error
		if scopes, err = p.folder.Scopes(); err != nil {
			return nil, err
		}
	}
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
			if p.used[file] == nil || indexes != nil {
				unused[file] = indexes
			}
		}
	}
	return unused, nil
}
