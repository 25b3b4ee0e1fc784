package mcp

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/storage/transcript"
)

// A peer is a side of a session whose messages are lines.
type peer struct {
	side   transcript.Side
	lines  <-chan []byte // closed at the end of its output
	input  io.Writer
	closed chan struct{}
	close  func()
}

func newPeer(side transcript.Side, output io.Reader, input io.Writer) *peer {
	lines, closed := make(chan []byte), make(chan struct{})
	go func() {
		defer close(lines)
		for reader := bufio.NewReader(output); ; {
			line, err := reader.ReadBytes('\n')
			if len(line) > 0 {
				select {
				case lines <- bytes.TrimSuffix(line, []byte("\n")):
				case <-closed:
					return
				}
			}
			if err != nil {
				return
			}
		}
	}()
	return &peer{side, lines, input, closed, sync.OnceFunc(func() { close(closed) })}
}

// next returns the peer's next message. It reports false at the end of its output.
func (p *peer) next() (transcript.Message, bool) {
	select {
	case line, ok := <-p.lines:
		return transcript.Message{From: p.side, Kind: transcript.Text, Data: line}, ok
	case <-p.closed:
		return transcript.Message{From: p.side, Kind: transcript.Drop}, true
	}
}

func (p *peer) Send(m transcript.Message) {
	if m.HasData() {
		_, _ = p.input.Write(slices.Concat(m.Data, []byte("\n"))) // a peer that has gone ends its output too
	}
}

func (p *peer) Close() { p.close() }

// A client is the [duplex.Conn] to the process that has started this one.
type client struct{ *peer }

func newClient(stdin io.Reader, stdout io.Writer) client {
	return client{newPeer(transcript.Client, stdin, stdout)}
}

func (c client) Receive() transcript.Message {
	m, ok := c.next()
	if !ok {
		m.Kind, c.lines = transcript.End, nil // from now on it only listens
	}
	return m
}

// A server is the [duplex.Conn] to the real server's process.
type server struct {
	*peer
	stdin io.Closer
	// The rest is set once exited is closed.
	exited      chan struct{}
	code        int
	interrupted bool
	err         error
}

func startServer(cmd *exec.Cmd) (*server, error) {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &server{peer: newPeer(transcript.Server, output, input), stdin: input, exited: make(chan struct{})}
	cmd.Stdin, cmd.Stdout = theirInput, theirOutput
	go func() {
		defer close(s.exited)
		s.code, s.interrupted, s.err = child.Wrap(cmd, (*exec.Cmd).Start)
		_, _ = theirInput.Close(), theirOutput.Close() // nothing is lost by either
	}()
	return s, nil
}

func (s *server) Receive() transcript.Message {
	const notFound = 127 // as a shell has it
	m, ok := s.next()
	if ok {
		return m
	}
	<-s.exited
	switch {
	case s.interrupted:
		return transcript.Message{From: transcript.Client, Kind: transcript.Drop}
	case s.err != nil:
		return transcript.Message{From: transcript.Server, Kind: transcript.Close, Code: notFound}
	}
	return transcript.Message{From: transcript.Server, Kind: transcript.Close, Code: s.code}
}

func (s *server) Send(m transcript.Message) {
	if m.Kind == transcript.End {
		_ = s.stdin.Close() // the server sees the end either way
	}
	s.peer.Send(m)
}
