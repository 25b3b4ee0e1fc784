package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/suite"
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
	opts.LiveAgents, opts.LivePlatform = agents, platform
	opts.Environ, opts.Log = a.env.List(), a.log
	o.addSettings(&opts)
	errs = append(errs,
		addPairs(&opts.StepOutputs, "--step-output", "id=JSON", o.stepOutputs, jsonArgument),
		o.addDecisions(&opts),
		addPairs(&opts.Signals, "--signal", "name=JSON", o.signals, jsonArgument),
		addPairs(&opts.Resume, "--resume", "id=JSON", o.resume, jsonArgument),
		addPairs(&opts.Faults, "--fault", "step.attempt=KIND", o.faults, literalArgument),
		addPairs(&opts.Env, "--env", "KEY=value", o.env, literalArgument),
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

// addSettings applies the flags that need no parsing.
func (o *runOptions) addSettings(opts *engine.Options) {
	opts.Record, opts.Redo, opts.Until = o.record, o.redo, o.until
	opts.Capture, opts.NoGuard = o.capture, o.noGuard

	// A scenario may have set these.
	opts.Fixtures = cmp.Or(o.fixtures, opts.Fixtures)
	opts.Workspace = cmp.Or(o.workspace, opts.Workspace)
	opts.Artefacts = cmp.Or(o.artefacts, opts.Artefacts)
	opts.JobWall = cmp.Or(time.Duration(o.jobWall)*time.Second, opts.JobWall)
	opts.FastRetries = opts.FastRetries || o.fastRetries
	opts.AllowStale = opts.AllowStale || o.allowStale
	opts.Rerun = slices.Concat(opts.Rerun, o.rerun)
	opts.Routes = slices.Concat(opts.Routes, o.routes)
	opts.Expire = slices.Concat(opts.Expire, o.expire)
	opts.Park = slices.Concat(opts.Park, o.park)
}

// addDecisions applies --approve and --deny. Each replaces the scenario's opposite answer.
func (o *runOptions) addDecisions(opts *engine.Options) error {
	approvals, denials := map[string]any{}, map[string]string{}
	err := errors.Join(
		addPairs(&approvals, "--approve", "", o.approve, jsonArgument),
		addPairs(&denials, "--deny", "", o.deny, textArgument),
	)
	opts.Approve = overrule(opts.Approve, approvals, denials)
	opts.Deny = overrule(opts.Deny, denials, approvals)
	return err
}

// overrule returns a scenario's answers of one kind, with those that the flags give and
// without those to which the flags give the opposite.
func overrule[Answer, Opposite any](scenario, given map[string]Answer, opposite map[string]Opposite) map[string]Answer {
	answers := map[string]Answer{}
	for id, answer := range scenario {
		if _, isOverruled := opposite[id]; !isOverruled {
			answers[id] = answer
		}
	}
	maps.Copy(answers, given)
	return answers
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
