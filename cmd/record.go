package cmd

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/control"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/store"
)

type recordOptions struct {
	wrapOptions
	missing bool
}

func (a *app) recordCommand() *cobra.Command {
	var o recordOptions
	c := &cobra.Command{
		Use:   "record [flags] -- COMMAND [ARG...]",
		Short: "Run a program against the real services, and save its HTTP traffic",
		Long: `Run a program against the real services, and save its HTTP traffic without its secrets.

A scope that replaces nothing is saved as it goes. Any other is published, whole, only
if the program succeeds; otherwise it waits for "retake accept".`,
		Example: `  retake record -- npm test
  retake record --missing -- pytest -k checkout
  retake record --route CRM_URL=http://127.0.0.1:4000 -- go test ./...`,
		RunE: func(c *cobra.Command, args []string) error {
			o.command, o.dir = args, cmp.Or(o.dir, a.cassettesDir())
			return a.record(c, &o)
		},
	}
	o.register(c)
	c.Flags().BoolVar(&o.missing, "missing", false, "replay what is recorded, and record only the rest")
	o.overrides.register(c.Flags(), "fail a call of a step or a tool, as `NAME.N=KIND`")
	c.Flags().StringArrayVar(&o.overrides.redo, "redo", nil, "with --missing, run this step or tool live although it is recorded, by its `name`")
	return c
}

func (a *app) record(c *cobra.Command, o *recordOptions) error {
	source, opts := session.Live, session.Options{Record: o.dir}
	if o.missing {
		source, opts.Replay = session.ReplayOrLive, o.dir
		opts.OnMiss = func(_ int, miss *player.Miss) { a.reportMiss(&o.wrapOptions, miss) }
	}
	overrides, requestFaults, err := o.overrides.parse()
	switch {
	case err != nil:
		return err
	case len(requestFaults) > 0:
		return usagef("while recording, --fault takes a call of a step or a tool, such as draft.1=500; to fail a request by its number, replay")
	case len(overrides.Redo) > 0 && !o.missing:
		return usagef("--redo needs --missing; without that, every step and tool runs live")
	}
	s, err := a.openSession(c, &o.wrapOptions, opts)
	if err != nil {
		return err
	}
	for _, route := range o.routes {
		if name, _, _ := strings.Cut(route, "="); !proxy.IsURLName(name) {
			s.Warn("replay will need --route %s again; a folder sets only variables named like *_URL, *_ENDPOINT or *_HOST", name)
		}
	}
	server := control.New(s, control.Options{Overrides: overrides, SessionAdvice: a.recordLine(&o.wrapOptions, protocol.Record)})
	ended, err := server.Run(a.program(&o.wrapOptions), source)
	unreached := server.Unreached()
	summary, saveErr := s.Close(ended.Verdict == session.Passed && unreached == nil)
	if err != nil {
		return errors.Join(err, saveErr)
	}
	tally := s.Tally()
	if saveErr != nil {
		summary.KeptAside = 0 // it cannot be accepted
	}
	a.reportRecorded(o, s, ended, summary)
	switch {
	case saveErr != nil:
		return failf(exitFailed, "%w", saveErr)
	case len(tally.Unrecorded) > 0 && ended.Verdict != session.Interrupted:
		return exitWith(exitFailed)
	case tally.InSessions > 0 && (o.runner == nil || ended.Code == exitDone):
		return a.sessionsMissed(&o.wrapOptions, tally)
	case ended.Verdict == session.Withheld:
		return failf(exitFailed, "%s not sent, so not recorded; run again with real credentials", plain.Count(tally.Withheld, "request"))
	case unreached != nil && ended.Code == exitDone:
		return usagef("%w", unreached)
	}
	return exitWith(ended.Code)
}

// reportRecorded says what a run has recorded.
func (a *app) reportRecorded(o *recordOptions, s *session.Session, ended session.Outcome, summary store.Summary) {
	tally := s.Tally()
	if tally.Requests+tally.Calls == 0 {
		hint := ""
		if ended.Code == exitDone && !tally.SawTraffic() {
			hint = whereElse(tally)
		}
		a.say(plain.Warning, "retake: nothing was recorded, because the program made no request to record%s.%s", summaryEnd(tally, 0, 0), hint)
	} else {
		fate := "replaced"
		if summary.Replaced > 0 && summary.KeptAside > 0 {
			fate = "kept aside"
		}
		a.say(plain.Normal, "retake: %s in %s: %d new, %d %s, %d unchanged%s", plain.Count(summary.Exchanges, "exchange"), o.dir,
			summary.New, summary.Replaced, fate, summary.Unchanged, summaryEnd(tally, summary.InputTokens, summary.OutputTokens))
	}
	a.warnOfTake(s.Take().Folder(), summary)
	a.sayLocal(tally)
	for _, problem := range tally.Unrecorded {
		a.say(plain.Bad, "retake: %s", problem)
	}
}

// warnOfTake says what a user should know about a take that has ended.
func (a *app) warnOfTake(folder *store.Folder, summary store.Summary) {
	about := func(files []string, problem string) {
		if len(files) > 0 {
			a.log.Warn().Msgf("%s (%s, such as %s)", problem, plain.Count(len(files), "request"), folder.Path(files[0]))
		}
	}
	about(summary.Contested, "another command recorded more replies to a request, or in another order; give each test a scope with `retake init pytest`, `retake init vitest` or --scope")
	const most = 10
	for i, file := range slices.Sorted(maps.Keys(summary.Altered)) {
		if i == most {
			a.say(plain.Warning, "retake: and %d more", len(summary.Altered)-most)
			break
		}
		a.say(plain.Warning, "retake: altered a reply in %s, to remove %s", folder.Path(file), strings.Join(summary.Altered[file], ", "))
	}
	if len(summary.Altered) > 0 {
		a.say(plain.Faint, "retake: a value that is no secret can be listed under scrub.keep in retake.yaml")
	}
	if summary.Fixed > 0 {
		a.say(plain.Warning, "retake: removed secrets from %s; revoke any that was ever committed", plain.Count(summary.Fixed, "older file"))
	}
	if summary.Removed > 0 {
		a.say(plain.Warning, "retake: removed %s of tests that now pass with no request; to take that back, run: %s",
			plain.Count(summary.Removed, "cassette"), plain.Command("retake", "undo", folder.Path("")))
	}
	about(summary.Ambiguous, "equal requests got different replies, which replay in order; if they come from different tests, give each test a scope with `retake init pytest` or `retake init vitest`")
	about(summary.Failures, "failures did not replace a recorded success")
	a.sayKeptAside(folder.Path(""), summary.KeptAside)
}

func (a *app) sayKeptAside(dir string, changes int) {
	if changes > 0 {
		a.say(plain.Warning, "retake: the old recording stands, and the new take (%s) is kept aside; to use it, run: %s",
			plain.Count(changes, "file"), plain.Command("retake", "accept", dir))
	}
}
