// Package pipe connects two parts of one process as a socket would. Unlike the pipes of
// io and net, it has a buffer, so that both ends can write before either reads.
package pipe

import (
	"bytes"
	"io"
	"sync"
)

// capacity is how many bytes may wait before a write does.
const capacity = 256 << 10

// A Pipe carries bytes one way. It is safe for concurrent use.
type Pipe struct {
	changed *sync.Cond
	buffer  bytes.Buffer
	closed  bool
	err     error // set by Break
}

// New returns an empty pipe.
func New() *Pipe { return &Pipe{changed: sync.NewCond(new(sync.Mutex))} }

// Read waits for bytes. What was written before [Pipe.Close] can still be read.
func (p *Pipe) Read(data []byte) (int, error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	for p.buffer.Len() == 0 && !p.closed {
		p.changed.Wait()
	}
	if p.err != nil {
		return 0, p.err
	}
	p.changed.Broadcast()
	return p.buffer.Read(data)
}

// Write waits while the pipe is full. Once it is closed, data is dropped with no error,
// since a writer that gave up then might leave unread what has been sent to it.
func (p *Pipe) Write(data []byte) (int, error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	for p.buffer.Len() >= capacity && !p.closed {
		p.changed.Wait()
	}
	if p.closed {
		return len(data), nil
	}
	p.changed.Broadcast()
	return p.buffer.Write(data)
}

// Close may be called by the reader or the writer.
func (p *Pipe) Close() error {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	p.closed = true
	p.changed.Broadcast()
	return nil
}

// Break closes the pipe so that the reader gets err, and not the rest and a clean end.
func (p *Pipe) Break(err error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	p.closed, p.err = true, err
	p.changed.Broadcast()
}

// Pair returns the two ends of a connection. Closing one closes both.
func Pair() (a, b io.ReadWriteCloser) {
	there, back := New(), New()
	return end{back, there}, end{there, back}
}

type end struct{ in, out *Pipe }

func (e end) Read(data []byte) (int, error)  { return e.in.Read(data) }
func (e end) Write(data []byte) (int, error) { return e.out.Write(data) }

func (e end) Close() error {
	_ = e.in.Close() // it cannot fail
	return e.out.Close()
}
