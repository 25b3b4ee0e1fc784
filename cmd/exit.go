package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"

	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// Exit codes.
const (
	exitDone      = 0
	exitFailed    = 1 // a test failed or drifted, a difference was found, or a recording was not saved
	exitUsage     = 2 // a bad flag, input or file, or something left unanswered
	exitNotFound  = 3
	exitStep      = 4 // a step failed past its retries
	exitRecording = 5 // a fixture or cassette is missing, stale or damaged

	exitInterrupted = 130
)

// An exitError ends the command with a code. Its cause is nil if the command has
// already said all there is to say.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return fmt.Sprint(e.cause) }
func (e *exitError) Unwrap() error { return e.cause }

func failf(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

func usagef(format string, args ...any) error { return failf(exitUsage, format, args...) }

// exitWith ends the command with a code and no further message.
func exitWith(code int) error { return &exitError{code: code} }

// exitCode is the one place where an error becomes an exit code.
func exitCode(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code
	}
	if failure, ok := errors.AsType[*ledger.Error](err); ok {
		return classCode(failure.Code.Class())
	}
	if _, ok := errors.AsType[*store.DamagedError](err); ok {
		return exitRecording
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, session.ErrSetup), errors.Is(err, staging.ErrUnfinished):
		return exitFailed
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, exec.ErrNotFound):
		return exitNotFound
	}
	return exitUsage
}

// classCode returns the exit code of a run that ended with that class of error.
func classCode(class ledger.Class) int {
	switch class {
	case ledger.StepFailure, ledger.Stopped:
		return exitStep
	case ledger.Usage:
		return exitUsage
	case ledger.Recording:
		return exitRecording
	case ledger.Interruption:
		return exitInterrupted
	default:
		return exitFailed
	}
}

// verdictCode returns the exit code of a suite with that worst verdict.
func verdictCode(worst suite.Verdict) int {
	switch worst {
	case suite.Passed:
		return exitDone
	case suite.NoGolden:
		return exitNotFound
	case suite.NotRecorded:
		return exitRecording
	case suite.Invalid:
		return exitUsage
	default:
		return exitFailed
	}
}

// exit reports what ended the command, and returns its exit code.
func (a *app) exit(args []string, err error) int {
	if exitCode(err) == exitDone && a.outErr != nil {
		err = failf(exitFailed, "write the result: %w", a.outErr)
	}
	code := exitCode(err)
	if e, ok := errors.AsType[*exitError](err); err == nil || ok && e.cause == nil {
		return code
	}
	findings, located := errors.AsType[yamldoc.Findings](err)
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	// The arguments count too, since a bad flag stops them being parsed.
	if (a.json || slices.Contains(args, "--json")) && !a.printedJSON {
		a.printJSON(failureReport{Error: failureCause{Message: err.Error(), ExitCode: code, Findings: findings}})
	}
	if located {
		a.say(plain.Bad, "%v", err)
	} else {
		a.say(plain.Bad, "retake: %v", err)
	}
	return code
}

// A failureReport is the --json document of a command that could not do its work.
type failureReport struct {
	Success bool         `json:"success"`
	Error   failureCause `json:"error"`
}

type failureCause struct {
	Message  string           `json:"message"`
	ExitCode int              `json:"exitCode"`
	Findings yamldoc.Findings `json:"findings,omitempty"`
}
