package session

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
)

// net/http changes the case of the names of headers as it reads them, and boto3 hands those
// of S3's metadata to its caller. So the upstream's connections keep the head of each
// reply, from which the names are read again.

// A headConn is an HTTP/1 connection that keeps the head of its latest reply.
type headConn struct {
	net.Conn

	mu   sync.Mutex
	head []byte
}

const maxHead = 32 << 10

func (c *headConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.head) < maxHead && finalHead(c.head) == nil {
		c.head = append(c.head, p[:min(n, maxHead)]...)
	}
	return n, err
}

// finalHead returns the head of the reply in what has been read, past any with a status
// of 1xx, or nil if it is not whole yet.
func finalHead(read []byte) []byte {
	for {
		head, rest, whole := bytes.Cut(read, []byte("\r\n\r\n"))
		if !whole {
			return nil
		}
		if !bytes.HasPrefix(head[min(len(head), len("HTTP/1.1 ")):], []byte("1")) {
			return head
		}
		read = rest
	}
}

// watchSpelling returns a context for one request, and a function that gives the names in
// its reply's header as the server wrote them, where Go's way differs.
func watchSpelling(ctx context.Context) (context.Context, func(*http.Response) []string) {
	var conn atomic.Pointer[headConn]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if c, ok := info.Conn.(*headConn); ok {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.head = c.head[:0]
			conn.Store(c)
		}
	}})
	return ctx, func(res *http.Response) (names []string) {
		c := conn.Load()
		if res.ProtoMajor == 2 || c == nil {
			for name := range res.Header {
				// HTTP/2 has only lower case, and so has S3's metadata.
				if res.ProtoMajor == 2 || strings.HasPrefix(name, "X-Amz-Meta-") {
					names = append(names, strings.ToLower(name))
				}
			}
			return names
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for line := range bytes.Lines(finalHead(c.head)) {
			if name, _, ok := strings.Cut(string(line), ":"); ok && name != http.CanonicalHeaderKey(name) {
				names = append(names, name)
			}
		}
		return names
	}
}
