package cmd

import (
	"cmp"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/control"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

type replayOptions struct {
	wrapOptions
	timing                                                   string
	repeat, failUnused, prune, all, learn, allowEmpty, force bool
}

func (a *app) replayCommand() *cobra.Command {
	var o replayOptions
	c := &cobra.Command{
		Use:   "replay [flags] -- COMMAND [ARG...]",
		Short: "Run a program against its recordings, with no network and no keys",
		Long: `Run a program against its recordings, with no network and no keys.

A request with no recording is a miss. Any miss ends in exit 5, even if the
program hides it. Otherwise the exit code is the program's.`,
		Example: `  retake replay -- npm test
  retake replay --fail-unused --all -- pytest
  retake replay --fault 2=429 -- node agent.mjs
  retake replay --listen 127.0.0.1:8080`,
		RunE: func(c *cobra.Command, args []string) error {
			o.command, o.dir = args, cmp.Or(o.dir, a.cassettesDir())
			return a.replay(c, &o)
		},
	}
	o.register(c)
	f := c.Flags()
	f.StringVar(&o.timing, "timing", "instant", "the `pace` of replies: instant, real, or a factor like 10x")
	f.BoolVar(&o.repeat, "repeat", false, "serve a request's last reply again once all are used")
	f.BoolVar(&o.failUnused, "fail-unused", false, "exit 5 if a recording was not used")
	f.BoolVar(&o.prune, "prune", false, "after a clean run, delete the recordings that were not used")
	f.BoolVar(&o.force, "force", false, "with --prune, remove more unscoped recordings than are kept")
	f.BoolVar(&o.all, "all", false, "look for unused recordings in every scope, not only those of this run")
	f.BoolVar(&o.learn, "learn", false, "save the rules for misses that differ only in machine-made values")
	f.BoolVar(&o.allowEmpty, "allow-empty", false, "accept a program that makes no request")
	o.overrides.register(f, "fail a request or a call of a step, as `N=KIND` or NAME.N=KIND")
	return c
}

func (a *app) replay(c *cobra.Command, o *replayOptions) (err error) {
	opts := session.Options{Replay: o.dir, OnMiss: func(_ int, miss *player.Miss) { a.reportMiss(&o.wrapOptions, miss) }}
	opts.Player.Repeat, opts.Player.Learn = o.repeat, o.learn
	if opts.Player.Speed, err = parseTiming(o.timing); err != nil {
		return err
	}
	overrides, faults, err := o.overrides.parse()
	if err != nil {
		return err
	}
	opts.Faults = faults
	s, err := a.openSession(c, &o.wrapOptions, opts)
	if err != nil {
		return err
	}
	defer s.Close(false) //nolint:errcheck // a replay has nothing to save
	if err := o.checkPrune(overrides); err != nil {
		return err
	}
	if info, err := os.Stat(o.dir); (err != nil || !info.IsDir()) && o.runner == nil {
		return failf(exitRecording, "the cassette folder %s does not exist; to record it, run: %s", o.dir, a.recordLine(&o.wrapOptions, protocol.Record))
	}
	program := a.program(&o.wrapOptions)
	program.AllowEmpty = o.allowEmpty
	server := control.New(s, control.Options{
		Overrides:     overrides,
		Advice:        a.recordLine(&o.wrapOptions, protocol.Missing),
		SessionAdvice: a.recordLine(&o.wrapOptions, protocol.Record),
	})
	ended, err := server.Run(program, session.Replay)
	if err != nil {
		return err
	}
	if o.runner != nil {
		return a.reportToRunner(s, server, ended)
	}
	return a.reportReplay(o, s, server, ended)
}

// checkPrune refuses --prune in a run that may leave needed recordings unused.
func (o *replayOptions) checkPrune(overrides attempt.Overrides) error {
	switch {
	case !o.prune:
	case o.listen != "":
		return usagef("under --listen, retake cannot know that every test has run; drop --prune, or give it the command to run instead")
	case len(o.overrides.faults) > 0:
		return usagef("a fault may keep the program from recordings that it needs; drop --prune or --fault")
	case overrides.Force():
		return usagef("a forced output may keep the program from recordings that it needs; drop --prune or --step-output")
	}
	return nil
}

// reportReplay words a replay's verdict, and returns the error that gives its exit code.
func (a *app) reportReplay(o *replayOptions, s *session.Session, server *control.Server, ended session.Outcome) error {
	tally := s.Tally()
	if tally.FirstMiss != nil && ended.Code != exitDone { // a failing test runner has buried it
		a.say(plain.Bad, "retake: the first miss was: %v", tally.FirstMiss)
	}
	unused, err := server.Unused(o.all)
	if err != nil {
		return failf(exitFailed, "look for unused recordings: %w", err)
	}
	a.say(plain.Normal, "retake: %s, %s, %s%s", plain.Count(tally.Hits, "hit"), plain.Count(tally.Misses, "miss"),
		plain.Count(unused.Count(), "unused recording"), summaryEnd(tally, tally.Tokens.Input, tally.Tokens.Output))

	a.sayLocal(tally)
	if tally.Repeated > 0 {
		a.say(plain.Bad, "retake: %d of the misses had a cause that is shown above", tally.Repeated)
	}
	if o.learn && ended.Verdict != session.Learnt {
		a.say(plain.Normal, "retake: nothing was learnt, because no request differs from a recording only in machine-made values")
	}
	switch verdict := ended.Verdict; {
	case verdict == session.Learnt:
		return a.saveRules(tally.Learnt)
	case verdict == session.Missed && tally.InSessions > 0:
		return a.sessionsMissed(&o.wrapOptions, tally)
	case verdict == session.Missed:
		return failf(exitRecording, "%s could not be replayed; to record what is missing, run: %s", plain.Count(tally.Misses, "request"), a.recordLine(&o.wrapOptions, protocol.Missing))
	case verdict == session.Interrupted:
		return exitWith(ended.Code)
	case verdict == session.NoRequests && ended.Code != exitDone:
		return failf(exitRecording, "%s exited with %d before it made any request; see its own error above. If it lacks a key that the recordings never used, give it any value.", o.command[0], ended.Code)
	case verdict == session.NoRequests:
		return failf(exitRecording, "%s exited with %d and made no request.%s If it makes none, pass --allow-empty.", o.command[0], ended.Code, whereElse(tally))
	case verdict == session.FaultNotReached:
		return usagef("--fault %d was never reached: the program made %s", s.UnreachedFault(), plain.Count(tally.Requests, "request"))
	case server.Unreached() != nil:
		return usagef("%w", server.Unreached())
	case verdict == session.Failed && o.prune:
		a.say(plain.Warning, "retake: nothing was pruned, because the run failed")
	case tally.Hits+tally.Calls == 0 && o.prune:
		a.say(plain.Warning, "retake: nothing was pruned, because no recording was used")
	case verdict == session.Passed || verdict == session.Served:
		return a.settleUnused(o, s, unused)
	}
	return exitWith(ended.Code)
}

func (a *app) reportMiss(o *wrapOptions, miss *player.Miss) {
	if miss.Repeats || o.runner != nil { // a runner shows it as its test's failure
		return
	}
	remedy := a.recordLine(o, protocol.Missing)
	if miss.InSession {
		remedy = a.recordLine(o, protocol.Record)
	}
	if miss.Recorded > 0 {
		remedy += "  (or replay with --repeat)"
	}
	if miss.Explanation != "" || miss.Recorded > 0 {
		a.say(plain.Bad, "retake: miss: %v\n  record:  %s", miss, remedy)
	} else {
		a.say(plain.Bad, "retake: miss: %v", miss)
	}
}

func (a *app) saveRules(rules []match.Limited) error {
	settings, _, err := a.settings()
	if err == nil {
		err = settings.AddRules(rules)
	}
	if err != nil {
		return failf(exitFailed, "save the learnt rules: %w", err)
	}
	for _, rule := range rules {
		a.say(plain.Normal, "  learnt: %v", rule)
	}
	return failf(exitRecording, "added %s to match.rules in %s; review it, then replay again", plain.Count(len(rules), "rule"), settings.Path())
}

// settleUnused prunes or fails, as asked, after a clean run.
func (a *app) settleUnused(o *replayOptions, s *session.Session, unused store.Places) error {
	folder := s.From()
	if len(unused) == 0 || !o.prune && !o.failUnused && !o.all {
		return nil
	}
	for _, file := range slices.Sorted(maps.Keys(unused)) {
		which := "never asked for"
		if indexes := unused[file]; indexes != nil {
			numbers := make([]int, len(indexes))
			for i, index := range indexes {
				numbers[i] = index + 1
			}
			which = "reply " + plain.Cut(plain.Numbers(numbers), 60)
		}
		a.say(plain.Normal, "  unused: %s (%s)", folder.Path(file), which)
	}
	count := plain.Count(unused.Count(), "unused recording")
	if o.prune && !o.force {
		if err := s.CheckWholeSuite(unused); err != nil {
			return usagef("nothing was pruned: %v; if this was the whole suite, add --force", err)
		}
	}
	switch {
	case o.prune:
		if err := folder.Prune(unused); err != nil {
			return failf(exitFailed, "prune %s: %w", o.dir, err)
		}
		a.say(plain.Normal, "retake: pruned %s; `retake undo` brings back what was removed", count)
	case o.failUnused && o.all:
		return failf(exitRecording, "%s; to delete what is unused, replay with --prune --all", count)
	case o.failUnused:
		return failf(exitRecording, "%s; to delete what is unused, replay with --prune", count)
	}
	return nil
}

// parseTiming returns how many times faster than they were recorded replies come, or 0 for at once.
func parseTiming(flag string) (speed float64, err error) {
	switch flag {
	case "instant":
		return 0, nil
	case "real":
		return 1, nil
	}
	const slowest = 0.001
	speed, err = strconv.ParseFloat(strings.TrimSuffix(flag, "x"), 64)
	if err != nil || math.IsNaN(speed) || speed <= slowest {
		return 0, usagef("--timing %s: write instant, real, or a factor like 10x", flag)
	}
	return speed, nil
}
