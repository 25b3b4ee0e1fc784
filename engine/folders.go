package engine

import (
	"fmt"
	"os"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/ledger"
)

// openSession opens the run's session, which writes nothing yet.
func (r *run) openSession() (err error) {
	project := r.root.project
	// What .env holds is a secret even where the shell overrides it.
	policy, err := project.settings.Policy(append(project.dotenv.List(), r.env.List()...))
	if err != nil {
		return err
	}
	r.redactor = newRedactor(policy.Scrubber(), r.Options)
	r.session, err = session.Open(session.Options{
		Settings: project.settings, Env: r.env, Policy: policy, Replay: r.Fixtures, Record: r.Record, Subfolder: fixtures.CassettesDir,
		Upstream: r.Transport, Routes: r.Routes, Capture: r.Capture, NoGuard: r.NoGuard, Fork: (*session.Fork)(r.Fork), Log: r.Log,
	})
	return err
}

func (r *run) openFolder(dir string) (*fixtures.Folder, error) {
	return fixtures.Open(dir, (*cassettes.Policy)(r.session.Policy()))
}

// openFixtures opens the folder to replay, and returns the start that the run inherits.
func (r *run) openFixtures() (from *fixtures.Folder, start time.Time, err error) {
	dir := r.Fixtures
	if dir == "" && r.Until != "" { // the rest of a folder that is recorded in part keeps its start
		dir = r.Record
	}
	if dir == "" {
		return nil, start, nil
	}
	if from, err = r.openFolder(dir); err != nil {
		return nil, start, err
	}
	remembered, err := from.Run()
	switch {
	case r.Fixtures == "":
		return nil, remembered.Start, nil
	case err != nil && r.Record == "":
		return nil, start, err
	case remembered.Version > 0 && remembered.Workflow != r.root.Name():
		return nil, start, ledger.Errorf(ledger.FixtureStale, "%s holds the fixtures of workflow %q, not %q; name the folder that was recorded for it", dir, remembered.Workflow, r.root.Name())
	}
	return from, remembered.Start, nil
}

// startAttempts readies the run's attempts. It is the first thing to write.
func (r *run) startAttempts(from *fixtures.Folder) error {
	r.attempts = attempt.NewRunner(r.session, attempt.Mode{
		LiveAgents: r.LiveAgents, LivePlatform: r.LivePlatform, Redo: r.Redo,
		Rerun: r.Rerun, AllowStale: r.AllowStale, Faults: r.Faults, Expects: r.Expects,
	}, from)
	if r.Record == "" {
		return nil
	}
	into, err := r.openFolder(r.Record)
	if err != nil {
		return ledger.Errorf(ledger.NotSaved, "cannot record into %s: %v", r.Record, err)
	}
	return r.attempts.Record(into, fixtures.Run{Workflow: r.root.Name(), Start: r.start, Graph: r.root.Graph()}, r.id, r.earlierTakes())
}

// newStepDir returns the path for one program's folder, in a temporary one that is
// made when first needed.
func (r *run) newStepDir(noNew bool) (_ stepdir.Dir, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scratch == "" {
		if r.scratch, err = os.MkdirTemp("", "retake-"); err != nil {
			return "", fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
		}
	}
	return stepdir.New(r.scratch, noNew), nil
}
