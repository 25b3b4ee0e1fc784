// Package deck is the transport of one run. For each request it picks between
// the recordings and the network, injects faults and keeps the tally; at the end
// it publishes what was recorded.
package deck

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/provider"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

// Options configure a [Deck].
type Options struct {
	Policy *cassettes.Policy
	// From holds the recordings to replay. It is nil if no track replays.
	From *cassettes.Folder
	// To receives every exchange, replayed ones too. Nil records nothing.
	To *cassettes.Take
	// Upstream makes the live calls.
	Upstream http.RoundTripper
	// Replay sets the pace and strictness of replay.
	Replay replay.Options
	// Pass and Block list hosts that stay out of the recordings. The first are
	// called live, and the second refused.
	Pass, Block []string
	// Faults replace the replies to requests, by their number from 1.
	Faults map[int]Fault
	// Learn serves a miss that differs from a recording only in volatile values, so
	// that one run finds every mask needed. It still counts as a miss.
	Learn bool
	// OnMiss is told of each miss as it happens, with its number.
	OnMiss func(n int, miss *replay.Miss)
	Log    zerolog.Logger
}

// A Deck is safe for concurrent use.
type Deck struct {
	opts     Options
	player   *replay.Player
	loose    *replay.Player // with the volatile masks, for Learn
	recorder *record.Recorder

	mu    sync.Mutex
	tally Tally
}

// A Tally counts a run's requests.
type Tally struct {
	// Requests counts all but the passed and the blocked.
	Requests                      int
	Hits, Misses, Passed, Blocked int
	// Withheld counts requests that were not sent, for want of a real credential.
	Withheld int
	// Tokens adds up the usage in the replayed replies.
	Tokens provider.Usage
	// Masks lists the named masks that Learn found a use for.
	Masks []string
}

// New returns a deck.
func New(opts Options) (*Deck, error) {
	d := &Deck{opts: opts}
	if opts.From != nil {
		d.player = replay.From(opts.From, opts.Replay)
	}
	if opts.Learn {
		loose, err := opts.From.Loosened(replay.Volatile()...)
		if err != nil {
			return nil, err
		}
		d.loose = replay.From(loose, replay.Options{Repeat: true})
	}
	if opts.To != nil {
		d.recorder = record.Into(opts.To, record.Options{Upstream: trackSource{}})
	}
	return d, nil
}

// ReadAhead is [cassettes.Folder.ReadAhead] for the deck's recordings, if it has any.
func (d *Deck) ReadAhead(ctx context.Context) {
	if d.opts.From != nil {
		d.opts.From.ReadAhead(ctx)
	}
}

// Tally returns the counts so far.
func (d *Deck) Tally() Tally {
	return d.count(func(*Tally) {})
}

func (d *Deck) count(change func(*Tally)) Tally {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.tally)
	return d.tally
}

// Unreached returns the numbers of the faults whose request never came, sorted.
func (d *Deck) Unreached() (numbers []int) {
	for n := range d.opts.Faults {
		if n > d.Tally().Requests {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// Unused is [replay.Player.Unused] for the deck's recordings.
func (d *Deck) Unused(all bool) (cassettes.Places, error) { return d.player.Unused(all) }

// Finish ends the recording, if there is one. Replacements are published only
// if the run succeeded.
func (d *Deck) Finish(succeeded bool) (cassettes.Summary, error) {
	switch {
	case d.recorder == nil:
		return cassettes.Summary{}, nil
	case succeeded:
		return d.recorder.Publish()
	}
	return d.recorder.Close()
}
