package cmd

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/plain"
)

// recordFlag is the --record of `test`. A suite's scenarios name their own folders, so
// there the flag needs no value. pflag reads an optional value only from "--record=DIR". To
// read "--record DIR" too, as every other command does, this notes which argument follows.
type recordFlag struct {
	flags  *pflag.FlagSet
	given  bool
	folder string
	next   int // the index of the argument after the flag
}

// noFolder is the value of a --record that has no "=".
const noFolder = "<folder>"

func (r *recordFlag) register(flags *pflag.FlagSet) {
	r.flags = flags
	flag := flags.Lookup("record")
	flag.Value, flag.NoOptDefVal = r, noFolder
	flag.Usage = "with --agents live, record what each scenario's fixtures lack; or record into this folder"
}

func (r *recordFlag) String() string { return r.folder }
func (r *recordFlag) Type() string   { return "" }

func (r *recordFlag) Set(value string) error {
	r.given, r.next = true, r.flags.NArg()
	if value != noFolder {
		r.folder = value
	}
	return nil
}

// cutFolder returns the flag's folder, if it has one, and the other arguments. In a suite,
// an argument that leads to workflows is a path to test.
func (r *recordFlag) cutFolder(args []string) (folder string, rest []string) {
	if !r.given || r.folder != "" || r.next >= len(args) {
		return r.folder, args
	}
	workflows, _ := engine.Find(args[r.next]) // a folder to record into need not exist
	if _, isSingle := typeOf(args[0]); len(workflows) > 0 && (!isSingle || r.next == 0) {
		return "", args
	}
	return args[r.next], slices.Delete(slices.Clone(args), r.next, r.next+1)
}

// setRecording turns --agents, --platform and --record into a suite's options.
func (o *testOptions) setRecording(opts *suite.Options) error {
	agents, agentsErr := isLive("--agents", o.agents)
	platform, platformErr := isLive("--platform", o.platform)
	switch err := cmp.Or(agentsErr, platformErr); {
	case err != nil:
		return usagef("%w", err)
	case o.recording.given && !agents && !platform:
		return usagef("--record has nothing live to record; add --agents live")
	case !o.recording.given && (agents || platform):
		return usagef("a suite is live only to record its fixtures; add --record, or use `retake run`")
	case o.record != "" && o.fixtures != "" && o.record != o.fixtures:
		return usagef("a suite records into the folder that it replays; give --record and --fixtures the same one")
	}
	o.fixtures = cmp.Or(o.fixtures, o.record)
	opts.LiveAgents, opts.LivePlatform, opts.Fixtures = agents, platform, o.fixtures
	return nil
}

// reportTakes says what recording a suite called and removed.
func (a *app) reportTakes(o *testOptions, report *suite.Report) {
	for _, t := range report.Tests {
		if t.Take != nil {
			a.reportTake(t.Fixtures, t.Take)
		}
	}
	for _, folder := range report.Removed {
		a.say(plain.Normal, "retake: removed %s, whose scenario is gone; to bring it back, run: %s", folder, plain.Command("retake", "undo", o.fixtures))
	}
}
