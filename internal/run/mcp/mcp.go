// Package mcp stands in for the command of an MCP server that talks on standard input and
// output. Inside a run it has the server's session recorded, or replayed without the server.
// Outside one it just runs the server.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/lineage"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// A Server is an MCP server's command, and the streams of its client.
type Server struct {
	// Name is what its sessions are filed under. If it is empty, they are filed under the command.
	Name    string
	Command []string
	Env     environ.Env

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A RefusedError says that the run would not open or go on with the session, as after a miss.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// longestMessage bounds a line here. The run applies the user's own limit.
const longestMessage = 1 << 30

// Run serves the client until the session ends, and returns the server's exit code.
func (s Server) Run() (code int, err error) {
	address := s.findProxy()
	if address == "" {
		return s.runAlone()
	}
	res, err := s.open(address)
	if err != nil {
		return 0, fmt.Errorf("cannot reach the run that this process is part of: %w; if it has ended, unset RETAKE_PROXY", err)
	}
	defer res.Body.Close()
	stream, isOpen := res.Body.(io.ReadWriteCloser)
	switch {
	case res.StatusCode == http.StatusNoContent:
		return s.runAlone()
	case !isOpen:
		body, _ := io.ReadAll(res.Body) // a part of the reason is better than none
		return 0, &RefusedError{strings.TrimPrefix(cmp.Or(gjson.GetBytes(body, "message").Str, res.Status), "retake: ")}
	case res.Header.Get(duplex.LiveHeader) != "":
		return s.record(duplex.Lines(stream, transcript.Server, longestMessage))
	}
	return s.replay(duplex.Lines(stream, transcript.Server, longestMessage))
}

// findProxy returns the proxy of the nearest run around this process, or "". A server that a
// recorded server starts is in no run, since in replay nothing starts it.
func (s Server) findProxy() string {
	env, ancestors := s.Env, lineage.Ancestors()
	for env.Get(proxy.UnrecordedVariable) == "" {
		if address := env.Get("RETAKE_PROXY"); address != "" || len(ancestors) == 0 {
			return address
		}
		env, ancestors = lineage.Environment(ancestors[0]), ancestors[1:]
	}
	return ""
}

// open asks the run for the session.
func (s Server) open(address string) (*http.Response, error) {
	via, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	target, body := url.URL{Scheme: "http", Host: exchange.StdioHost, Path: "/" + s.Name}, []byte(nil)
	if s.Name == "" {
		// Where a program is installed differs from one machine to the next.
		program := strings.TrimSuffix(filepath.Base(s.Command[0]), ".exe")
		target.Path, body = "/"+program, jsonval.Compact(map[string][]string{"args": s.Command[1:]})
	}
	req, err := http.NewRequest(http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = duplex.StdioHeader(s.Env.List())
	return (&http.Transport{Proxy: http.ProxyURL(via)}).RoundTrip(req)
}

func (s Server) command(env environ.Env) *exec.Cmd {
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env.List(), s.Stdin, s.Stdout, s.Stderr
	return cmd
}

func (s Server) runAlone() (int, error) {
	code, _, err := child.Wrap(s.command(s.Env), (*exec.Cmd).Start)
	return code, err
}

// record runs the server, and reports to the run all that passes between it and the client.
func (s Server) record(run duplex.Conn) (int, error) {
	server, err := startServer(s.command(proxy.Unrecorded(s.Env)))
	if err != nil {
		return 0, err
	}
	duplex.Relay(newClient(s.Stdin, s.Stdout), server, run.Send)
	<-server.exited
	return server.code, server.err
}

// replay joins the client to the run, which stands in for the server.
func (s Server) replay(run duplex.Conn) (int, error) {
	client := newClient(s.Stdin, s.Stdout)
	// A client may stop its server right after its last message, which must still be heard.
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(stopped, func() { time.AfterFunc(250*time.Millisecond, client.Close) })

	var last transcript.Message
	duplex.Relay(client, run, func(m transcript.Message) { last = m })
	switch last.Kind {
	case transcript.Close:
		return last.Code, nil
	case transcript.Refusal:
		return 0, &RefusedError{string(last.Data)}
	}
	return 1, nil
}
