package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/child"
	"github.com/retake/retake/internal/deck"
	"github.com/retake/retake/internal/environ"
	"github.com/retake/retake/internal/plain"
	"github.com/retake/retake/internal/provider"
	"github.com/retake/retake/internal/proxy"
)

const defaultCassettes = "cassettes"

// wrapOptions are what record and replay share.
type wrapOptions struct {
	dir, scope, listen, token    string
	routes, resolve, pass, block []string
	command                      []string
}

func (o *wrapOptions) register(c *cobra.Command) {
	f := c.Flags()
	f.SetInterspersed(false) // the program's flags are its own, even with no "--"
	f.StringVar(&o.dir, "cassettes", defaultCassettes, "the cassette `folder`")
	f.StringVar(&o.scope, "scope", "", "the `name` of the sub-folder for requests that name none")
	f.StringArrayVar(&o.routes, "route", nil, "set a variable to a local address that stands for a URL, as `VAR=URL`")
	f.StringArrayVar(&o.resolve, "resolve", nil, "connect to another address for a host, as `HOST=IP:PORT`")
	f.StringArrayVar(&o.pass, "pass", nil, "call this `host` live, and never record it")
	f.StringArrayVar(&o.block, "block", nil, "refuse this `host` with a 403 that is no miss")
	f.StringVar(&o.listen, "listen", "", "serve on this `address`; with no command, until interrupted")
	f.StringVar(&o.token, "token", "", "the proxy's `password` (default: none on loopback, random elsewhere)")
	_ = c.MarkFlagDirname("cassettes") // the flag was defined just above
}

// recordLine returns the command line that records what a replay with o lacks.
func (a *app) recordLine(o *wrapOptions, flags ...string) string {
	words := append([]string{"retake", "record"}, flags...)
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	if o.dir != defaultCassettes {
		add("--cassettes", o.dir)
	}
	add("--scope", o.scope)
	add("--listen", o.listen)
	for _, route := range o.routes {
		name, address, _ := strings.Cut(route, "=")
		add("--route", name+"="+a.scrubber.Load().URL(address))
	}
	add("--resolve", o.resolve...)
	add("--pass", o.pass...)
	add("--block", o.block...)
	if len(o.command) > 0 {
		words = append(append(words, "--"), o.command...)
	}
	return plain.Command(words...)
}

// A wrapping is one run of a program behind the proxy.
type wrapping struct {
	*wrapOptions
	folder *cassettes.Folder
	memo   cassettes.Memo
	routes []proxy.Route
	deck   deck.Options
}

// prepare checks the options and opens the folder. It writes nothing.
func (a *app) prepare(c *cobra.Command, o *wrapOptions, replaying bool) (*wrapping, error) {
	if len(o.command) == 0 && o.listen == "" {
		return nil, usagef("give the command to run, as in `%s -- npm test`, or --listen ADDRESS", c.CommandPath())
	}
	settings, policy, err := a.settings()
	if err != nil {
		return nil, err
	}
	w := &wrapping{wrapOptions: o}
	if w.folder, err = cassettes.OpenFolder(o.dir, policy); err != nil {
		return nil, failf(exitFailed, "%w", err)
	}
	if w.memo, err = w.folder.Memo(); err != nil && replaying {
		return nil, err
	}
	if w.routes, err = proxy.Routes(o.routes, a.env, w.memo, replaying); err != nil {
		return nil, err
	}
	w.deck = deck.Options{Policy: policy, Pass: slices.Concat(o.pass, settings.Pass), Block: slices.Concat(o.block, settings.Block), Log: a.log}
	w.deck.Upstream, err = deck.NewUpstream(o.resolve)
	return w, err
}

// An outcome is how the wrapped program ended.
type outcome struct {
	code        int
	interrupted bool
}

func (o outcome) clean() bool { return o.code == exitDone && !o.interrupted }

// wrap serves the deck to the program, or to anyone until interrupted.
func (a *app) wrap(w *wrapping, d *deck.Deck, source deck.Source, keys environ.Env) (outcome, error) {
	// Otherwise a warning written to a closed pipe would end retake, and the run with it.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	authority, err := proxy.NewAuthority(a.env)
	if err != nil {
		return outcome{}, failf(exitFailed, "%w", err)
	}
	defer authority.Close()
	track := d.Track(&deck.Track{Source: source, Scope: cassettes.Scope{Name: w.scope}})
	p, err := proxy.Start(proxy.Options{Transport: track, Authority: authority, Listen: w.listen, Token: w.token, Routes: w.routes, Log: a.log})
	if err != nil {
		return outcome{}, usagef("%w", err)
	}
	defer p.Close()
	vars := keys.With(p.Variables(a.env))
	if len(w.command) == 0 {
		a.serve(vars)
		return outcome{}, nil
	}
	program := exec.Command(w.command[0], w.command[1:]...)
	program.Env = a.env.With(vars).List()
	program.Stdin, program.Stdout, program.Stderr = a.stdin, a.out.Writer, a.err.Writer
	code, interrupted, err := child.Wrap(program, d.ReadAhead)
	if err != nil {
		return outcome{}, failf(exitCode(err), "cannot start %s: %w; check its name and that it can be run", w.command[0], errors.Unwrap(err))
	}
	return outcome{code, interrupted}, nil
}

// serve prints the variables for a shell, and waits for an interrupt.
func (a *app) serve(vars environ.Env) {
	ctx, stop := interruptible(context.Background())
	defer stop()
	var exports strings.Builder
	for _, pair := range vars.List() {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&exports, "export %s=%s\n", name, plain.Command(value))
	}
	a.write(a.out, exports.String()) // unscrubbed, since the placeholders and the token are the point
	a.say(normal, "retake: serving until interrupted; set the variables above in the program's shell")
	<-ctx.Done()
}

func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// incidentals words the parts of a closing summary that are often absent.
func incidentals(tally deck.Tally, input, output int) (text string) {
	if tally.Passed > 0 {
		text += fmt.Sprintf(", %d passed through", tally.Passed)
	}
	if tally.Blocked > 0 {
		text += fmt.Sprintf(", %d blocked", tally.Blocked)
	}
	return text + tokens(input, output)
}

func tokens(input, output int) string {
	if text := (provider.Usage{Input: input, Output: output}).Text(); text != "" {
		return " · " + text
	}
	return ""
}

const bypassHint = "It may call 127.0.0.1 or localhost, or use a client that ignores HTTPS_PROXY; give it a route with --route VAR=URL, and have it read its base URL from VAR."
