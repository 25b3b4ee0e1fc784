package session

import (
	"cmp"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/run/duplex"
)

// twoWays holds the two-way sessions of a run that are under way. The zero value is ready.
type twoWays struct {
	// messages counts the messages of all of them, which shows that the program is at work.
	messages atomic.Int64

	mu      sync.Mutex
	running map[*twoWay]bool
}

// A twoWay is one two-way session under way.
type twoWay struct {
	transport *Transport // of the whole program
	client    duplex.Conn
	done      chan struct{}
}

// start runs a transport's session in the background. Closing client must make run return.
func (ws *twoWays) start(t *Transport, client duplex.Conn, run func()) {
	w := &twoWay{cmp.Or(t.whole, t), client, make(chan struct{})}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.running == nil {
		ws.running = map[*twoWay]bool{}
	}
	ws.running[w] = true
	go func() {
		defer close(w.done)
		run()
		ws.mu.Lock()
		defer ws.mu.Unlock()
		delete(ws.running, w)
	}()
}

// end returns once the sessions of a transport, or all sessions if it is nil, are over.
//
// A client that has just exited may have said more than has been read. So the sessions are
// cut off only after a time of quiet in which none of them has had a message.
func (ws *twoWays) end(of *Transport, quiet time.Duration) {
	const mostWaits = 10 // a client that lives on may never fall silent
	waitsLeft, before := mostWaits, ws.messages.Load()
	for _, w := range ws.list(of) {
		for waitsLeft > 0 && !w.endsWithin(quiet) {
			waitsLeft--
			now := ws.messages.Load()
			if now == before {
				waitsLeft = 0
			}
			before = now
		}
		w.client.Close()
		<-w.done
	}
}

// list returns the sessions of a transport, or all sessions if it is nil.
func (ws *twoWays) list(of *Transport) (found []*twoWay) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.running {
		if of == nil || w.transport == of {
			found = append(found, w)
		}
	}
	return found
}

func (w *twoWay) endsWithin(wait time.Duration) bool {
	select {
	case <-w.done:
		return true
	case <-time.After(wait):
		return false
	}
}

// activity returns a number that grows while the program gets anything done: with each
// message, with each replayed reply, and each time that it is asked during a live call.
func (s *Session) activity() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for x := range s.inFlight {
		if x.req.Method != http.MethodGet { // a GET may be a stream that never ends
			s.twoWays.messages.Add(1)
		}
	}
	return s.twoWays.messages.Load() + int64(s.tally.Hits)
}
