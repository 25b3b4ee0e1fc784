package cmd

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/run/control"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
)

// modeVariable tells a test runner's package what to do.
const modeVariable = "RETAKE_MODE"

// A serveStatus tells a package whether and how to start retake.
type serveStatus struct {
	Mode     protocol.Mode `json:"mode"`
	Root     string        `json:"root"`
	CanGuard bool          `json:"canGuard"`
}

func (a *app) serveCommand() *cobra.Command {
	var onlyStatus bool
	var commandDir string
	c := &cobra.Command{
		Use:   "serve [--status] [-- COMMAND [ARG...]]",
		Short: "Replay or record for a test runner, which runs this by itself",
		Long: `Replay or record for a test runner, as RETAKE_MODE says: replay, record, missing or off.

The Python and Node packages run this command; docs/protocol.md says how. It ends when
the process that started it does.`,
		Example: `  retake serve --status
  RETAKE_MODE=record retake serve -- pytest`,
		RunE: func(c *cobra.Command, args []string) error {
			status, err := a.serveStatus()
			switch {
			case err != nil:
				return err
			case onlyStatus:
				a.write(a.out, string(jsonval.Compact(status))+"\n")
				return nil
			case status.Mode == protocol.Off:
				return usagef("there is nothing to serve: %s is off, or %s names no cassettes folder", modeVariable, config.FileName)
			}
			return a.serveRunner(c, status.Mode, args, commandDir)
		},
	}
	c.Flags().SetInterspersed(false)
	c.Flags().BoolVar(&onlyStatus, "status", false, "only print the mode and the project's folder, as JSON")
	c.Flags().StringVar(&commandDir, "in", "", "run the command in this `folder`, and not in the working one")
	return c
}

func (a *app) serveStatus() (serveStatus, error) {
	status := serveStatus{Mode: protocol.Mode(a.env.Get(modeVariable)), CanGuard: runtime.GOOS == "linux"}
	if status.Mode == protocol.Off {
		return status, nil
	}
	if !slices.Contains([]protocol.Mode{"", protocol.Replay, protocol.Record, protocol.Missing}, status.Mode) {
		return status, usagef("%s=%s: write replay, record, missing or off", modeVariable, status.Mode)
	}
	settings, err := config.Find(".")
	if err != nil {
		return status, err
	}
	status.Root = settings.Root()
	switch {
	case settings.Cassettes == "" && status.Mode != "":
		return status, usagef("the mode is %s, but no %s here names a cassettes folder; run `retake init` with your test runner's name, such as pytest or vitest", status.Mode, config.FileName)
	case settings.Cassettes == "":
		status.Mode = protocol.Off
	case status.Mode == "":
		status.Mode = protocol.Replay
	}
	return status, nil
}

func (a *app) serveRunner(c *cobra.Command, mode protocol.Mode, command []string, commandDir string) error {
	stopWatching := child.EndWithParent()
	defer stopWatching()
	wrap := wrapOptions{dir: a.cassettesDir(), command: command, commandDir: commandDir, runner: &runner{a}}
	if mode == protocol.Replay {
		return a.replay(c, &replayOptions{wrapOptions: wrap, timing: "instant", allowEmpty: true})
	}
	return a.record(c, &recordOptions{wrapOptions: wrap, missing: mode == protocol.Missing})
}

// A runner is the test runner that has started retake.
type runner struct{ app *app }

// serve gives the runner its variables, and waits for its exit code.
func (r *runner) serve(vars environ.Env) (code int, isKnown bool) {
	signal.Ignore(os.Interrupt) // Ctrl-C reaches the runner too, and its tests may still clean up
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	r.app.write(r.app.out, string(jsonval.Compact(map[string]environ.Env{"env": vars}))+"\n")
	told := make(chan int, 1)
	go func() {
		code := exitInterrupted
		_, _ = fmt.Fscan(r.app.stdin, &code) // a runner that is killed says nothing
		told <- code
	}()
	select {
	case code = <-told:
		return code, true
	case <-ctx.Done():
		return exitInterrupted, true
	}
}

// reportToRunner ends a replay whose tests have shown their own misses. A runner that has failed
// keeps its exit code, since 5 may mean something else to it: to pytest, that there are no tests.
func (a *app) reportToRunner(s *session.Session, server *control.Server, ended session.Outcome) error {
	tally, untold := s.Tally(), server.Untold()
	for _, problem := range untold {
		a.say(plain.Bad, "%s", problem)
	}
	if tally.SawTraffic() {
		a.say(plain.Normal, "retake: %s, %s%s", plain.Count(tally.Hits, "hit"), plain.Count(tally.Misses, "miss"), summaryEnd(tally, tally.Tokens.Input, tally.Tokens.Output))
		a.sayLocal(tally)
	}
	if ended.Code == exitDone && tally.Misses > 0 {
		return failf(exitRecording, "the tests passed, but %s could not be replayed", plain.Count(tally.Misses, "request"))
	}
	return exitWith(ended.Code)
}
