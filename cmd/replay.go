package cmd

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/deck"
	"github.com/retake/retake/internal/plain"
	"github.com/retake/retake/internal/proxy"
	"github.com/retake/retake/replay"
)

type replayOptions struct {
	wrapOptions
	timing                                            string
	faults                                            []string
	repeat, failUnused, prune, all, learn, allowEmpty bool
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
			o.command = args
			return a.replay(c, &o)
		},
	}
	o.register(c)
	f := c.Flags()
	f.StringVar(&o.timing, "timing", "instant", "the `pace` of replies: instant, real, or a factor like 10x")
	f.BoolVar(&o.repeat, "repeat", false, "serve a request's last reply again once all are used")
	f.BoolVar(&o.failUnused, "fail-unused", false, "exit 5 if a recording was not used")
	f.BoolVar(&o.prune, "prune", false, "after a clean run, delete the recordings that were not used")
	f.BoolVar(&o.all, "all", false, "look for unused recordings in every scope, not only those of this run")
	f.BoolVar(&o.learn, "learn", false, "save the masks for misses that differ only in UUIDs, timestamps or temporary paths")
	f.BoolVar(&o.allowEmpty, "allow-empty", false, "accept a program that makes no request")
	f.StringArrayVar(&o.faults, "fault", nil, "fail a request, as `NUMBER=KIND`: 429, 500, timeout, reset, cut or malformed")
	return c
}

func (a *app) replay(c *cobra.Command, o *replayOptions) error {
	w, err := a.prepare(c, &o.wrapOptions, true)
	if err != nil {
		return err
	}
	w.deck.From, w.deck.Learn, w.deck.Replay.Repeat = w.folder, o.learn, o.repeat
	if w.deck.Replay.Speed, err = parseTiming(o.timing); err != nil {
		return err
	}
	if w.deck.Faults, err = parseRequestFaults(o.faults); err != nil {
		return err
	}
	if o.prune && len(o.faults) > 0 {
		return usagef("a fault may keep the program from recordings that it needs; drop --prune or --fault")
	}
	if info, err := os.Stat(o.dir); err != nil || !info.IsDir() {
		return failf(exitRecording, "the cassette folder %s does not exist; to record it, run: %s", o.dir, a.recordLine(&o.wrapOptions))
	}
	var first atomic.Pointer[replay.Miss]
	w.deck.OnMiss = func(n int, miss *replay.Miss) {
		first.CompareAndSwap(nil, miss)
		a.reportMiss(o, n, miss)
	}
	d, err := deck.New(w.deck)
	if err != nil {
		return err
	}
	ended, err := a.wrap(w, d, deck.Replay, proxy.Placeholders(a.env, w.memo))
	if err != nil {
		return err
	}
	if miss := first.Load(); miss != nil && ended.code != exitDone { // a failing test runner has buried it
		a.say(bad, "retake: the first miss was: %v", miss)
	}
	tally := d.Tally()
	unused, err := d.Unused(o.all)
	if err != nil {
		return failf(exitFailed, "look for unused recordings: %w", err)
	}
	a.say(normal, "retake: %s, %s, %s%s", plain.Count(tally.Hits, "hit"), plain.Count(tally.Misses, "miss"),
		plain.Count(countPlaces(unused), "unused recording"), incidentals(tally, tally.Tokens.Input, tally.Tokens.Output))

	switch unreached := d.Unreached(); {
	case len(tally.Masks) > 0:
		return a.saveMasks(tally.Masks)
	case tally.Misses > 0:
		return failf(exitRecording, "%s could not be replayed; to record what is missing, run: %s", plain.Count(tally.Misses, "request"), a.recordLine(&o.wrapOptions, "--missing"))
	case ended.interrupted:
		return exitWith(ended.code)
	case tally.Requests == 0 && ended.code != exitDone && !o.allowEmpty:
		return failf(exitRecording, "%s exited with %d and made no request through the proxy. See its own error above; only if that is about a connection has it bypassed the proxy, and needs --route VAR=URL.", o.command[0], ended.code)
	case tally.Requests == 0 && len(o.command) > 0 && !o.allowEmpty:
		return failf(exitRecording, "%s exited with %d and made no request through the proxy. %s If it makes none, pass --allow-empty.", o.command[0], ended.code, bypassHint)
	case len(unreached) > 0:
		return usagef("--fault %d was never reached: the program made %s", unreached[0], plain.Count(tally.Requests, "request"))
	case ended.code != exitDone && o.prune:
		a.say(warning, "retake: nothing was pruned, because the run failed")
	case tally.Hits == 0 && o.prune:
		a.say(warning, "retake: nothing was pruned, because no recording was used")
	case ended.code == exitDone:
		return a.settleUnused(o, w.folder, unused)
	}
	return exitWith(ended.code)
}

