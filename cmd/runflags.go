package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/history"
)

// runOptions are the flags of one run of a workflow.
type runOptions struct {
	input, agents, platform, record, fixtures, now, fromRun, until  string
	workspace, artefacts, ledgerOut                                 string
	stepOutputs, approve, deny, signals, resume, env, faults        []string
	expire, park, redo, rerun, routes, capture, children, scenarios []string
	fastRetries, allowStale, noGuard                                bool
	jobWall                                                         int
}

func (o *runOptions) register(c *cobra.Command, json *bool) {
	f := c.Flags()
	f.SortFlags = false
	f.StringVar(&o.input, "input", "", "the input, as `JSON` or @file")
	f.StringArrayVar(&o.scenarios, "scenario", nil, "use the scenario of this `name`")
	f.StringVar(&o.agents, "agents", "fake", "fake, or live to call real models and platforms (`mode`)")
	f.StringVar(&o.platform, "platform", "fake", "fake, or live to call real platforms only (`mode`)")
	f.StringVar(&o.record, "record", "", "save a live run's fixtures and cassettes in this `folder`")
	f.StringVar(&o.fixtures, "fixtures", "", "replay the fixtures in this `folder`")
	f.StringArrayVar(&o.redo, "redo", nil, "with --record and --fixtures, call this `step` although it is recorded")
	f.StringArrayVar(&o.rerun, "rerun", nil, "replay this `step` from its cassettes, so that parsing and tools run")
	f.BoolVar(&o.allowStale, "allow-stale", false, "replay a fixture although its input has changed")
	f.StringArrayVar(&o.stepOutputs, "step-output", nil, "complete a step without running it, as `id=JSON` or id=@file")
	f.StringArrayVar(&o.approve, "approve", nil, "approve, as `id[=JSON]`")
	f.StringArrayVar(&o.deny, "deny", nil, "deny, as `id[=reason]`")
	f.StringArrayVar(&o.signals, "signal", nil, "send a signal, as `name=JSON`")
	f.StringArrayVar(&o.resume, "resume", nil, "resume a step that suspends, as `id=JSON`")
	f.StringArrayVar(&o.expire, "expire", nil, "let this approval or signal `step` time out")
	f.StringArrayVar(&o.park, "park", nil, "stop this `step` as a platform fault would")
	f.StringArrayVar(&o.faults, "fault", nil, "fail an attempt, as `step.attempt=KIND`: 429, 500, timeout, reset, cut or malformed")
	f.StringVar(&o.until, "until", "", "run only this `step` and what it needs")
	f.StringVar(&o.fromRun, "from-run", "", "repeat nothing that this `run` finished; an id or a ledger's path")
	f.StringVar(&o.now, "now", "", "start the virtual clock at this `time`")
	f.BoolVar(&o.fastRetries, "fast-retries", false, "do not wait between live attempts")
	f.StringArrayVar(&o.env, "env", nil, "set a variable and keep its value out of the ledger, as `KEY=value`")
	f.StringArrayVar(&o.routes, "route", nil, "give code steps a local address that stands for a URL, as `VAR=URL`")
	registerGuardFlags(f, &o.capture, &o.noGuard)
	f.StringArrayVar(&o.children, "child", nil, "also look for child workflows at this `path`")
	f.StringVar(&o.workspace, "workspace", "", "run steps of the job tier in this `folder`")
	f.IntVar(&o.jobWall, "job-wall", 0, "the virtual `seconds` that each step of the job tier takes")
	f.StringVar(&o.artefacts, "artefacts-dir", "", "keep the steps' artefacts in this `folder`")
	f.StringVar(&o.ledgerOut, "ledger-out", "", "write the run's ledger to this `file`")
	f.BoolVar(json, "json", false, "print one JSON document and nothing else")
	o.registerCompletions(c)
}

