package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/control"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/ledger"
)

// A Command is a [Subject] whose takes are folders of cassettes. A take fails if the
// command does.
type Command struct {
	// Open opens one take's session, after adding the user's settings to its options.
	Open func(session.Options) (*session.Session, error)
	// Program is what to run. With no Stdout, its output is hidden, and each take has the end of it.
	Program session.Program
	// Live names the tools and hosts that may be given new input.
	Live []string

	first string // the take that later ones replay
}

func (c *Command) next(ctx context.Context, dir string) (Take, error) {
	take, err := c.run(ctx, session.Options{Replay: c.first, Record: dir})
	c.first = cmp.Or(c.first, dir)
	return take, err
}

func (c *Command) fork(ctx context.Context, from, dir string, fork session.Fork) (Take, error) {
	return c.run(ctx, session.Options{Replay: from, Record: dir, Fork: &fork})
}

// focus does nothing, since only its exit code says how a command fared.
func (*Command) focus(Take) {}

func (c *Command) run(ctx context.Context, opts session.Options) (Take, error) {
	take := Take{Folder: opts.Record}
	if ctx.Err() != nil {
		return take, interruption()
	}
	s, err := c.Open(opts)
	if err != nil {
		return take, err
	}
	program, source := c.Program, session.Live
	if opts.Replay != "" {
		program.Repeat, source = session.NewRepeat(true, c.Live), session.ReplayOrLive
	}
	output := &tail{}
	if program.Stdout == nil {
		program.Stdout, program.Stderr = output, output
	}
	server := control.New(s, control.Options{})
	ended, err := server.Run(program, source)
	_, saveErr := s.Close(ended.Verdict == session.Passed)
	if err != nil {
		return take, err
	}
	// A take with no request has no files, and is still a take.
	if err := cmp.Or(saveErr, os.MkdirAll(opts.Record, 0o777)); err != nil {
		return take, ledger.Errorf(ledger.NotSaved, "%v", err)
	}
	if ended.Verdict == session.Interrupted || ctx.Err() != nil {
		return take, interruption()
	}
	take.Code, take.Output = ended.Code, s.Scrubber().Text(output.String())
	take.passedTests = server.Verdicts()
	for _, test := range slices.Sorted(maps.Keys(take.passedTests)) {
		if !take.passedTests[test] {
			take.FailedTests = append(take.FailedTests, test)
		}
	}
	return judge(take, s)
}

// judge says how a command's take ended.
func judge(take Take, s *session.Session) (Take, error) {
	calls, err := readCalls(take.Folder, s.Policy())
	if err != nil {
		return take, err
	}
	take.ModelCalls = len(calls)
	tally := s.Tally()
	if len(tally.Local) > 0 {
		s.Warn("every take calls %s for real, as it is local; if that has an effect, pass --capture HOST:PORT", plain.Line(strings.Join(slices.Sorted(slices.Values(tally.Local)), ", "), 400))
	}
	switch {
	case len(tally.Unrecorded) > 0:
		return take, ledger.Errorf(ledger.NotSaved, "%s", tally.Unrecorded[0])
	case tally.FirstMiss != nil:
		take.Outcome, take.Detail, take.Strayed = Inconclusive, fmt.Sprint(": ", tally.FirstMiss), true
	case len(tally.Refused) > 0:
		take.Outcome, take.Detail = Inconclusive, ": "+tally.Refused[0]
	case tally.Withheld > 0:
		take.Outcome, take.Detail = Inconclusive, ": a live request had a stand-in for a credential; set the real one, or allow the request that issues it with --live HOST"
	case take.Code != 0 && len(calls) > 0 && calls[len(calls)-1].Response.Status == http.StatusUnauthorized:
		return take, errors.New("the model answered 401 Unauthorized; check the key")
	case take.Code != 0 && len(take.FailedTests) > 0:
		take.Outcome, take.Detail = Failed, fmt.Sprint(" with exit code ", take.Code, ", in ", plain.Line(strings.Join(take.FailedTests, ", "), 200))
	case take.Code != 0:
		take.Outcome, take.Detail = Failed, fmt.Sprint(" with exit code ", take.Code)
	default:
		take.Outcome = Passed
	}
	return take, nil
}

func (*Command) rank(takes []Take, policy *match.Policy) (*flaky.Ranking, error) {
	return rankPrograms(takes, policy)
}

func rankPrograms(takes []Take, policy *match.Policy) (*flaky.Ranking, error) {
	runs, err := observe(takes, policy)
	if err != nil {
		return nil, err
	}
	return flaky.RankRuns(runs), nil
}

// A tail keeps the last whole lines that are written to it.
type tail struct {
	mu    sync.Mutex
	text  []byte
	isCut bool
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 64 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > 2*kept {
		t.text, t.isCut = slices.Clone(t.text[len(t.text)-kept:]), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isCut { // half a secret would not be known for one
		_, rest, _ := strings.Cut(string(t.text), "\n")
		return rest
	}
	return string(t.text)
}
