package session

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/run/proxy"
)

// ErrSetup marks an error of the machine, as opposed to one in the options.
var ErrSetup = errors.New("cannot set up the proxy")

// A Program is what the record and replay commands run behind the proxy.
type Program struct {
	// Command may be empty. Then the proxy serves until Serve returns.
	Command []string
	// Dir is the folder in which Command runs, if not the working one.
	Dir string
	// It returns the exit code of what it served, if it is told that.
	Serve func(variables environ.Env) (code int, isKnown bool)
	// Scope is the scope of requests that name none.
	Scope string
	// Listen and Token are those of [proxy.Options].
	Listen, Token string
	// AllowEmpty accepts a replayed program that makes no request.
	AllowEmpty bool
	// ServesParent says that the process that has started retake is the program.
	ServesParent bool
	// Repeat is nil unless an earlier take has done the same work.
	Repeat *Repeat
	// Control, if set, returns what stands before the program's transport.
	Control func(*Transport) Control

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A Control answers the calls by which a program marks its tests and steps, and sends each of
// its requests through the transport of the part that made it.
type Control interface {
	http.Handler
	http.RoundTripper
}

// An Outcome is how a program ended.
type Outcome struct {
	Code    int
	Verdict Verdict
}

// Run runs a program behind the proxy, in retake's place. The error is for one that
// could not start.
func (s *Session) Run(p Program, source Source) (Outcome, error) {
	// Otherwise a warning written to a closed pipe would end retake, and the run with it.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	transport := s.Transport(source, p.Scope)
	transport.Repeat, transport.proxied = p.Repeat, true
	opts := proxy.Options{Transport: transport, Listen: p.Listen, Token: p.Token}
	if p.Control != nil {
		control := p.Control(transport)
		opts.Transport, opts.Control = control, control
	}
	launcher, err := transport.launch(s.opts.Env, opts)
	if err != nil {
		return Outcome{Verdict: Failed}, err
	}
	defer s.announce(p, launcher)()
	code, judged, interrupted, err := p.run(s.opts.Env, launcher)
	launcher.Close()
	if err != nil {
		return Outcome{Verdict: Failed}, fmt.Errorf("cannot start %s: %w; check its name and that it can be run", p.Command[0], errors.Unwrap(err))
	}
	return Outcome{code, s.verdict(p, code, judged, interrupted)}, nil
}

func (p Program) run(env environ.Env, launcher *Launcher) (code int, judged, interrupted bool, err error) {
	if len(p.Command) == 0 {
		code, judged = p.Serve(launcher.Variables)
		return code, judged, false, nil
	}
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Dir = p.Dir
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env.With(launcher.Variables).List(), p.Stdin, p.Stdout, p.Stderr
	code, interrupted, err = child.Wrap(cmd, launcher.Start)
	return code, true, interrupted, err
}

// Serve starts a proxy for the transport, for a program whose environment is env. control,
// if not nil, returns what stands before the transport.
func (t *Transport) Serve(env environ.Env, control func() Control) (*Launcher, error) {
	t.proxied = true
	opts := proxy.Options{Transport: t}
	if control != nil {
		server := control()
		opts.Transport, opts.Control = server, server
	}
	return t.launch(env, opts)
}

func (t *Transport) launch(env environ.Env, opts proxy.Options) (*Launcher, error) {
	s := t.session
	authority, err := s.certificateAuthority()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSetup, err)
	}
	routes := t.Routes(env)
	opts.Gate, opts.Authority, opts.Routes, opts.Warn = gate{t}, authority, routes, s.Warn
	p, err := proxy.Start(opts)
	if err != nil {
		return nil, err
	}
	return &Launcher{Variables: t.placeholders(env).With(p.Variables(env)), transport: t, proxy: p, routes: routes}, nil
}

// NeedsProxy reports whether the transport does more than the plain network would.
func (t *Transport) NeedsProxy() bool {
	s := t.session
	return t.Source != Live || s.take != nil || len(s.hosts.block)+len(s.hosts.stubs) > 0 || s.opts.Upstream != http.RoundTripper(s.network)
}

func (s *Session) certificateAuthority() (_ *proxy.Authority, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.authority == nil {
		s.authority, err = proxy.NewAuthority(s.opts.Env)
	}
	return s.authority, err
}

// Routes returns the routes of a program whose environment is env, and has the
// recording remember them.
func (t *Transport) Routes(env environ.Env) []proxy.Route {
	s := t.session
	routes, _ := proxy.Routes(s.opts.Routes, env, s.folder(), s.manifest, t.Source == Replay) // Open has checked them
	if s.take != nil {
		proxy.Remember(s.take, routes)
	}
	return routes
}
