package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/child"
	"github.com/retake/retake/internal/run/control"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/ledger"
)

// A program is the command of a code step or a tool, ready to run.
type program struct {
	words []string
	dir   string
	env   environ.Env
	stdin []byte
	// json says that stdout is read as JSON.
	json bool
}

// runProgram runs a program until it gives a result. One that suspends is run
// again when the data to resume it with is there.
func (a *stepAttempt) runProgram(ctx context.Context, p program) (any, error) {
	r := a.run
	a.noteReads(p)
	var resume *stepdir.Data
	if data, given := stepid.Lookup(r.Resume, a.id); given {
		resume = &stepdir.Data{Value: data}
		a.Rehearsed = a.Rehearsed || !r.live()
	}
	for round := 0; ; round++ {
		a.transport.Scope.Round = strings.Repeat("+", round) // a resumed step starts over, and so do its cassettes
		output, suspended, err := a.runRound(ctx, p, resume)
		if suspended != nil || err == nil {
			a.keepSuspended(suspended)
		}
		if suspended == nil {
			return output, err
		}
		a.Rehearsed = a.Rehearsed || !r.live()
		saved := string(jsonval.Compact(suspended.Value))
		a.note("suspended", strings.TrimPrefix(saved, "null"))
		answer, err := a.ask(ctx, a.question(ResumeQuestion, saved))
		if err != nil {
			return nil, ledger.Errorf(ledger.ResumeUnanswered, "step %q is suspended, and needs --resume %s (%v)", a.id, plain.Command(a.id+"=JSON"), err)
		}
		resume = &stepdir.Data{Value: answer.Value}
	}
}

// keepSuspended has the run hold what a suspended step saved. Nil says that it has finished.
func (s *step) keepSuspended(saved *stepdir.Data) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if saved == nil {
		delete(s.run.suspended, s.id)
	} else {
		s.run.suspended[s.id] = saved.Value
	}
}

// runRound starts the program once, behind the attempt's proxy, and keeps its effects.
func (a *stepAttempt) runRound(ctx context.Context, p program, resume *stepdir.Data) (output any, suspended *stepdir.Data, err error) {
	r := a.run
	dir, err := r.newStepDir(a.once.NoNew)
	if err != nil {
		return nil, nil, ledger.Errorf(ledger.CommandFailed, "%v", err)
	}
	env := r.env.With(p.env, a.variables(string(dir)))
	start := (*exec.Cmd).Start
	if a.transport.NeedsProxy() {
		launcher, err := a.transport.Serve(env, func() session.Control { return a.control() })
		if err != nil {
			return nil, nil, ledger.Errorf(ledger.CommandFailed, "%v", err)
		}
		defer launcher.Close()
		env, start = env.With(launcher.Variables), launcher.Start
		if a.once.Confined && !r.session.MayLetThrough() {
			a.once.Ports = launcher.Ports()
		}
	}
	if err := a.prepareStepDir(dir, resume); err != nil {
		return nil, nil, ledger.Errorf(ledger.CommandFailed, "%v", err)
	}
	a.reportInFlight(string(dir))
	output, err = a.runProcess(ctx, p, env, start)
	state, stateErr := dir.Read()
	if stateErr != nil {
		return nil, nil, ledger.Errorf(ledger.CommandFailed, "read what the step saved: %v", stateErr)
	}
	*a.once = state.Once
	if a.live || a.transport.Err() == nil { // a command whose requests were refused has not had its effect
		a.keepEffects(state.Effects)
	}
	return output, state.Suspended, err
}

// prepareStepDir writes what the program's `retake step` commands need to know, if anything.
func (a *stepAttempt) prepareStepDir(dir stepdir.Dir, resume *stepdir.Data) error {
	a.run.mu.Lock()
	effects := maps.Clone(a.run.effects[a.stableID])
	a.run.mu.Unlock()
	if effects == nil && resume == nil && !a.once.Confined && len(a.once.Recorded)+len(a.once.Asked) == 0 {
		return nil
	}
	return dir.Update(func(s *stepdir.State) { s.Effects, s.Once, s.Resume = effects, *a.once, resume })
}

// control returns what serves the steps and tools that the attempt's code marks.
func (a *stepAttempt) control() *control.Server {
	return control.ForAttempt(a.run.session, a.transport, a.inside)
}

// variables returns what a code step is told about itself.
func (a *stepAttempt) variables(stepDir string) environ.Env {
	r := a.run
	vars := environ.Env{
		"RETAKE_RUN_ID": r.id, "RETAKE_STEP": a.id, "RETAKE_ATTEMPT": strconv.Itoa(a.Attempt),
		"RETAKE_NOW": a.bindings.now.Format(time.RFC3339Nano), "RETAKE_CHANNEL": "dev", stepdir.Variable: stepDir,
	}
	// Each is set even if empty, so that none is inherited from an outer run.
	for name, dir := range map[string]string{"RETAKE_WORKSPACE": r.Workspace, stepdir.ArtefactsVariable: r.Artefacts} {
		vars[name] = dir
		if dir != "" {
			vars[name], _ = filepath.Abs(dir) // which fails only with no working folder
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	vars["RETAKE_SUSPENDED"] = ""
	if saved, ok := r.suspended[a.id]; ok {
		vars["RETAKE_SUSPENDED"] = string(jsonval.Compact(saved))
	}
	return vars
}

// runProcess runs the process, and reads its output.
func (a *stepAttempt) runProcess(ctx context.Context, p program, env environ.Env, start child.Starter) (any, error) {
	if info, err := os.Stat(p.dir); err != nil || !info.IsDir() {
		return nil, ledger.Errorf(ledger.CommandFailed, "the command's folder %s does not exist", p.dir)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stdout, stderr := &cappedOutput{stop: stop}, &stderrLog{step: a.step}
	cmd := exec.Command(p.words[0], p.words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, env.List(), stdout, stderr
	if p.stdin != nil {
		cmd.Stdin = bytes.NewReader(p.stdin)
	}
	code, err := child.Run(ctx, cmd, start)
	stderr.flush()
	text := strings.ToValidUTF8(string(stdout.bytes), "\ufffd")
	switch {
	case stdout.overflowed:
		return nil, outputTooLarge()
	case err != nil:
		return nil, ledger.Errorf(ledger.CommandFailed, "cannot start %s: %v", p.words[0], cmp.Or(errors.Unwrap(err), err))
	case code != 0 && stderr.last != "":
		return nil, ledger.Errorf(ledger.CommandFailed, "exit code %d: %s", code, stderr.last)
	case code != 0:
		return nil, ledger.Errorf(ledger.CommandFailed, "exit code %d", code)
	case !p.json:
		return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), nil
	case strings.TrimSpace(text) == "":
		return nil, nil
	}
	output, err := jsonval.Parse([]byte(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return text, ledger.Errorf(ledger.SchemaMismatch, "stdout is not JSON (%v): %s; print logs to stderr", err, a.quoteStart(text))
	}
	return output, nil
}
