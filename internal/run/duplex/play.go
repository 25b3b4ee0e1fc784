package duplex

import (
	"time"

	"github.com/retake/retake/internal/storage/transcript"
)

// A Script is a recorded session, which knows what may be sent and what must come.
type Script interface {
	// Release returns the server's messages that have become due.
	Release() []transcript.Message
	// Hear takes the client's next message. If that matches a recorded one, it returns how far
	// into the session that one came. Otherwise it returns an error.
	Hear(transcript.Message) (recorded time.Duration, err error)
	// Pause returns how long the recorded client took over what is awaited now.
	Pause() time.Duration
	// Stalled returns the error for a client that has been silent for so long.
	Stalled(time.Duration) error
}

// PlayOptions configure [Play].
type PlayOptions struct {
	// Speed paces the server's messages: 1 is as recorded, and 0 is instant.
	Speed    float64
	Patience Patience
	// Note is told of each message in either direction.
	Note func(transcript.Message)
}

// Play stands in for the server until the session ends. With an error, the client has
// departed from the script, and is still to be told.
func Play(client *Inbox, script Script, opts PlayOptions) error {
	start := time.Now()
	// The recorded times count from began. It moves with each of the client's messages, so that
	// the server's answer keeps its recorded delay after that.
	began := start
	note := func(m transcript.Message) {
		m.After = time.Since(start)
		opts.Note(m)
	}
	speaks := func(within time.Duration) bool {
		_, ok := client.Peek(within)
		return ok
	}
	paced := func(d time.Duration) time.Duration { return time.Duration(float64(d) / opts.Speed) }
	for {
		for _, m := range script.Release() {
			if opts.Speed > 0 {
				sleep(client, began.Add(paced(m.After)))
			}
			note(m)
			client.Send(m)
			if m.Ends() {
				return nil
			}
		}
		if !opts.Patience.Await(script.Pause(), speaks) {
			return script.Stalled(opts.Patience.after(script.Pause()))
		}
		m := client.Receive()
		note(m)
		if client.isClosed() {
			return nil // by the end of the run, which says nothing about the client
		}
		recorded, err := script.Hear(m)
		if err != nil || m.Ends() {
			return err
		}
		if opts.Speed > 0 {
			began = time.Now().Add(-paced(recorded))
		}
	}
}

// sleep waits until a time, or until the end of the run closes the client.
func sleep(client *Inbox, until time.Time) {
	const step = 100 * time.Millisecond
	for time.Until(until) > 0 && !client.isClosed() {
		time.Sleep(min(step, time.Until(until)))
	}
}

// A Patience says when a client in replay counts as stalled.
type Patience struct {
	// Wait is how long it may be silent, on top of twice its recorded pause.
	Wait time.Duration
	// Activity returns a number that grows while the program is at work on anything.
	// A client that is busy elsewhere is not stalled.
	Activity func() int64
}

// after returns how long the program may be idle, for a client whose recorded pause is pause.
func (p Patience) after(pause time.Duration) time.Duration { return p.Wait + 2*pause }

// Await reports whether something comes before the whole program has been idle for too long.
// It calls comes to wait for a tenth of that time at once, and starts over after any activity.
func (p Patience) Await(pause time.Duration, comes func(within time.Duration) bool) bool {
	const looks = 10
	for idle, before := 0, p.Activity(); idle < looks; {
		if comes(p.after(pause) / looks) {
			return true
		}
		idle++
		if now := p.Activity(); now != before {
			idle, before = 0, now
		}
	}
	return false
}
