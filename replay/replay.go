// Package replay answers HTTP requests from cassettes.
//
// A [Player] is an [http.RoundTripper] with no way to open a connection. It
// serves a request only the replies recorded for an equal one, in their order.
// Anything else is a [Miss], which says what differed.
package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/wire"
)

// Options configure a [Player]. The zero value is strict and instant.
type Options struct {
	// Policy says how requests are matched and scrubbed. Nil means the defaults.
	Policy *cassettes.Policy
	// Scope is the scope of requests that name none.
	Scope string
	// Speed paces replies: 1 is as recorded, and 10 is ten times as fast. At 0,
	// replies are instant and Retry-After asks for no wait.
	Speed float64
	// Repeat serves a request's last reply again once all have been used.
	Repeat bool
}

// A Player answers requests from a folder. It is safe for concurrent use.
type Player struct {
	folder *cassettes.Folder
	opts   Options

	mu      sync.Mutex
	cursors map[cursorID]*cursor
	scopes  map[string]bool   // that were asked for
	used    map[string][]bool // by file, for each exchange in it
	misses  []error
}

type cursorID struct {
	scope cassettes.Scope
	key   cassettes.Key
}

// New returns a player for the folder dir, which must exist.
func New(dir string, opts Options) (*Player, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the cassette folder %s does not exist; record it first: %w", dir, fs.ErrNotExist)
	}
	folder, err := cassettes.OpenFolder(dir, opts.Policy)
	if err != nil {
		return nil, err
	}
	return From(folder, opts), nil
}

// From returns a player for an open folder, under that folder's policy.
func From(folder *cassettes.Folder, opts Options) *Player {
	return &Player{folder: folder, opts: opts, cursors: map[cursorID]*cursor{}, scopes: map[string]bool{}, used: map[string][]bool{}}
}

// RoundTrip implements [http.RoundTripper]. A miss is answered with status 400
// and its explanation, because SDKs retry a transport error and hide its text.
// [Player.Err] reports it too.
func (p *Player) RoundTrip(req *http.Request) (*http.Response, error) {
	hit, err := p.Next(req)
	if err == nil {
		return hit.Play(req)
	}
	if miss, ok := errors.AsType[*Miss](err); ok {
		p.mu.Lock()
		p.misses = append(p.misses, miss)
		full := len(p.misses) <= Explained
		p.mu.Unlock()
		if full {
			miss.Explain()
		}
		return wire.Refusal(req, http.StatusBadRequest, "retake: "+miss.Error()), nil
	}
	return nil, err
}

// Err returns every [*Miss] that RoundTrip has met, joined, or nil. Check it at
// the end of a test, since the code under test may have swallowed them.
func (p *Player) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.misses...)
}

// Next reads req and uses up its next recorded reply. With none, the error is a
// [*Miss].
func (p *Player) Next(req *http.Request) (*Hit, error) { return p.find(req, true) }

// Peek is like [Player.Next], but leaves the reply for the next equal request.
func (p *Player) Peek(req *http.Request) (*Hit, error) { return p.find(req, false) }

func (p *Player) find(req *http.Request, advance bool) (*Hit, error) {
	policy, scope := p.folder.Policy(), cassettes.ScopeOf(req, p.opts.Scope)
	sent, err := policy.Capture(req)
	if err != nil && !errors.Is(err, cassettes.ErrTooLarge) {
		return nil, err
	}
	clean := sent
	if err == nil {
		clean, err = policy.CleanRequest(sent)
	}
	missed := func(cause error) *Miss {
		if cause != nil {
			clean = cassettes.Request{Method: sent.Method, URL: policy.Scrubber().URL(sent.URL)}
		}
		return &Miss{Scope: scope.Name, Request: clean, Cause: cause, folder: p.folder}
	}
	if err != nil {
		return nil, missed(err)
	}
	if wire.IsWebSocket(req) {
		return nil, missed(errWebSocket)
	}

	key := policy.Key(clean)
	c := p.cursor(cursorID{scope, key})
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, n := c.entries, c.asked
	if entries == nil {
		if entries, err = p.folder.Find(scope.Name, clean, key); err != nil {
			return nil, missed(err)
		}
	}
	if advance {
		c.asked++
	}
	if len(entries) > 1 || len(entries) == 1 && n > 0 {
		c.entries = entries
	}
	if len(entries) == 0 || n >= len(entries) && !p.opts.Repeat {
		miss := missed(nil)
		miss.Recorded, miss.Asked = len(entries), n+1
		return nil, miss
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

func (p *Player) markUsed(entry cassettes.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.used[entry.File]) != entry.Count {
		p.used[entry.File] = make([]bool, entry.Count)
	}
	p.used[entry.File][entry.Index] = true
}

// Unused returns the recordings that have not been served: of the scopes that
// were asked for, or of the whole folder if all is set.
func (p *Player) Unused(all bool) (cassettes.Places, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	scopes := slices.Collect(maps.Keys(p.scopes))
	if all {
		var err error
		if scopes, err = p.folder.Scopes(); err != nil {
			return nil, err
		}
	}
	unused := cassettes.Places{}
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
