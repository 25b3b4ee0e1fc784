package session

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/run/lineage"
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
	// Serve is called in the place of an empty Command, with the variables that the proxy's
	// clients need. It returns their exit code, if it learns it.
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
	// Control, if set, returns what gets the program's requests in place of the transport.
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

// An exit is what is known of a program that has ended.
type exit struct {
	code        int
	isKnown     bool // there is a code, which a proxy that only listens may never learn
	interrupted bool
}

// Run runs a program behind the proxy, with retake's terminal and signals. The error is for a
// program that could not start.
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
	withdraw := s.announce(p, launcher)
	defer withdraw()
	ended, err := p.run(s.opts.Env, launcher)
	launcher.Close()
	if err != nil {
		return Outcome{Verdict: Failed}, err
	}
	return Outcome{ended.code, s.verdict(p, ended)}, nil
}

func (p Program) run(env environ.Env, launcher *Launcher) (exit, error) {
	if len(p.Command) == 0 {
		code, isKnown := p.Serve(launcher.Variables)
		return exit{code: code, isKnown: isKnown}, nil
	}
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Dir, cmd.Env = p.Dir, env.With(launcher.Variables).List()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, p.Stdout, p.Stderr
	code, interrupted, err := child.Wrap(cmd, launcher.Start)
	return exit{code: code, isKnown: true, interrupted: interrupted}, err
}

// Serve starts a proxy for the transport, for a program whose environment is env. control,
// if not nil, returns what gets the program's requests in place of the transport.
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
	variables := t.placeholders(env).With(p.Variables(env))
	return &Launcher{Variables: variables, transport: t, proxy: p, routes: append(slices.Clip(routes), s.dotenvRoutes()...)}, nil
}

// dotenvRoutes returns the routes to the loopback servers that .env files name. The program may not
// load those files, so no variable is set for them. They count once the guard sees them in use.
func (s *Session) dotenvRoutes() (routes []proxy.Route) {
	for _, pair := range slices.Backward(s.opts.Settings.UsualDotenv()) {
		if name, _, _ := strings.Cut(pair, "="); proxy.IsURLName(name) {
			found, _ := proxy.Routes(nil, environ.From([]string{pair}), s.folder(), s.manifest, false) // only a flag can be wrong
			routes = append(routes, found...)
		}
	}
	return slices.DeleteFunc(routes, func(r proxy.Route) bool { return !proxy.IsLoopback(r.Live().Host) })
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

// announce leaves a note by which `retake mcp` finds the run, where no ancestor's environment
// would show it: for a test runner that has started retake itself, and on Windows.
func (s *Session) announce(p Program, l *Launcher) (withdraw func()) {
	pid := os.Getpid()
	switch {
	case p.ServesParent:
		pid = os.Getppid()
	case runtime.GOOS != "windows":
		return func() {}
	}
	withdraw, err := lineage.Announce(pid, l.Variables.Get("RETAKE_PROXY"))
	if err != nil {
		s.Warn("`retake mcp` will not find this run unless it is given RETAKE_PROXY: %v", err)
		return func() {}
	}
	return withdraw
}
