// Package replay answers HTTP requests from cassettes.
//
// A [Player] is an [http.RoundTripper] that never opens a connection. It
// serves a request only the replies recorded for an equal one, in their order.
// Anything else is a miss, which says what differed.
package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"sync"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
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
	transport *session.Transport

	mu     sync.Mutex
	misses []error
}

// New returns a player for the folder dir, which must exist.
func New(dir string, opts Options) (*Player, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the cassette folder %s does not exist; record it first: %w", dir, fs.ErrNotExist)
	}
	p := &Player{}
	s, err := session.Open(session.Options{
		Replay: dir, Player: player.Options{Speed: opts.Speed, Repeat: opts.Repeat}, OnMiss: p.keep,
		Policy: (*match.Policy)(opts.Policy), Env: environ.From(os.Environ()),
	})
	if err != nil {
		return nil, err
	}
	p.transport = s.Transport(session.Replay, opts.Scope)
	return p, nil
}

// RoundTrip implements [http.RoundTripper]. A miss is answered with status 400
// and its explanation, because SDKs retry a transport error and hide its text.
// [Player.Err] reports it too.
func (p *Player) RoundTrip(req *http.Request) (*http.Response, error) {
	return p.transport.RoundTrip(req)
}

func (p *Player) keep(_ int, miss *player.Miss) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.misses = append(p.misses, miss)
}

// Err returns every miss that RoundTrip has met, joined, or nil. Check it at the
// end of a test, since the code under test may have swallowed them.
func (p *Player) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.misses...)
}
