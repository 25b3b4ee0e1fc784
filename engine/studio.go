package engine

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/deck"
	"github.com/retake/retake/internal/environ"
	"github.com/retake/retake/internal/proxy"
	"github.com/retake/retake/ledger"
)

// A studio is a run's equipment: the folders that it replays and records, its
// deck, and what its code steps need. It makes nothing until that is needed.
type studio struct {
	from *fixtures.Folder // nil unless the run replays
	take *fixtures.Take   // nil unless it records
	// inPlace says that it records into the folder that it replays.
	inPlace bool
	// memo is what the replayed folder remembers, or else the recorded one.
	memo cassettes.Memo

	deck     *deck.Deck
	upstream *http.Transport // if the studio made it
	steps    atomic.Int64

	mu        sync.Mutex
	authority *proxy.Authority
	scratch   string
}

// openFixtures opens the folder to replay, and returns the start that it remembers.
func (st *studio) openFixtures(r *run) (start time.Time, err error) {
	if r.Fixtures == "" {
		return keptStart(r), nil
	}
	if st.from, err = fixtures.Open(r.Fixtures, r.policy); err != nil {
		return start, err
	}
	remembered, err := st.from.Run()
	if err == nil {
		st.memo, err = st.from.Cassettes().Memo()
	}
	switch {
	case err != nil && r.Record == "":
		return start, err
	case remembered.Version > 0 && remembered.Workflow != r.root.Name():
		return start, fail(ledger.FixtureStale, "%s holds the fixtures of workflow %q, not %q; name the folder that was recorded for it", r.Fixtures, remembered.Workflow, r.root.Name())
	}
	return remembered.Start, nil
}

// keptStart returns the start of the folder that a run records only a part of, since
// the other steps there were recorded under it.
func keptStart(r *run) time.Time {
	if r.Record != "" && r.Until != "" {
		if folder, err := fixtures.Open(r.Record, r.policy); err == nil { // recording meets any error again
			remembered, _ := folder.Run()
			return remembered.Start
		}
	}
	return time.Time{}
}

// openDeck readies the run's transport. It is the first thing to write.
func (st *studio) openDeck(r *run) (err error) {
	if _, err := proxy.Routes(r.Routes, nil, cassettes.Memo{}, false); err != nil {
		return fail(ledger.BadOption, "%v", err)
	}
	settings := r.root.project.settings
	opts := deck.Options{Policy: r.policy, Upstream: r.Transport, Pass: settings.Pass, Block: settings.Block, Log: r.Log}
	if opts.Upstream == nil {
		if st.upstream, err = deck.NewUpstream(nil); err != nil {
			return err
		}
		opts.Upstream = st.upstream
	}
	if st.from != nil {
		opts.From = st.from.Cassettes()
	}
	if r.Record != "" {
		if err := st.openTake(r); err != nil {
			return err
		}
		opts.To = st.take.Cassettes()
	}
	st.deck, err = deck.New(opts)
	return err
}

func (st *studio) openTake(r *run) error {
	to, err := fixtures.Open(r.Record, r.policy)
	if err == nil {
		st.take, err = to.NewTake(fixtures.Run{Workflow: r.root.Name(), Start: r.start, Graph: r.root.Graph()})
	}
	if _, refused := errors.AsType[*ledger.Error](err); refused {
		return err
	} else if err != nil {
		return fail(ledger.NotSaved, "cannot record into %s: %v", r.Record, err)
	}
	a, _ := os.Stat(r.Record) // a folder that is absent is the same as no other
	b, _ := os.Stat(r.Fixtures)
	if st.inPlace = os.SameFile(a, b); st.memo.Version == 0 {
		st.memo, _ = to.Cassettes().Memo() // a damaged one is written afresh
	}
	st.take.Cassettes().Remember(st.memo.Routes, st.memo.Variables...)
	return nil
}

// track returns the transport for one attempt.
func (st *studio) track(how method, id fixtures.ID) *deck.Track {
	source := map[method]deck.Source{cassetted: deck.Replay, toppedUp: deck.ReplayOrLive, live: deck.Live}[how]
	return st.deck.Track(&deck.Track{Source: source, Scope: cassettes.Scope{Name: id.Scope()}, Fixed: true})
}

// routes returns the routes of an attempt whose environment is env.
func (a *attempt) routes(env environ.Env) []proxy.Route {
	r := a.task.frame.run
	routes, _ := proxy.Routes(r.Routes, env, r.studio.memo, a.track.Source == deck.Replay) // the flags have been checked
	if r.studio.take != nil {
		proxy.Remember(r.studio.take.Cassettes(), routes)
	}
	return routes
}

// equip returns the run's CA, and a new path in its scratch folder.
func (st *studio) equip(r *run) (_ *proxy.Authority, path string, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.scratch == "" {
		if st.scratch, err = os.MkdirTemp("", "retake-"); err != nil {
			return nil, "", fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
		}
	}
	if st.authority == nil {
		st.authority, err = proxy.NewAuthority(r.env)
	}
	return st.authority, filepath.Join(st.scratch, strconv.FormatInt(st.steps.Add(1), 10)), err
}

// close puts everything away. The take is published if the run succeeded and no
// step of it is worse than what it would replace.
func (st *studio) close(r *run, succeeded bool) (recorded Recorded, err error) {
	if st.take != nil {
		recorded.Worse, err = st.take.Settle()
	}
	summary, finishErr := st.deck.Finish(succeeded && err == nil && recorded.Worse == nil)
	recorded.Summary = summary
	if st.upstream != nil {
		st.upstream.CloseIdleConnections()
	}
	var litter error
	if st.authority != nil {
		litter = st.authority.Close()
	}
	if litter = errors.Join(litter, os.RemoveAll(st.scratch)); litter != nil {
		r.Log.Warn().Msgf("temporary files are left: %v", litter)
	}
	return recorded, errors.Join(err, finishErr)
}
