package proxy

import (
	"bufio"
	"net"
	"sync"
)

// A clientConn is a client's connection. Its first bytes can be looked at before they are
// read, and several writes to it can be sent as one.
type clientConn struct {
	net.Conn
	buffered *bufio.Reader

	mu          sync.Mutex
	isGathering bool
	gathered    []byte // from the pool, or nil
}

func (c *clientConn) Read(p []byte) (int, error) { return c.buffered.Read(p) }
func (c *clientConn) CloseWrite() error          { return closeWrite(c.Conn) }

// gather holds back what is written until release is called, and sends that with the write
// after. net/http writes a chunked reply in three parts, and each would wake the client.
func (c *clientConn) gather() (release func()) {
	set := func(isGathering bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.isGathering = isGathering
	}
	set(true)
	return func() { set(false) }
}

func (c *clientConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isGathering && c.gathered == nil {
		c.gathered = buffers{}.Get()[:0]
	}
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	if c.isGathering && len(p) <= cap(c.gathered)-len(c.gathered) {
		c.gathered = append(c.gathered, p...)
		return len(p), nil
	}
	all := net.Buffers{c.gathered, p}
	_, err := all.WriteTo(c.Conn)
	buffers{}.Put(c.gathered[:cap(c.gathered)])
	c.gathered = nil
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// buffers is an [httputil.BufferPool].
type buffers struct{}

type buffer [64 << 10]byte

var spareBuffers = sync.Pool{New: func() any { return new(buffer) }}

func (buffers) Get() []byte    { return spareBuffers.Get().(*buffer)[:] }
func (buffers) Put(buf []byte) { spareBuffers.Put((*buffer)(buf)) }
