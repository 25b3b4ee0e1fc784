package suite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// The scenarios that need no file. Both make up signals and required vars.
const (
	// Happy approves everything.
	Happy = "happy"
	// RejectAll denies everything. A workflow with no approval does not have it.
	RejectAll = "reject_all"
)

// A Scenario is one way to run a workflow, and what to expect of it.
type Scenario struct {
	Name     string
	workflow *engine.Workflow
	written  written
}

// written is a scenario as it stands in a file. Its keys are the flags of a run.
type written struct {
	Description string            `yaml:"description,nullable"`
	Input       *yamldoc.Node     `yaml:"input"`
	StepOutput  map[string]any    `yaml:"step_output"`
	Approve     answers           `yaml:"approve"`
	Deny        answers           `yaml:"deny"`
	Signal      map[string]any    `yaml:"signal"`
	Resume      map[string]any    `yaml:"resume"`
	Expire      []string          `yaml:"expire"`
	Park        []string          `yaml:"park"`
	Fault       map[string]string `yaml:"fault"`
	Now         *yamldoc.Name     `yaml:"now"`
	Env         map[string]string `yaml:"env"`
	Route       map[string]string `yaml:"route"`
	Fixtures    string            `yaml:"fixtures"`
	Rerun       []string          `yaml:"rerun"`
	AllowStale  bool              `yaml:"allow_stale"`
	FastRetries bool              `yaml:"fast_retries"`
	Workspace   string            `yaml:"workspace"`
	JobWall     int               `yaml:"job_wall"`
	Artefacts   string            `yaml:"artefacts_dir"`
	Expect      *expectation      `yaml:"expect"`

	input map[string]any
	now   time.Time
}

// answers is a list of steps, or a mapping from each to its payload or reason.
type answers map[string]any

func (a *answers) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if yamldoc.IsMapping(n) {
		*a = yamldoc.Value(n).(map[string]any)
		return
	}
	var steps []string
	d.Decode(n, &steps)
	*a = answers{}
	for _, step := range steps {
		(*a)[step] = nil
	}
}

// Scenarios returns a workflow's scenarios: the built-in ones, then those of the
// NAME.scenarios.yaml beside it. That file's mistakes are listed all together.
func Scenarios(w *engine.Workflow) ([]*Scenario, error) {
	scenarios := []*Scenario{{Name: Happy, workflow: w}}
	if slices.ContainsFunc(w.Steps(), func(s engine.StepInfo) bool { return s.Verb == "approval" }) {
		scenarios = append(scenarios, &Scenario{Name: RejectAll, workflow: w})
	}
	stem, _ := engine.Stem(w.Path())
	d, root, err := yamldoc.Load(stem + ".scenarios.yaml")
	if errors.Is(err, fs.ErrNotExist) {
		d, root, err = yamldoc.Load(stem + ".scenarios.yml")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return scenarios, nil
	}
	if err != nil {
		return nil, err
	}
	if !yamldoc.IsMapping(root) {
		d.Errorf(yamldoc.At(root), "expected a mapping from the name of each scenario to its flags")
	}
	for key, value := range yamldoc.Pairs(root) {
		s := &Scenario{Name: key.Value, workflow: w}
		d.Decode(value, &s.written)
		s.check(d, value)
		switch i := slices.IndexFunc(scenarios, func(other *Scenario) bool { return strings.EqualFold(other.Name, s.Name) }); {
		case s.Name == "" || store.PortableName(s.Name) != s.Name:
			d.Errorf(yamldoc.At(key), "a scenario's name is part of a file name; use letters, digits, _ and -")
		case i < 0:
			scenarios = append(scenarios, s)
		case scenarios[i].Name == s.Name:
			scenarios[i] = s
		default:
			d.Errorf(yamldoc.At(key), "%q differs only in case from %q, and their goldens would collide; rename it", s.Name, scenarios[i].Name)
		}
	}
	return scenarios, d.Err()
}

