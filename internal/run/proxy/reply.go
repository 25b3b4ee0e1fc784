package proxy

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/retake/retake/internal/storage/exchange"
)

// wholeHeader tells a [replyWriter] that all of a reply is at hand. No client sees it. It carries
// the reply's Content-Type meanwhile, since the reverse proxy would set up timers for a stream's.
const wholeHeader = "Retake-Whole"

// markWhole marks a reply whose body is in memory, as that of a recording is.
func markWhole(res *http.Response) error {
	delete(res.Header, wholeHeader) // a server has no say in it
	if _, isInMemory := res.Body.(io.WriterTo); isInMemory && res.ContentLength > 0 {
		res.Header[wholeHeader] = append([]string{"true"}, res.Header["Content-Type"]...)
		delete(res.Header, "Content-Type")
	}
	return nil
}

// A replyWriter writes the names of a reply's headers as their server did. Go would change
// their case, and some clients read meaning into it.
type replyWriter struct {
	http.ResponseWriter
	isWhole bool
	isLast  bool     // the connection closes after this reply
	conn    gatherer // nil unless a reply with no length would end in a chunk of its own
	release func()   // to call once the handler has written all
}

// A gatherer is a [clientConn], or a tunnel over one.
type gatherer interface{ gather() (release func()) }

// FlushError sends what has been written, unless the rest is about to follow.
func (w *replyWriter) FlushError() error {
	if w.isWhole {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *replyWriter) WriteHeader(status int) {
	header := w.Header()
	if mark := header[wholeHeader]; mark != nil {
		w.isWhole, header["Content-Type"] = true, mark[1:]
	}
	if w.isWhole && w.conn != nil && header["Content-Length"] == nil {
		w.release = w.conn.gather()
	}
	for _, spelt := range header[exchange.SpellingHeader] {
		if name := http.CanonicalHeaderKey(spelt); name != spelt && header[name] != nil && name != "Content-Length" {
			header[spelt], header[name] = header[name], nil // nil keeps the server from adding its own
		}
	}
	if w.isLast && status >= http.StatusOK {
		header.Set("Connection", "close")
	}
	delete(header, wholeHeader)
	delete(header, exchange.SpellingHeader)
	w.ResponseWriter.WriteHeader(status)
}

// Hijack gives up the connection of a two-way session.
func (w *replyWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	return upgraded{conn}, buffered, err
}

// An upgraded is the connection of a two-way session, which ends only once the client has
// been read to its end. A client that says its last words and hangs up at once is then
// heard out, although what is sent to it meanwhile fails.
type upgraded struct{ net.Conn }

func (u upgraded) Write(p []byte) (int, error) {
	_, _ = u.Conn.Write(p) // reading fails too, after what has come
	return len(p), nil
}

func (u upgraded) CloseWrite() error { return closeWrite(u.Conn) }
