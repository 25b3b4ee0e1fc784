package cmd

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/provider"
)

// wrapOptions are what record and replay share.
type wrapOptions struct {
	dir, scope, listen, token          string
	routes, resolve, pass, block, stub []string
	capture                            []string
	noGuard                            bool
	command                            []string
	commandDir                         string
	overrides                          overrideOptions
	// runner is set if a test runner has started retake, and not the user.
	runner *runner
}

func (o *wrapOptions) register(c *cobra.Command) {
	f := c.Flags()
	f.SetInterspersed(false) // the program's flags are its own, even with no "--"
	f.StringVar(&o.dir, "cassettes", "", "the cassette `folder` (default: cassettes in retake.yaml, or ./cassettes)")
	f.StringVar(&o.scope, "scope", "", "the `name` of the sub-folder for requests that name none")
	f.StringArrayVar(&o.routes, "route", nil, "set a variable to a local address that stands for a URL, as `VAR=URL`")
	f.StringArrayVar(&o.resolve, "resolve", nil, "connect to another address for a host, as `HOST=IP:PORT`")
	f.StringArrayVar(&o.pass, "pass", nil, "call this host or URL `pattern` live, and never record it")
	f.StringArrayVar(&o.block, "block", nil, "refuse this host or URL `pattern` with a 403 that is no miss")
	f.StringArrayVar(&o.stub, "stub", nil, "answer this host or URL `pattern` with an empty success")
	registerGuardFlags(f, &o.capture, &o.noGuard)
	f.StringVar(&o.listen, "listen", "", "serve on this `address`; with no command, until interrupted")
	f.StringVar(&o.token, "token", "", "the proxy's `password` (default: none on loopback, random elsewhere)")
	_ = c.MarkFlagDirname("cassettes") // the flag was defined just above
}

// recordLine returns the command line that records what a replay with o lacks. The mode is
// [protocol.Record] or [protocol.Missing].
func (a *app) recordLine(o *wrapOptions, mode protocol.Mode) string {
	if o.runner != nil {
		return "the same tests with " + modeVariable + "=" + string(mode)
	}
	words := []string{"retake", "record"}
	if mode == protocol.Missing {
		words = append(words, "--missing")
	}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	if o.dir != a.cassettesDir() {
		add("--cassettes", o.dir)
	}
	add("--scope", o.scope)
	add("--listen", o.listen)
	for _, route := range o.routes {
		add("--route", a.scrubRoute(route))
	}
	add("--resolve", o.resolve...)
	add("--pass", o.pass...)
	add("--block", o.block...)
	add("--stub", o.stub...)
	add("--capture", o.capture...)
	for _, output := range o.overrides.stepOutputs {
		add("--step-output", a.scrubber.Load().Text(output))
	}
	add("--fault", o.overrides.callFaults()...)
	if len(o.command) > 0 {
		words = append(append(words, "--"), o.command...)
	}
	return plain.Command(words...)
}

// scrubRoute returns the value of a --route without the credentials in its URL.
func (a *app) scrubRoute(route string) string {
	name, address, _ := strings.Cut(route, "=")
	return name + "=" + a.scrubber.Load().URL(address)
}

// openSession adds the shared flags and the settings to opts, and opens the session.
func (a *app) openSession(c *cobra.Command, o *wrapOptions, opts session.Options) (_ *session.Session, err error) {
	if len(o.command) == 0 && o.listen == "" && o.runner == nil {
		return nil, usagef("give the command to run, as in `%s -- npm test`, or --listen ADDRESS", c.CommandPath())
	}
	if opts.Settings, opts.Policy, err = a.settings(); err != nil {
		return nil, err
	}
	opts.Env, opts.Log, opts.Capture, opts.NoGuard = a.env, a.log, o.capture, o.noGuard
	opts.Routes, opts.Resolve, opts.Pass, opts.Block, opts.Stub = o.routes, o.resolve, o.pass, o.block, o.stub
	opts.Command = append([]string{"retake"}, o.command...)
	return session.Open(opts)
}

func (a *app) program(o *wrapOptions) session.Program {
	serve := a.serveShell
	if o.runner != nil {
		serve = o.runner.serve
	}
	return session.Program{
		Command: o.command, Dir: o.commandDir, Scope: o.scope, Listen: o.listen, Token: o.token,
		Serve: serve, ServesParent: o.runner != nil && len(o.command) == 0,
		Stdin: a.stdin, Stdout: a.out.Writer, Stderr: a.err.Writer,
	}
}

// serveShell prints the variables for a shell, and waits for an interrupt.
func (a *app) serveShell(vars environ.Env) (code int, isKnown bool) {
	ctx, stop := interruptible(context.Background())
	defer stop()
	var exports strings.Builder
	for _, pair := range vars.List() {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&exports, "export %s=%s\n", name, plain.Command(value))
	}
	a.write(a.out, exports.String()) // unscrubbed, since the placeholders and the token are the point
	a.say(plain.Normal, "retake: serving until interrupted; set the variables above in the program's shell. A client that ignores them cannot be guarded, and reaches the network.")
	<-ctx.Done()
	return 0, false
}

// interruptible returns a context that ends when retake is told to stop.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// summaryEnd words the counts that a closing summary leaves out when they are 0, and then
// the input and output tokens.
func summaryEnd(tally session.Tally, input, output int) (text string) {
	if tally.Calls > 0 {
		text += ", " + plain.Count(tally.Calls, "call") + " of steps and tools"
	}
	if tally.Passed > 0 {
		text += fmt.Sprintf(", %d passed through", tally.Passed)
	}
	if tally.Blocked > 0 {
		text += fmt.Sprintf(", %d blocked", tally.Blocked)
	}
	if tally.Stubbed > 0 {
		text += fmt.Sprintf(", %d stubbed", tally.Stubbed)
	}
	if tally.Telemetry > 0 {
		text += ", " + plain.Count(tally.Telemetry, "telemetry call") + " left out"
	}
	return text + tokenSuffix(input, output)
}

func tokenSuffix(input, output int) string {
	if text := (provider.Usage{Input: input, Output: output}).Text(); text != "" {
		return " · " + text
	}
	return ""
}

// sayLocal lists the local addresses that a run reached unrecorded.
func (a *app) sayLocal(tally session.Tally) {
	if len(tally.Local) > 0 {
		a.say(plain.Faint, "retake: left alone, as local: %s; to record one, pass --capture HOST:PORT", plain.Line(strings.Join(slices.Sorted(slices.Values(tally.Local)), ", "), 400))
	}
}

// whereElse says where the requests of a program may have gone, if retake saw none.
func whereElse(tally session.Tally) string {
	switch {
	case !tally.Guarded:
		return " It may call localhost, or use a client that ignores HTTPS_PROXY; give it a route with --route VAR=URL, and have it read its base URL from VAR."
	case len(tally.Local) > 0:
		return " It called only local addresses."
	}
	return ""
}

func registerGuardFlags(f *pflag.FlagSet, capture *[]string, noGuard *bool) {
	f.StringArrayVar(capture, "capture", nil, "also record and replay the local server at `HOST:PORT` (Linux)")
	f.BoolVar(noGuard, "no-guard", false, "let connections that skip the proxy reach the network")
}