// engineOptions turns the flags into options. They add to those of the scenario,
// if w is not nil and one is named. All that is wrong with them is reported at once.
func (a *app) engineOptions(o *runOptions, w *engine.Workflow) (opts engine.Options, err error) {
	agents, agentsErr := isLive("--agents", o.agents)
	platform, platformErr := isLive("--platform", o.platform)
	errs := []error{agentsErr, platformErr}
	if len(o.scenarios) > 0 {
		if opts, err = scenarioOptions(w, o.scenarios, agents || platform, o.fixtures != ""); err != nil {
			return opts, err
		}
	}
	opts.LiveAgents, opts.LivePlatform, opts.Environ, opts.Log = agents, platform, a.env.List(), a.log
	opts.Record, opts.Fixtures, opts.Until = o.record, cmp.Or(o.fixtures, opts.Fixtures), o.until
	opts.Workspace, opts.Artefacts = cmp.Or(o.workspace, opts.Workspace), cmp.Or(o.artefacts, opts.Artefacts)
	opts.JobWall = cmp.Or(time.Duration(o.jobWall)*time.Second, opts.JobWall)
	opts.FastRetries, opts.AllowStale = opts.FastRetries || o.fastRetries, opts.AllowStale || o.allowStale
	opts.Redo, opts.Rerun, opts.Routes = o.redo, slices.Concat(opts.Rerun, o.rerun), slices.Concat(opts.Routes, o.routes)
	opts.Capture, opts.NoGuard = o.capture, o.noGuard
	opts.Expire, opts.Park = slices.Concat(opts.Expire, o.expire), slices.Concat(opts.Park, o.park)

	// An answer on the command line replaces the scenario's opposite one.
	for _, pair := range o.deny {
		id, _, _ := strings.Cut(pair, "=")
		delete(opts.Approve, id)
	}
	for _, pair := range o.approve {
		id, _, _ := strings.Cut(pair, "=")
		delete(opts.Deny, id)
	}
	literal := func(text string) (string, error) { return text, nil }
	errs = append(errs,
		addPairs(&opts.StepOutputs, "--step-output", "id=JSON", o.stepOutputs, jsonArgument),
		addPairs(&opts.Approve, "--approve", "", o.approve, jsonArgument),
		addPairs(&opts.Deny, "--deny", "", o.deny, textArgument),
		addPairs(&opts.Signals, "--signal", "name=JSON", o.signals, jsonArgument),
		addPairs(&opts.Resume, "--resume", "id=JSON", o.resume, jsonArgument),
		addPairs(&opts.Faults, "--fault", "step.attempt=KIND", o.faults, literal),
		addPairs(&opts.Env, "--env", "KEY=value", o.env, literal),
	)
	if o.now != "" {
		if opts.Now, err = engine.ParseTime(o.now); err != nil {
			errs = append(errs, fmt.Errorf("--now: %w", err))
		}
	}
	if o.input != "" && w != nil {
		errs = append(errs, addInput(&opts, o.input))
	}
	if o.fromRun != "" {
		opts.FromRun, err = history.Find(o.fromRun)
		errs = append(errs, err)
	}
	return opts, errors.Join(errs...)
}

// isLive reads the mode that --agents or --platform gives.
func isLive(flag, mode string) (bool, error) {
	if mode != "live" && mode != "fake" {
		return false, fmt.Errorf("%s %s: the modes are fake and live", flag, mode)
	}
	return mode == "live", nil
}

func scenarioOptions(w *engine.Workflow, names []string, live, ownFixtures bool) (engine.Options, error) {
	if len(names) > 1 || w == nil {
		return engine.Options{}, errors.New("one run takes one --scenario of a workflow; to run several, use `retake test`")
	}
	scenarios, err := suite.Scenarios(w)
	if err != nil {
		return engine.Options{}, err
	}
	var known []string
	for _, s := range scenarios {
		known = append(known, s.Name)
		if s.Name != names[0] {
			continue
		}
		opts, err := s.Options()
		if live { // it is being recorded, not replayed
			opts.Fixtures, opts.Rerun, opts.AllowStale = "", nil, false
		} else if opts.Now.IsZero() && opts.Fixtures == "" && !ownFixtures {
			opts.Now = engine.Epoch()
		}
		return opts, err
	}
	return engine.Options{}, fmt.Errorf("--scenario %s: %s has no such scenario; %s", names[0], w.Path(), plain.Suggest(names[0], known))
}

func addInput(opts *engine.Options, argument string) error {
	v, err := jsonArgument(argument)
	input, isObject := v.(map[string]any)
	switch {
	case err != nil:
		return fmt.Errorf("--input: %w", err)
	case !isObject:
		return fmt.Errorf(`--input is a JSON object of vars, such as {"id": 1}, not %s`, jsonval.Kind(v))
	case opts.Input == nil:
		opts.Input = input
	default:
		maps.Copy(opts.Input, input)
	}
	return nil
}

// addPairs adds a flag's name=value arguments to a map. With an empty form, the
// value may be left out. A lone @file holds an object of such pairs.
func addPairs[V any](into *map[string]V, flag, form string, pairs []string, read func(string) (V, error)) (errs error) {
	if len(pairs) > 0 && *into == nil {
		*into = map[string]V{}
	}
	for _, pair := range pairs {
		var value V
		var err error
		name, argument, hasValue := strings.Cut(pair, "=")
		switch {
		case strings.HasPrefix(pair, "@") && !hasValue:
			var text string
			if text, err = textArgument(pair); err == nil {
				err = jsonval.Decode([]byte(text), into)
			}
		case name == "" || !hasValue && form != "":
			err = errors.New("write it as " + cmp.Or(form, "id or id=VALUE"))
		default:
			if hasValue {
				value, err = read(argument)
			}
			(*into)[name] = value
		}
		if err != nil { // the value may be a secret
			errs = errors.Join(errs, fmt.Errorf("%s %s: %w", flag, plain.Cut(name, 40), err))
		}
	}
	return errs
}

// textArgument returns an argument or, for @file, that file's text.
func textArgument(argument string) (string, error) {
	path, isFile := strings.CutPrefix(argument, "@")
	if !isFile {
		return argument, nil
	}
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no file %s", path)
	}
	return strings.TrimRight(string(text), "\r\n"), err
}

func jsonArgument(argument string) (any, error) {
	text, err := textArgument(argument)
	if err != nil {
		return nil, err
	}
	v, err := jsonval.Parse([]byte(text))
	if path, isFile := strings.CutPrefix(argument, "@"); err != nil && isFile {
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf(`not JSON: %w; text needs double quotes, as in '"text"', and a file an @`, err)
	}
	return v, nil
}