// check finds the scenario's mistakes, and reads what it refers to.
func (s *Scenario) check(d *yamldoc.Decoder, n *yamldoc.Node) {
	var err error
	w := &s.written
	if w.Input != nil {
		if w.input, err = s.readInput(); err != nil {
			d.Errorf(yamldoc.At(w.Input), "%v", err)
		}
	}
	if w.Now != nil {
		if w.now, err = engine.ParseTime(w.Now.Text); err != nil {
			d.Errorf(w.Now.Pos, "%v", err)
		}
	}
	if slices.ContainsFunc(s.workflow.Steps(), func(step engine.StepInfo) bool { return step.Unloaded }) {
		return // its steps are not all known, and the run will say why
	}
	if opts, err := s.Options(); err == nil {
		if err := s.workflow.CheckOptions(opts); err != nil {
			for line := range strings.Lines(err.Error()) {
				d.Errorf(yamldoc.At(n), "scenario %q: %s", s.Name, strings.TrimSpace(line))
			}
		}
	}
	if w.Expect != nil {
		w.Expect.check(d, s.workflow)
	}
}

func (s *Scenario) readInput() (map[string]any, error) {
	v := yamldoc.Value(s.written.Input)
	if file, ok := strings.CutPrefix(s.written.Input.Value, "@"); ok {
		text, err := files.ReadText(s.beside(file))
		if err == nil {
			v, err = jsonval.Parse(text)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
	}
	input, ok := v.(map[string]any)
	if !ok && v != nil {
		return nil, errors.New(`input is a mapping of vars, or "@file" for a JSON object`)
	}
	return input, nil
}

// beside resolves a path in the scenario's file.
func (s *Scenario) beside(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.workflow.Path()), filepath.FromSlash(path))
}

// Options returns the options that run the scenario offline.
func (s *Scenario) Options() (engine.Options, error) {
	w := s.written
	opts := engine.Options{
		Input: w.input, StepOutputs: w.StepOutput, Approve: w.Approve, Signals: w.Signal, Resume: w.Resume,
		Deny: map[string]string{}, Expire: w.Expire, Park: w.Park, Faults: w.Fault, Now: w.now, Env: w.Env,
		Fixtures: s.beside(w.Fixtures), Rerun: w.Rerun, AllowStale: w.AllowStale, FastRetries: w.FastRetries,
		Workspace: s.beside(w.Workspace), JobWall: time.Duration(w.JobWall) * time.Second, Artefacts: s.beside(w.Artefacts),
		Expects: s.expects,
	}
	for step, reason := range w.Deny {
		opts.Deny[step] = ""
		if reason != nil {
			opts.Deny[step] = jsonval.Text(reason)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.Route)) {
		opts.Routes = append(opts.Routes, name+"="+w.Route[name])
	}
	if s.Name != Happy && s.Name != RejectAll {
		return opts, nil
	}
	opts.Ask = s.answer
	var err error
	if opts.Input, err = s.workflow.FakeInput(w.input); err != nil {
		err = fmt.Errorf("%w; give it under %s in a scenarios file", err, s.Name)
	}
	return opts, err
}

// expects reports whether the scenario is meant to end in a failure.
func (s *Scenario) expects(failure *ledger.Error) bool {
	switch e := s.written.Expect; {
	case e != nil && e.Error != nil:
		return e.Error.Text == string(failure.Code)
	case e != nil && e.Status != nil:
		return e.Status.Text == string(ledger.Failed) && failure.Code.Class() <= ledger.Stopped
	}
	return isClean(failure, s.Name)
}

// answer answers for a built-in scenario.
func (s *Scenario) answer(_ context.Context, q engine.Question) (engine.Answer, error) {
	switch {
	case q.Kind == engine.ParkQuestion:
		return engine.Answer{}, errors.New("a parked step fails in a test")
	case q.Kind == engine.ApprovalQuestion && s.Name == RejectAll:
		return engine.Answer{Choice: engine.Deny}, nil
	case q.Kind == engine.ApprovalQuestion:
		return engine.Answer{Choice: engine.Approve}, nil
	}
	v, err := q.Fake()
	return engine.Answer{Value: v}, err
}
