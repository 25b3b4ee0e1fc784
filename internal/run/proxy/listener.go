package proxy

import (
	"bufio"
	"context"
	"errors"
	"net"
	"time"
)

// A routeListener is a listener and the route, if any, that it stands for.
type routeListener struct {
	net.Listener
	route *Route
}

// admitTLS lets a route's clients speak TLS too. OpenAI's SDKs make a WebSocket's URL from
// the base URL, and some make it wss:// whatever that says.
func (p *Proxy) admitTLS(l *routeListener) {
	raw, opened := l.Listener, newTunnelListener(l.Addr())
	l.Listener = opened
	context.AfterFunc(p.running, func() { _ = raw.Close() }) // nobody is left to tell
	p.serving.Go(func() {
		for {
			conn, err := raw.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(10 * time.Millisecond) // for want of a file descriptor, most likely
			default:
				go p.sniff(conn, opened)
			}
		}
	})
}

// sniff waits for a connection's first byte, and then hands it on, with TLS if it starts that.
func (p *Proxy) sniff(conn net.Conn, opened *tunnelListener) {
	unwatch := context.AfterFunc(p.running, func() { _ = conn.Close() })
	c := &clientConn{Conn: conn, buffered: bufio.NewReaderSize(conn, 16)}
	first, err := c.buffered.Peek(1)
	var handed net.Conn = c
	if err == nil && first[0] == tlsHandshake {
		handed = p.secure(c, []string{"127.0.0.1", "localhost"})
	}
	if !unwatch() || err != nil || !opened.offer(handed) {
		_ = conn.Close() // nobody is left to tell
	}
}
