package duplex

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/transcript"
)

// ErrTooLarge is the reason for ending a session that is past its [Limits].
var ErrTooLarge = errors.New("a message is larger than the limit; raise max_body in retake.yaml")

// An Inbox is a client's [Conn] that is always being read. So the client's pings are answered,
// it can send while it is being sent to, and a wait for it can be given up.
type Inbox struct {
	Conn
	arrived chan struct{} // holds a token when there may be something new

	mu       sync.Mutex
	taken    *sync.Cond // wakes the reader when there is room again
	messages []transcript.Message
	size     int64
	closed   bool
}

// newInbox reads from conn, but no further ahead than limit bytes.
func newInbox(conn Conn, limit int64) *Inbox {
	in := &Inbox{Conn: conn, arrived: make(chan struct{}, 1)}
	in.taken = sync.NewCond(&in.mu)
	go func() {
		for in.put(conn.Receive(), limit) {
			in.signal()
		}
		in.signal()
	}()
	return in
}

// sizeOf returns about how much memory a message takes.
func sizeOf(m transcript.Message) int64 { return int64(len(m.Data)) + 100 }

// put adds a message, and reports whether more may follow.
func (in *Inbox) put(m transcript.Message, limit int64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.size > limit && !in.closed {
		in.taken.Wait()
	}
	in.messages, in.size = append(in.messages, m), in.size+sizeOf(m)
	return !m.Ends() && !in.closed
}

func (in *Inbox) signal() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

// first returns the oldest message, if there is one, and removes it if asked to.
func (in *Inbox) first(remove bool) (transcript.Message, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return dropped(transcript.Client, net.ErrClosed), true
	}
	if len(in.messages) == 0 {
		return transcript.Message{}, false
	}
	m := in.messages[0]
	if remove {
		in.messages[0] = transcript.Message{}
		in.messages, in.size = in.messages[1:], in.size-sizeOf(m)
		in.taken.Signal()
	}
	return m, true
}

// Peek returns the next message and leaves it. It reports false if none comes in time.
func (in *Inbox) Peek(wait time.Duration) (transcript.Message, bool) {
	if m, ok := in.first(false); ok {
		return m, true
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case <-in.arrived:
		case <-timer.C:
			return in.first(false)
		}
		if m, ok := in.first(false); ok {
			return m, true
		}
	}
}

// Receive implements [Conn].
func (in *Inbox) Receive() transcript.Message {
	for {
		if m, ok := in.first(true); ok {
			return m
		}
		<-in.arrived
	}
}

// Close implements [Conn]. What has not been received is lost.
func (in *Inbox) Close() {
	in.mu.Lock()
	in.closed = true
	in.mu.Unlock()
	in.taken.Signal()
	in.signal()
	in.Conn.Close()
}

// isClosed reports whether [Inbox.Close] has been called.
func (in *Inbox) isClosed() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.closed
}