func (a *app) reportMiss(o *replayOptions, n int, miss *replay.Miss) {
	mend := a.recordLine(&o.wrapOptions, "--missing")
	if miss.Recorded > 0 {
		mend += "  (or replay with --repeat)"
	}
	if n <= replay.Explained && miss.Cause == nil {
		a.say(bad, "retake: miss: %v\n  record:  %s", miss, mend)
	} else {
		a.say(bad, "retake: miss: %v", miss)
	}
}

func (a *app) saveMasks(masks []string) error {
	settings, _, err := a.settings()
	if err == nil {
		err = settings.AddMasks(masks)
	}
	if err != nil {
		return failf(exitFailed, "save the learnt masks: %w", err)
	}
	return failf(exitRecording, "added %s to match.mask in %s; review it, then replay again", strings.Join(masks, ", "), settings.Path())
}

// settleUnused prunes or fails, as asked, after a clean run.
func (a *app) settleUnused(o *replayOptions, folder *cassettes.Folder, unused cassettes.Places) error {
	if len(unused) == 0 || !o.prune && !o.failUnused && !o.all {
		return nil
	}
	for _, file := range slices.Sorted(maps.Keys(unused)) {
		which := "never asked for"
		if indexes := unused[file]; indexes != nil {
			numbers := make([]string, len(indexes))
			for i, index := range indexes {
				numbers[i] = strconv.Itoa(index + 1)
			}
			which = "reply " + plain.Cut(strings.Join(numbers, ", "), 60)
		}
		a.say(normal, "  unused: %s (%s)", folder.Path(file), which)
	}
	count := plain.Count(countPlaces(unused), "unused recording")
	switch {
	case o.prune:
		if err := folder.Prune(unused); err != nil {
			return failf(exitFailed, "prune %s: %w", o.dir, err)
		}
		a.say(normal, "retake: pruned %s", count)
	case o.failUnused && o.all:
		return failf(exitRecording, "%s; to delete what is unused, replay with --prune --all", count)
	case o.failUnused:
		return failf(exitRecording, "%s; to delete what is unused, replay with --prune", count)
	}
	return nil
}

func countPlaces(places cassettes.Places) (n int) {
	for _, indexes := range places {
		n += max(1, len(indexes))
	}
	return n
}

func parseTiming(flag string) (speed float64, err error) {
	switch flag {
	case "instant":
		return 0, nil
	case "real":
		return 1, nil
	}
	if speed, err = strconv.ParseFloat(strings.TrimSuffix(flag, "x"), 64); err != nil || !(speed > 0.001) {
		return 0, usagef("--timing %s: write instant, real, or a factor like 10x", flag)
	}
	return speed, nil
}

func parseRequestFaults(flags []string) (map[int]deck.Fault, error) {
	faults := map[int]deck.Fault{}
	for _, flag := range flags {
		target, fault, err := deck.ParseFault(flag)
		if err != nil {
			return nil, err
		}
		n, err := strconv.Atoi(target)
		if err != nil || n < 1 {
			return nil, usagef("--fault %s: the target is a request's number, counted from 1", flag)
		}
		if _, taken := faults[n]; taken {
			return nil, usagef("--fault %s: request %d has a fault already; a retry is the next number", flag, n)
		}
		faults[n] = fault
	}
	return faults, nil
}
