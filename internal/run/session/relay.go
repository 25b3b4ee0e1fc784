package session

import (
	"context"
	"io"
	"sync"

	"github.com/retake/retake/internal/storage/exchange"
)

// A relay passes a live reply on to other clients than its own, as it arrives. They cannot wait
// for its end, since a stream may take longer than they wait for a byte. A nil relay has no clients.
type relay struct {
	mu       sync.Mutex
	changed  chan struct{}     // closed and replaced with each change
	reply    exchange.Response // as far as it has come; its status is 0 until it starts, and if it is lost
	hasEnded bool
	waiting  []func(exchange.Response)
}

func newRelay() *relay { return &relay{changed: make(chan struct{})} }

// update says how far the reply has come. What its body holds already must not change.
func (r *relay) update(reply exchange.Response) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.set(reply)
}

// end gives the reply as it is recorded. Only the first call counts.
func (r *relay) end(reply exchange.Response) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasEnded {
		return
	}
	r.hasEnded = true
	r.set(reply)
	for _, f := range r.waiting {
		r.tell(f)
	}
}

// afterEnd calls f with the whole reply, unless that is lost, before any client sees its end.
func (r *relay) afterEnd(f func(exchange.Response)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasEnded {
		r.tell(f)
	} else {
		r.waiting = append(r.waiting, f)
	}
}

func (r *relay) tell(f func(exchange.Response)) {
	if r.reply.Status != 0 {
		f(r.reply)
	}
}

func (r *relay) set(reply exchange.Response) {
	r.reply = reply
	close(r.changed)
	r.changed = make(chan struct{})
}

// await returns the reply once it is enough, or has ended.
func (r *relay) await(ctx context.Context, isEnough func(exchange.Response) bool) (exchange.Response, error) {
	for {
		r.mu.Lock()
		reply, hasEnded, changed := r.reply, r.hasEnded, r.changed
		r.mu.Unlock()
		if hasEnded || isEnough(reply) {
			return reply, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return reply, context.Cause(ctx)
		}
	}
}

// head returns the reply once it has a status, or has ended without one.
func (r *relay) head(ctx context.Context) (exchange.Response, error) {
	return r.await(ctx, func(reply exchange.Response) bool { return reply.Status != 0 })
}

// body reads the reply's body from its start.
func (r *relay) body(ctx context.Context) io.Reader {
	offset := 0
	return readerFunc(func(p []byte) (int, error) {
		hasMore := func(reply exchange.Response) bool { return len(reply.Body) > offset }
		switch reply, err := r.await(ctx, hasMore); {
		case err != nil:
			return 0, err
		case hasMore(reply):
			n := copy(p, reply.Body[offset:])
			offset += n
			return n, nil
		case reply.Status == 0 || reply.End == exchange.Broken || reply.End == exchange.Open:
			return 0, io.ErrUnexpectedEOF
		}
		return 0, io.EOF
	})
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
