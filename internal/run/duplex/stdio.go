package duplex

import (
	"bufio"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/pipe"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// LiveHeader is in the reply to the opening of a stdio session if `retake mcp` is to start
// the server.
const LiveHeader = "Retake-Live"

// environmentHeader carries the server's environment, in which its client may have put keys
// that the run has never seen.
const environmentHeader = "Retake-Environment"

// StdioHeader returns the header that opens a session for a server with some NAME=value pairs.
func StdioHeader(environ []string) http.Header {
	pairs := base64.StdEncoding.EncodeToString([]byte(strings.Join(environ, "\x00")))
	return http.Header{"Connection": {"Upgrade"}, "Upgrade": {exchange.StdioUpgrade}, environmentHeader: {pairs}}
}

// ServerEnviron returns the pairs in a [StdioHeader].
func ServerEnviron(header http.Header) []string {
	pairs, _ := base64.StdEncoding.DecodeString(header.Get(environmentHeader)) // only retake writes it
	return strings.Split(string(pairs), "\x00")
}

// stdio is the [Opening] that `retake mcp` sends. The connection then carries the lines of
// a transcript.
//
// In replay that process passes on what its client says, like any other client. While
// recording it runs the server itself, since it has the server's folder and environment,
// and reports what both sides say.
type stdio struct {
	req    *http.Request
	limits Limits
	isLive bool
}

func (*stdio) Protocol() transcript.Protocol { return transcript.Stdio }

func (s *stdio) Filed() *http.Request {
	filed := filedAs(s.req, transcript.Stdio)
	filed.Header.Del(environmentHeader)
	return filed
}

func (s *stdio) Dial(req *http.Request, _ http.RoundTripper) (Conn, *http.Response, error) {
	s.isLive = true
	closed := make(chan struct{})
	return elsewhere{closed, sync.OnceFunc(func() { close(closed) })}, exchange.Reply(req, http.StatusSwitchingProtocols, http.Header{}, nil), nil
}

func (s *stdio) Accept(http.Header) (*Inbox, func() *http.Response, error) {
	near, far := pipe.Pair()
	reply := switched(s.req, http.Header{"Connection": {"Upgrade"}, "Upgrade": {exchange.StdioUpgrade}}, far) //nolint:bodyclose // the client closes it
	if s.isLive {
		reply.Header.Set(LiveHeader, "true")
	}
	return newInbox(Lines(near, transcript.Client, s.limits.Message), s.limits.Session), func() *http.Response { return reply }, nil
}

// elsewhere stands for a server that another process talks to.
type elsewhere struct {
	closed <-chan struct{}
	close  func()
}

func (e elsewhere) Receive() transcript.Message {
	<-e.closed
	return dropped(transcript.Server, net.ErrClosed)
}

func (elsewhere) Send(transcript.Message) {}

func (e elsewhere) Close() { e.close() }

// Lines returns the [Conn] of a stream that carries the lines of a transcript. A message
// may have up to limit bytes.
func Lines(stream io.ReadWriteCloser, peer transcript.Side, limit int64) Conn {
	const longestEscape = len(`\u0000`)
	scanner := bufio.NewScanner(stream)
	scanner.Buffer(nil, int(min(int64(longestEscape)*limit+1<<10, 1<<31-1)))
	return lines{stream, scanner, peer, limit}
}

type lines struct {
	stream  io.ReadWriteCloser
	scanner *bufio.Scanner
	peer    transcript.Side
	limit   int64
}

func (l lines) Receive() transcript.Message {
	if !l.scanner.Scan() {
		if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
			return refused(l.peer, ErrTooLarge)
		}
		return dropped(l.peer, io.ErrUnexpectedEOF)
	}
	m, err := transcript.ParseLine(l.scanner.Bytes())
	switch {
	case err != nil:
		return dropped(l.peer, err)
	case m.HasData() && int64(len(m.Data)) > l.limit:
		return refused(l.peer, ErrTooLarge)
	}
	return m
}

func (l lines) Send(m transcript.Message) {
	_, _ = l.stream.Write(transcript.Append(nil, m)) // an error shows in Receive
}

func (l lines) Close() { _ = l.stream.Close() } // it may be closed already
